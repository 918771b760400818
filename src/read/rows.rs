//! Decodes chunks into rows of typed values.

use std::ops::Range;

use super::chunk::{Chunk, Records};
use super::field::Field;
use super::{csv, rejects};
use crate::Error;
use crate::data::{Arena, Value};

/// The part of reading that runs on all threads. It is `Sync`.
pub(crate) struct Decoder {
    pub(super) fields: Vec<Field>,
    /// The columns to read or check, each with its place in a decoded row if it has one.
    steps: Vec<(usize, Option<usize>)>,
    width: usize,
    rejects: rejects::Writer,
}

/// Bad records in order, each with its error.
type Faults = Vec<(usize, Error)>;

impl Decoder {
    pub(super) fn new(fields: Vec<Field>, used: &[usize]) -> Self {
        let steps = (0..fields.len()).map(|column| (column, used.binary_search(&column).ok()));
        let steps = steps.filter(|&(column, place)| place.is_some() || fields[column].can_fail()).collect();
        Self { rejects: rejects::Writer::new(&fields), fields, steps, width: used.len() }
    }

    /// A decoder of the same source whose rows hold other columns.
    pub fn selecting(&self, used: &[usize]) -> Self {
        Self::new(self.fields.clone(), used)
    }

    /// Leaves the columns that are not used unchecked.
    pub(super) fn without_checks(mut self) -> Self {
        self.steps.retain(|(_, place)| place.is_some());
        self
    }

    pub fn decode<'a>(&'a self, chunk: &'a Chunk, arena: &'a Arena) -> Rows<'a> {
        let records = Records::new(chunk, arena);
        let len = records.len();
        let values = arena.alloc_slice_fill_with(len * self.width, |_| Value::Null);
        let faults = match &records {
            Records::Csv(records) => self.by_column(records, values),
            records => self.by_row(records, values, arena),
        };
        Rows { decoder: self, file: &chunk.file, records, len, width: self.width, values, faults }
    }

    /// A column at a time keeps the loop small and its branches predictable.
    #[inline(never)]
    fn by_column<'a>(&self, records: &csv::Records<'a>, values: &mut [Value<'a>]) -> Faults {
        let mut faults = records.faults();
        let mut unused = Vec::new();
        for &(column, place) in &self.steps {
            let (field, texts) = (&self.fields[column], records.column(column));
            let (rows, place) = match place {
                Some(place) => (values.chunks_exact_mut(self.width), place),
                None => {
                    unused.resize(records.len(), Value::Null);
                    (unused.chunks_exact_mut(1), 0)
                }
            };
            if field.is_verbatim() {
                for (index, row) in rows.enumerate() {
                    row[place] = Value::Text(texts.get(index));
                }
                continue;
            }
            let shortcut = field.shortcut();
            for (index, row) in rows.enumerate() {
                if let Err(error) = field.read(shortcut, texts.get(index), &mut row[place]) {
                    faults.push((index, error));
                }
            }
        }
        // The sort is stable, so each record keeps its first fault.
        faults.sort_by_key(|(index, _)| *index);
        faults.dedup_by_key(|(index, _)| *index);
        faults
    }

    fn by_row<'a>(&self, records: &Records<'a>, values: &mut [Value<'a>], arena: &'a Arena) -> Faults {
        let (mut cells, mut unused) = (Vec::new(), Value::Null);
        let mut decode = |index: usize| {
            records.cells(index, &mut cells)?;
            self.steps.iter().try_for_each(|&(column, place)| {
                let value = place.map_or(&mut unused, |place| &mut values[index * self.width + place]);
                self.fields[column].convert(cells[column], value, arena)
            })
        };
        (0..records.len()).filter_map(|index| Some((index, decode(index).err()?))).collect()
    }

    /// The first line of a reject file.
    pub fn reject_header(&self) -> Vec<u8> {
        self.rejects.header(&self.fields)
    }
}

/// The decoded records of a chunk.
pub(crate) struct Rows<'a> {
    decoder: &'a Decoder,
    file: &'a str,
    pub(super) records: Records<'a>,
    len: usize,
    width: usize,
    values: &'a [Value<'a>],
    faults: Faults,
}

impl<'a> Rows<'a> {
    /// The number of records, bad ones included.
    pub fn len(&self) -> usize {
        self.len
    }

    /// A record's used columns, or why it is bad: a row error, or a failure that ends the run there.
    #[inline]
    pub fn get(&self, index: usize) -> Result<&'a [Value<'a>], &Error> {
        match self.faults.binary_search_by_key(&index, |(index, _)| *index) {
            Ok(fault) => Err(&self.faults[fault].1),
            Err(_) => Ok(&self.values[index * self.width..][..self.width]),
        }
    }

    /// Every record's used columns. Those of a bad record mean nothing.
    pub fn all(&self) -> impl ExactSizeIterator<Item = &'a [Value<'a>]> + Clone {
        self.values.chunks_exact(self.width.max(1))
    }

    /// The used columns of the records in `range`, up to the first bad one.
    #[inline]
    pub fn good(&self, range: Range<usize>) -> impl Iterator<Item = &'a [Value<'a>]> + use<'a> {
        let fault = self.faults.get(self.faults.partition_point(|(index, _)| *index < range.start));
        let (values, width) = (self.values, self.width);
        let end = fault.map_or(range.end, |(index, _)| range.end.min(*index));
        (range.start..end).map(move |index| &values[index * width..][..width])
    }

    /// The name of the file, or table, that the chunk is from.
    pub fn file(&self) -> &'a str {
        self.file
    }

    /// Where a record is, for messages: `orders.csv, line 12`.
    pub fn origin(&self, index: usize) -> String {
        self.records.origin(index).to_string()
    }

    /// Appends a record as it came, with its place and `reason`, as a line of a reject file.
    pub fn write_reject(&self, index: usize, reason: &str, out: &mut Vec<u8>) {
        self.decoder.rejects.record(&self.decoder.fields, &self.records, index, reason, out);
    }
}
