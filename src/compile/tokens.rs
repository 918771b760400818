//! What a file's tokens show and Rhai's syntax tree does not.

use std::collections::{HashMap, HashSet};

use rhai::{Position, Token};

pub(super) struct TokenFacts {
    /// The keys of each map literal in their written order, by the literal's position.
    pub map_keys: HashMap<Position, Vec<String>>,
    /// The names that are given another value after they are declared.
    pub reassigned: HashSet<String>,
    /// As `Symbols::long_numbers`.
    pub long_numbers: Vec<(f64, String)>,
}

impl TokenFacts {
    pub fn of(tokens: &[(Token, Position)]) -> Self {
        let long_numbers = tokens.iter().filter_map(|(token, _)| long_number(token)).collect();
        Self { map_keys: map_keys(tokens), reassigned: reassigned(tokens), long_numbers }
    }
}

fn reassigned(tokens: &[(Token, Position)]) -> HashSet<String> {
    let names = tokens.array_windows().filter_map(|window| match window {
        [(Token::Let | Token::Const | Token::Period, _), _, _] => None,
        [_, (Token::Identifier(name), _), (Token::Equals, _)] => Some(name.to_string()),
        _ => None,
    });
    names.collect()
}

fn long_number(token: &Token) -> Option<(f64, String)> {
    let Token::FloatConstant(literal) = token else { return None };
    let (number, text) = (*literal.0, literal.1.replace('_', ""));
    let digits = |text: &str| {
        let digits =
            text.chars().take_while(|letter| !matches!(letter, 'e' | 'E')).filter(char::is_ascii_digit);
        digits.collect::<String>().trim_matches('0').to_string()
    };
    (digits(&text) != digits(&format!("{number:e}"))).then_some((number, text))
}

fn map_keys(tokens: &[(Token, Position)]) -> HashMap<Position, Vec<String>> {
    let mut keys: HashMap<Position, Vec<String>> = HashMap::new();
    let mut open_braces = Vec::new();
    for [(token, position), (next, _)] in tokens.array_windows() {
        match (token, next, open_braces.last()) {
            (Token::MapStart | Token::LeftBrace, ..) => open_braces.push(*position),
            (Token::RightBrace, ..) => drop(open_braces.pop()),
            (Token::Identifier(key) | Token::StringConstant(key), Token::Colon, Some(map)) => {
                keys.entry(*map).or_default().push(key.to_string())
            }
            _ => {}
        }
    }
    keys
}
