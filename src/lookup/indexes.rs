//! The indexes that would serve a statement: advised for a database, and made for `[tables]`.

use super::preload::Preload;
use super::statement::Statement;
use crate::sqlite::{Connection, quote, rewrite, texts, tokens, unquote};

/// Lists of `columns` to index: those equal to arguments with the one sorted on, and each that joins.
pub fn wanted(sql: &str, columns: &[String]) -> Vec<Vec<String>> {
    let mut tokens: Vec<String> = tokens(sql).map(|(_, token)| unquote(token).to_lowercase()).collect();
    // Without its qualifier, a column stands right beside its operator.
    while let Some(dot) = tokens.iter().rposition(|token| token == ".") {
        tokens.drain(dot.saturating_sub(1)..=dot);
    }
    let at = |index: usize| tokens.get(index).map_or("", String::as_str);
    let is_equal = |token| ["=", "==", "is", "in"].contains(&token);
    let is_argument = |token: &str| token.starts_with(['?', ':', '@', '$']);
    let (mut key, mut sort, mut joins, mut using) = (Vec::new(), None, Vec::new(), false);
    for (index, token) in tokens.iter().enumerate() {
        using = token == "using" || using && token != ")";
        let Some(column) = columns.iter().find(|column| column.to_lowercase() == *token) else {
            continue;
        };
        let sides = [(at(index + 1), at(index + 2)), (at(index.wrapping_sub(1)), at(index.wrapping_sub(2)))];
        if sides.iter().any(|(operator, other)| is_equal(*operator) && is_argument(other)) {
            key.extend((!key.contains(column)).then(|| column.clone()));
        } else if using
            || sides.iter().any(|(operator, other)| is_equal(*operator) && !["null", "not"].contains(other))
        {
            joins.push(vec![column.clone()]);
        } else if sides[1] == ("by", "order") {
            sort = Some(column.clone());
        }
    }
    key.extend(sort.filter(|sort| !key.contains(sort)));
    std::iter::once(key).chain(joins).filter(|index| !index.is_empty()).collect()
}

/// A name as a person would write it in SQL.
fn plain(name: &str) -> String {
    let is_plain = name.starts_with(char::is_alphabetic)
        && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    let is_reserved = sqlparser::keywords::RESERVED_FOR_TABLE_ALIAS
        .iter()
        .any(|word| format!("{word:?}").eq_ignore_ascii_case(name));
    if is_plain && !is_reserved { name.into() } else { quote(name) }
}

fn create(table: &str, parts: &[String]) -> String {
    let words = parts.iter().flat_map(|part| part.split(|letter: char| !letter.is_alphanumeric()));
    let name =
        words.filter(|word| !word.is_empty()).fold(table.to_owned(), |name, word| format!("{name}_{word}"));
    format!("CREATE INDEX {} ON {}({});", plain(&name), plain(table), parts.join(", "))
}

/// The CREATE INDEX statements that would keep a statement from scanning.
pub fn advise(statement: &Statement, preload: Option<&Preload>, connection: &Connection) -> Vec<String> {
    if let Some((table, parts)) = preload.and_then(|preload| preload.index.as_ref()) {
        let unqualified =
            |part: &String| rewrite(part, |token, next| (token == "." || next == ".").then(String::new));
        return vec![create(table, &parts.iter().map(unqualified).collect::<Vec<_>>())];
    }
    let names = |sql: &str, table: &str| texts(connection, sql, [table]).unwrap_or_default();
    let mut advice = Vec::new();
    for (_, table) in statement.footprint.reads.union(&statement.footprint.writes) {
        let indexed = names(
            "SELECT name FROM pragma_table_info(?1) WHERE pk = 1 UNION
             SELECT c.name FROM pragma_index_list(?1) i, pragma_index_info(i.name) c WHERE seqno = 0 AND cid >= 0",
            table,
        );
        let wanted = wanted(&statement.sql, &names("SELECT name FROM pragma_table_info(?)", table));
        for columns in wanted.iter().filter(|columns| !columns.iter().any(|column| indexed.contains(column)))
        {
            advice.push(create(table, &columns.iter().map(|column| plain(column)).collect::<Vec<_>>()));
        }
    }
    advice.dedup();
    advice
}
