//! The columns of a join, and where each comes from.

use std::collections::HashSet;

use super::key;
use crate::data::{Column, Kinds};
use crate::job::JoinKind;
use crate::read::field::Field;
use crate::read::names;
use crate::{Error, Result};

pub(super) struct Plan {
    pub columns: Vec<Column>,
    /// The right columns that follow the left ones.
    pub added: Vec<usize>,
    /// Keys that are named alike and so become one column: the left position, ascending, and the right.
    pub shared: Vec<(usize, usize)>,
}

impl Plan {
    /// `keys` holds the left and the right position of each key.
    pub fn new(
        left: &[Column],
        right: &[Column],
        keys: &[(usize, usize)],
        kind: JoinKind,
        prefix: &str,
    ) -> Result<Self> {
        keys.iter().try_for_each(|&(a, b)| check_comparable(&left[a], &right[b]))?;
        let mut shared = keys.to_vec();
        shared.retain(|&(a, b)| names::loose(&left[a].name) == names::loose(&right[b].name));
        shared.sort_unstable();
        shared.dedup_by_key(|(left, _)| *left);
        let added: Vec<usize> =
            (0..right.len()).filter(|&column| shared.iter().all(|&(_, b)| b != column)).collect();

        let widened = |column: &Column, by: Kinds| Column {
            name: column.name.clone(),
            kinds: column.kinds | by,
            likely: column.likely | by,
        };
        let missing = |possible| if possible { Kinds::NULL } else { Kinds::NONE };
        let left_missing = missing(matches!(kind, JoinKind::Right | JoinKind::Full));
        let right_missing = missing(matches!(kind, JoinKind::Left | JoinKind::Full));
        let mut columns: Vec<Column> = left.iter().map(|column| widened(column, left_missing)).collect();
        for &(a, b) in shared.iter().filter(|_| !left_missing.is_empty()) {
            columns[a] =
                Column { kinds: left[a].kinds | right[b].kinds, ..widened(&left[a], right[b].likely) };
        }
        let taken: HashSet<&str> = left.iter().map(|column| column.name.as_str()).collect();
        for &column in &added {
            let name = format!("{prefix}{}", right[column].name);
            if taken.contains(name.as_str()) {
                return Err(Error::mistake(format!("both sides of the join have a column `{name}`")).remedy(
                    "rename the right side's columns with a `prefix`, such as `prefix = \"right_\"`",
                ));
            }
            columns.push(Column { name, ..widened(&right[column], right_missing) });
        }
        Ok(Self { columns, added, shared })
    }

    /// The sides' fields, for cells whose nulls are resolved and whose keys are typed already.
    pub fn fields(&self, left: &[Field], right: &[Field]) -> Vec<Field> {
        let all = left.iter().chain(self.added.iter().map(|&column| &right[column]));
        let joined = |(field, column): (&Field, &Column)| {
            let mut field = field.clone();
            (field.name, field.nulls, field.has_types) = (column.name.clone(), Vec::new(), true);
            field
        };
        let mut fields: Vec<Field> = all.zip(&self.columns).map(joined).collect();
        for &(a, _) in self.shared.iter().filter(|&&(a, b)| left[a].kind != right[b].kind) {
            fields[a] = Field::new(&self.columns[a]);
        }
        fields
    }
}

/// Refuses keys that could never match.
fn check_comparable(left: &Column, right: &Column) -> Result<()> {
    let kinds = |column: &Column| column.likely.without(Kinds::NULL);
    if key::comparable(kinds(left)).overlaps(kinds(right)) {
        return Ok(());
    }
    let [left, right] = [left, right].map(|column| format!("`{}` ({})", column.name, kinds(column)));
    Err(Error::mistake(format!("the left key {left} can never equal the right key {right}"))
        .remedy("give both keys the same type in `types`"))
}
