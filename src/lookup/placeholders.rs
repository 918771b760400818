//! Which argument of a call fills which placeholder.
//!
//! SQLite numbers `$name` along with the others, so that in `a = $p AND b = ?1` both are the same.
//! Statements therefore run with their placeholders renumbered: the arguments, then the parameters.

use std::collections::BTreeSet;

use crate::sqlite::{rewrite, tokens};

/// The arguments of a call, in order, each with its name if it has one.
#[derive(Debug, Clone, Default)]
pub struct Arguments(Vec<Option<String>>);

pub struct Numbered {
    pub sql: String,
    /// The argument that fills `?1`, `?2` and so on.
    pub picks: Vec<usize>,
    /// The job's parameters that fill the placeholders after those.
    pub params: Vec<String>,
}

impl Arguments {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Renumbers a statement. A name that an earlier statement used means the same argument.
    pub fn number(&mut self, sql: &str) -> Numbered {
        let (mut places, mut params, mut next) = (Vec::new(), Vec::new(), 0);
        for (_, token) in tokens(sql) {
            let place = match token.split_at_checked(1) {
                Some(("$", name)) => {
                    params.push(name.to_owned());
                    continue;
                }
                Some(("?", number)) => {
                    number.parse::<usize>().map_or(next, |number| number.saturating_sub(1))
                }
                Some((":" | "@", name)) => self.place_of(name, next),
                _ => continue,
            };
            next = next.max(place + 1);
            self.0.resize(self.len().max(next), None);
            places.push(place);
        }
        let picks = Vec::from_iter(BTreeSet::from_iter(places.iter().copied()));
        let (mut places, mut param) = (places.into_iter(), picks.len());
        let sql = rewrite(sql, |token, _| match token.as_bytes()[0] {
            b'$' => {
                param += 1;
                Some(format!("?{param} "))
            }
            b'?' | b':' | b'@' => Some(format!("?{} ", picks.binary_search(&places.next()?).ok()? + 1)),
            _ => None,
        });
        Numbered { sql, picks, params }
    }

    /// The arguments that `other` takes from these, by name where both have one, else by position.
    pub fn passed_to(&self, other: &Arguments) -> Option<Vec<usize>> {
        let pick = |(place, name): (usize, &Option<String>)| {
            let named = name.as_ref().and_then(|_| self.0.iter().position(|own| own == name));
            named.or((place < self.len()).then_some(place))
        };
        other.0.iter().enumerate().map(pick).collect()
    }

    /// The argument with this name, or else the first from `next` on that has none.
    fn place_of(&mut self, name: &str, next: usize) -> usize {
        self.0.iter().position(|known| known.as_deref() == Some(name)).unwrap_or_else(|| {
            let place = (next..self.len()).find(|place| self.0[*place].is_none()).unwrap_or(self.len());
            self.0.resize(self.len().max(place + 1), None);
            self.0[place] = Some(name.into());
            place
        })
    }
}
