//! The columns of each output, from what the script assigns and what the job states.

use foldhash::{HashMap, HashMapExt, HashSet};

use super::ir::{Expr, Op, Phase, Span};
use super::ty::{Shape, Ty};
use super::{Inputs, Script};
use crate::data::{Column, Kinds, Names};
use crate::job::{Job, Key};
use crate::{Error, Result};

/// The columns of the destination or of a named output.
#[derive(Debug, Default)]
pub(crate) struct Output {
    pub columns: Vec<Column>,
    pub names: Names,
    positions: HashMap<String, usize>,
    /// Where each source column goes when `src` is written whole.
    pub from_source: Vec<Option<usize>>,
    /// Whether no source column is lost that way, unless the job asks for it.
    pub takes_source: bool,
    /// Whether the job lists the columns, and so picks them out of a whole row.
    pub stated: bool,
}

impl Output {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }
}

/// A column that the script can give an output.
struct Offer {
    name: String,
    likely: Kinds,
    span: Span,
    origin: Origin,
}

#[derive(PartialEq)]
enum Origin {
    /// `dst.name = …`, or a key of a map.
    Named,
    /// The source column at this position, as part of `src`.
    Source(usize),
    /// A part of some other row or map.
    Part,
}

pub(super) fn outputs(script: &Script, inputs: &Inputs, job: &Job) -> Result<Vec<Output>> {
    let mut writes: Vec<&Expr> = Vec::new();
    script.inlined.visit(&Phase::ALL, &mut |expr| {
        if matches!(expr.op(), Some(Op::SetDst(_) | Op::SetDstAt | Op::SetDstRow | Op::EmitTo(_))) {
            writes.push(expr);
        }
    });
    writes.sort_by_key(|write| write.span);
    let mut outputs: Vec<Output> = Vec::new();
    for (position, (key, spec)) in job.destinations().enumerate() {
        let mut offers = Vec::new();
        let mut computed = None;
        for write in &writes {
            let (span, value) = (write.span, &write.children()[0].ty);
            let known = match write.op() {
                Some(Op::SetDst(name)) if position == 0 => {
                    let name = script.symbols.output_name(*name).into();
                    offers.push(Offer { name, likely: value.likely, span, origin: Origin::Named });
                    true
                }
                Some(Op::SetDstAt) => position > 0,
                Some(Op::SetDstRow) if position == 0 => offer_row(value, span, inputs, None, &mut offers),
                Some(Op::EmitTo(output)) if position == *output => {
                    offer_row(value, span, inputs, outputs.first(), &mut offers)
                }
                _ => true,
            };
            computed = computed.or((!known).then_some(span));
        }
        let mut output = match (&spec.columns, computed) {
            (Some(stated), _) => stated_columns(stated, &offers, script, job, &key)?,
            (None, Some(span)) if !offers.iter().any(|offer| matches!(offer.origin, Origin::Source(_))) => {
                let error = Error::mistake("the names of these columns are not known before the run");
                let list = format!("list them under [{}]: columns = [\"…\"]", key.join("."));
                return Err(script.mistake(
                    span,
                    error.remedy(format!("start from the source's with `dst = src`, or {list}")),
                ));
            }
            (None, _) => offered_columns(&offers),
        };
        fill_in(&mut output, &offers, inputs, computed.is_some());
        outputs.push(output);
    }
    check_reads(script, &outputs[0])?;
    Ok(outputs)
}

/// Refuses to read a column that `dst` does not have.
fn check_reads(script: &Script, destination: &Output) -> Result<()> {
    let mut unknown = None;
    script.inlined.visit(&Phase::ALL, &mut |expr| {
        if let Some(Op::Dst(name)) = expr.op()
            && let name = script.symbols.output_name(*name)
            && destination.position(name).is_none()
        {
            unknown.get_or_insert((name, expr.span));
        }
    });
    let Some((name, span)) = unknown else { return Ok(()) };
    let error = Error::mistake(format!("the script never assigns dst.{name}"));
    Err(script.mistake(span, error.suggest(name, destination.names.iter())))
}

/// Adds the columns of a whole row or map. False if it can have others.
fn offer_row(
    row: &Ty,
    span: Span,
    inputs: &Inputs,
    destination: Option<&Output>,
    offers: &mut Vec<Offer>,
) -> bool {
    let part = |name: &str, likely| Offer { name: name.into(), likely, span, origin: Origin::Part };
    let parts = |columns: &[Column]| {
        columns.iter().map(|column| part(&column.name, column.likely)).collect::<Vec<_>>()
    };
    for shape in &row.shapes {
        match shape {
            Shape::Source => offers.extend(
                parts(&inputs.columns)
                    .into_iter()
                    .enumerate()
                    .map(|(position, offer)| Offer { origin: Origin::Source(position), ..offer }),
            ),
            Shape::Destination => {
                offers.extend(destination.into_iter().flat_map(|output| parts(&output.columns)))
            }
            Shape::Lookup(id) => offers.extend(parts(&inputs.lookups[*id].columns)),
            Shape::Key(name, likely) => offers.push(Offer { origin: Origin::Named, ..part(name, *likely) }),
            Shape::LookupAll(_) | Shape::Items(_) | Shape::AnyKey | Shape::Unknown => {}
        }
    }
    !row.shapes.iter().any(|shape| matches!(shape, Shape::AnyKey | Shape::Unknown))
}

fn add(output: &mut Output, name: &str) -> usize {
    output.columns.push(Column { name: name.into(), kinds: Kinds::ANY, likely: Kinds::NONE });
    *output.positions.entry(name.into()).or_insert(output.columns.len() - 1)
}

fn offered_columns(offers: &[Offer]) -> Output {
    let mut output = Output::default();
    let (mut source_positions, mut source_names) = (HashSet::default(), HashSet::default());
    for offer in offers {
        // A name that the source has twice stays two columns.
        let is_twin = matches!(offer.origin, Origin::Source(position) if source_positions.insert(position))
            && !source_names.insert(&offer.name);
        if is_twin || output.position(&offer.name).is_none() {
            add(&mut output, &offer.name);
        }
    }
    output
}

fn stated_columns(
    stated: &[String],
    offers: &[Offer],
    script: &Script,
    job: &Job,
    key: Key,
) -> Result<Output> {
    let key = [key, &["columns"]].concat();
    let mut output = Output { stated: true, ..Output::default() };
    for (position, name) in stated.iter().enumerate() {
        if add(&mut output, name) != position {
            return Err(job.mistake(&key, format!("the column `{name}` is listed twice")));
        }
    }
    let left_out: Vec<&Offer> =
        offers.iter().filter(|offer| output.position(&offer.name).is_none()).collect();
    if let Some(Offer { name, span, .. }) = left_out.iter().find(|offer| offer.origin == Origin::Named) {
        let error = Error::mistake(format!(
            "`{name}` is not among the `columns` of [{}]",
            key[..key.len() - 1].join(".")
        ));
        return Err(script.mistake(*span, error.suggest(name, stated)));
    }
    // A listed column may stay empty on purpose, but not while a column of nearly its name is dropped.
    let is_near = |name: &str, offer: &Offer| {
        strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &offer.name.to_lowercase()) >= 0.7
    };
    let passes_through = job.script.is_none() && job.script_text.is_none();
    for name in stated.iter().filter(|name| !offers.iter().any(|offer| offer.name == **name)) {
        if passes_through || left_out.iter().any(|offer| is_near(name, offer)) {
            return Err(job
                .mistake(&key, format!("nothing fills the column `{name}`"))
                .suggest(name, left_out.iter().map(|offer| &offer.name)));
        }
    }
    Ok(output)
}

/// Works out the rest of an output from its columns. With `computed` names, any can get any value.
fn fill_in(output: &mut Output, offers: &[Offer], inputs: &Inputs, computed: bool) {
    output.names = output.columns.iter().map(|column| column.name.clone()).collect();
    let mut free: HashMap<&str, Vec<usize>> = HashMap::new();
    for (position, name) in output.names.iter().enumerate().rev() {
        free.entry(name).or_default().push(position);
    }
    output.from_source =
        inputs.columns.iter().map(|column| free.get_mut(column.name.as_str())?.pop()).collect();
    output.takes_source = output.stated || output.from_source.iter().all(Option::is_some);
    for offer in offers {
        let position = if let Origin::Source(position) = offer.origin {
            output.from_source[position]
        } else {
            output.positions.get(&offer.name).copied()
        };
        if let Some(column) = position.map(|position| &mut output.columns[position]) {
            column.likely = column.likely | if computed { Kinds::ANY } else { offer.likely };
        }
    }
}
