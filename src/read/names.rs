//! Matches the names in a job to the names in a header.

use std::collections::HashSet;

use unicode_normalization::UnicodeNormalization;

/// The letters and digits of a name, in lower case: ` Order ID ` and `order_id` give the same.
pub(super) fn loose(name: &str) -> String {
    let is_kept = |letter: &char| letter.is_alphanumeric();
    let letters: String = match name.is_ascii() {
        true => name.chars().filter(is_kept).collect(),
        false => name.nfkc().filter(is_kept).collect(),
    };
    if letters.is_empty() { name.trim().into() } else { letters.to_lowercase() }
}

/// The positions in `known` that `name` can mean: the exact matches, or else the loose ones.
pub(super) fn matches<'a>(name: &str, known: impl Iterator<Item = &'a str> + Clone) -> Vec<usize> {
    let find = |fits: &dyn Fn(&str) -> bool| -> Vec<usize> {
        known.clone().enumerate().filter(|(_, other)| fits(other)).map(|(position, _)| position).collect()
    };
    let exact = find(&|other| other == name);
    if !exact.is_empty() {
        return exact;
    }
    let name = loose(name);
    find(&|other| loose(other) == name)
}

/// Gives each column that the job means by another spelling that spelling, so that `dst = src`
/// writes the same header however the file spells it.
pub(super) fn adopt(names: &mut [String], needed: &[String]) {
    let exact: HashSet<String> = names.iter().cloned().collect();
    for name in needed.iter().filter(|&name| !exact.contains(name)) {
        if let [position] = matches(name, names.iter().map(String::as_str))[..]
            && !needed.contains(&names[position])
        {
            names[position].clone_from(name);
        }
    }
}
