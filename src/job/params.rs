//! Named values from the job file: `[params]` and `[state]`.

use indexmap::IndexMap;
use serde::Deserialize;

use super::Job;
use crate::data::{Arena, Owned, Value};
use crate::error::Place;
use crate::{Error, Result};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "toml::Table")]
pub(crate) struct Values {
    pub by_name: IndexMap<String, Owned>,
    /// Names whose value comes from the environment, each with its variable.
    secret: IndexMap<String, String>,
}

impl Values {
    pub fn get(&self, name: &str) -> Option<&Owned> {
        self.by_name.get(name)
    }

    /// The environment variables that values come from.
    pub fn variables(&self) -> impl Iterator<Item = &String> {
        self.secret.values()
    }

    pub(super) fn require_all(&self, job: &Job) -> Result<()> {
        match self.secret.iter().find(|(name, _)| self.by_name[*name] == Owned::Null) {
            Some((name, variable)) => Err(job
                .mistake(&["params", name], format!("the environment variable {variable} is not set"))
                .remedy(format!("set it, give a `default`, or pass --param {name}=VALUE"))),
            None => Ok(()),
        }
    }

    /// Only a parameter's value is masked where it would show.
    pub(super) fn refuse_secrets(&self, job: &Job, section: &str) -> Result<()> {
        self.secret.keys().next().map_or(Ok(()), |name| {
            let error = job.mistake(&[section, name], "only a parameter can come from the environment");
            Err(error.remedy("move it to [params]"))
        })
    }

    /// Replaces each `${name}` in a path.
    pub(super) fn fill(&self, path: &str, job: &Job) -> Result<String> {
        let Some((before, (name, after))) =
            path.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
        else {
            return Ok(path.into());
        };
        let value = self.get(name).ok_or_else(|| {
            let written = format!("${{{name}}}");
            let start = job.document.text.find(&written);
            let place = start
                .map(|start| Place { document: job.document.clone(), range: start..start + written.len() });
            self.unknown("parameter", name).at(place)
        })?;
        Ok(format!("{before}{}{}", value.view(&Arena::new()), self.fill(after, job)?))
    }

    pub fn unknown(&self, what: &str, name: &str) -> Error {
        let error = Error::mistake(format!("the job has no {what} `{name}`"));
        match (self.by_name.is_empty(), what) {
            (true, "parameter") => error.remedy("declare it under [params], with a default"),
            (true, _) => error.remedy("declare it under [state], with its first value"),
            (false, _) => error.suggest(name, self.by_name.keys()),
        }
    }

    /// `text` with each value from the environment replaced by the name of its variable.
    pub fn redact(&self, text: &str) -> String {
        self.secret.iter().fold(text.into(), |text, (name, variable)| match &self.by_name[name] {
            Owned::Text(secret) if !secret.is_empty() => {
                let (name, literal) = (format!("${variable}"), format!("{secret:?}"));
                hide(&hide(&text, secret, &name), &literal[1..literal.len() - 1], &name)
            }
            _ => text,
        })
    }
}

/// Replaces `secret`, and also the start of it where a message has cut a value short.
fn hide(text: &str, secret: &str, name: &str) -> String {
    let hide_start = |part: &str| {
        let kept = part.strip_suffix('…')?;
        let rest = (4..secret.len()).rev().find_map(|length| kept.strip_suffix(secret.get(..length)?))?;
        Some(format!("{rest}{name}…"))
    };
    text.replace(secret, name)
        .split_inclusive('…')
        .map(|part| hide_start(part).unwrap_or(part.into()))
        .collect()
}

impl Job {
    /// Overrides a parameter. `text` is read as the type of the parameter's default.
    pub fn set_param(&mut self, name: &str, text: &str) -> Result<()> {
        let default = self.params.get(name).ok_or_else(|| self.params.unknown("parameter", name))?;
        let value = parse_like(default, text).ok_or_else(|| {
            let kind = default.view(&Arena::new()).kind().name();
            let given = Value::Text(text).quoted();
            let message = format!("parameter `{name}` is {kind}, as its default is, and {given} is not");
            let error = self.mistake(&["params", name], message);
            match default {
                Owned::DateTime(_) => error.remedy("write it like 2024-03-01T09:30:00, without an offset"),
                _ => error,
            }
        })?;
        self.params.by_name[name] = value;
        Ok(())
    }
}

fn parse_like(default: &Owned, text: &str) -> Option<Owned> {
    Some(match default {
        Owned::Bool(_) => Owned::Bool(text.parse().ok()?),
        Owned::Int(_) => Owned::Int(text.parse().ok()?),
        Owned::Float(_) => Owned::Float(text.parse().ok()?),
        Owned::Date(_) => Owned::Date(jiff::civil::Date::strptime("%F", text).ok()?),
        // A parse would drop an offset in silence.
        Owned::DateTime(_) if text.parse::<jiff::Timestamp>().is_ok() || text.contains('[') => return None,
        Owned::DateTime(_) => Owned::DateTime(text.parse().ok()?),
        Owned::Array(_) | Owned::Map(_) => {
            let value = from_toml(text.parse().ok()?).ok()?;
            (std::mem::discriminant(&value) == std::mem::discriminant(default)).then_some(value)?
        }
        _ => Owned::Text(text.into()),
    })
}

impl TryFrom<toml::Table> for Values {
    type Error = String;

    fn try_from(table: toml::Table) -> Result<Self, String> {
        let mut values = Values::default();
        for (name, written) in table {
            let value = match written.get("env").and_then(toml::Value::as_str) {
                Some(variable) => {
                    values.secret.insert(name.clone(), variable.into());
                    from_environment(variable, &written).map_err(|why| format!("`{name}` {why}"))?
                }
                None => from_toml(written)?,
            };
            values.by_name.insert(name, value);
        }
        Ok(values)
    }
}

/// The value of `{ env = "VARIABLE", default = "text" }`, or null if it has none.
fn from_environment(variable: &str, written: &toml::Value) -> Result<Owned, String> {
    let mut keys = written.as_table().into_iter().flat_map(toml::Table::keys);
    if let Some(other) = keys.find(|key| !["env", "default"].contains(&key.as_str())) {
        return Err(format!("has `env`, which goes only with `default`, and not with `{other}`"));
    }
    let default = written.get("default").map(|value| value.as_str().map_or(value.to_string(), String::from));
    Ok(std::env::var(variable).ok().or(default).map_or(Owned::Null, Owned::Text))
}

fn from_toml(value: toml::Value) -> Result<Owned, String> {
    Ok(match value {
        toml::Value::String(text) => Owned::Text(text),
        toml::Value::Integer(number) => Owned::Int(number),
        toml::Value::Float(number) => Owned::Float(number),
        toml::Value::Boolean(flag) => Owned::Bool(flag),
        toml::Value::Datetime(time) => match (time.date, time.time, time.offset) {
            (Some(_), None, None) => time.to_string().parse().map(Owned::Date).ok(),
            (Some(_), Some(_), None) => time.to_string().parse().map(Owned::DateTime).ok(),
            _ => None,
        }
        .ok_or_else(|| format!("{time} is not a date, or a date and time without an offset"))?,
        toml::Value::Array(items) => {
            Owned::Array(items.into_iter().map(from_toml).collect::<Result<_, _>>()?)
        }
        toml::Value::Table(entries) => Owned::Map(
            entries
                .into_iter()
                .map(|(key, value)| Ok((key, from_toml(value)?)))
                .collect::<Result<_, String>>()?,
        ),
    })
}
