//! One side of a join: its rows as entries, in key order.

use super::key;
use super::sort::Sorter;
use crate::data::{Arena, Value};
use crate::read::batches::{Outbox, Producer};
use crate::read::chunk::Origin;
use crate::read::{Chunk, Decoder, Reader, Rows, Source, packed};
use crate::{Error, ErrorKind, Result};

const CHUNK_BYTES: usize = 128 << 10;

/// A row of one side, as the merge needs it.
pub(super) struct Entry<'a> {
    pub status: Status,
    pub key: &'a [u8],
    /// The start of a packed record.
    pub head: &'a [u8],
    /// The cells that this side gives to a joined row.
    pub cells: &'a [u8],
    /// The cells of key columns that the other side gives in its place, where it can.
    pub shared: &'a [u8],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Keyed,
    NullKey,
    /// Its record or its key is bad. It has an empty key and no cells, and stands anywhere in the order.
    Broken,
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        let status = [Status::Keyed, Status::NullKey, Status::Broken][usize::from(bytes[0])];
        let mut shared = &bytes[1..];
        let [key, head, cells] = [(); 3].map(|()| packed::take_framed(&mut shared).unwrap_or_default());
        Self { status, key, head, cells, shared }
    }
}

/// What is known of the order in which a side's rows arrive.
pub(super) enum Arrival {
    Sorted,
    Unsorted,
    /// A second reading of the same rows will show.
    Untested(Box<Side>),
}

pub(super) struct Side {
    reader: Reader,
    arrival: Arrival,
    /// Decodes the key columns alone.
    pub decoder: Decoder,
    /// Each key column, in the order of `on`, and its place in a decoded row.
    keys: Vec<(usize, usize)>,
    /// The columns for `Entry::cells` and for `Entry::shared`.
    pub given: Vec<usize>,
    pub shared: Vec<usize>,
    /// The file that entries need not name.
    pub usual_file: String,
}

/// The record that a side has come to.
struct Record<'r, 'a> {
    rows: &'r Rows<'a>,
    index: usize,
    status: Status,
    key: &'r [u8],
    in_order: bool,
    /// Room for its cells.
    cells: &'r mut Vec<Value<'a>>,
}

impl Side {
    pub fn new(source: Source, keys: &[usize], arrival: Arrival) -> Result<Self> {
        let mut used = keys.to_vec();
        used.sort_unstable();
        used.dedup();
        let given = (0..source.columns.len()).collect();
        let (reader, decoder) = source.start(&used, CHUNK_BYTES)?;
        let keys =
            keys.iter().map(|&column| (column, used.partition_point(|&other| other < column))).collect();
        Ok(Self {
            reader,
            arrival,
            decoder: decoder.without_checks(),
            keys,
            given,
            shared: Vec::new(),
            usual_file: String::new(),
        })
    }

    /// Shows `visit` each record until it returns false, and returns whether it got through.
    fn each(&mut self, mut visit: impl FnMut(&Self, Record) -> Result<bool>) -> Result<bool> {
        let (mut chunk, mut arena) = (Chunk::default(), Arena::new());
        let (mut keys, mut last_of_chunk) = (Vec::new(), Vec::new());
        while self.reader.read(&mut chunk)? {
            arena.reset();
            let rows = &self.decoder.decode(&chunk, &arena);
            // All keys are made first: reading bytes that were only just written stalls the processor.
            keys.clear();
            let statuses = (0..rows.len())
                .map(|index| packed::put_framed(&mut keys, |out| self.put_key(rows, index, out)));
            let statuses = statuses.collect::<Result<Vec<Status>>>()?;
            let (mut keys, mut last, mut cells) = (&keys[..], &last_of_chunk[..], Vec::new());
            for (index, status) in statuses.into_iter().enumerate() {
                let key = packed::take_framed(&mut keys).unwrap_or_default();
                let in_order = status == Status::Broken || std::mem::replace(&mut last, key) <= key;
                if !visit(self, Record { rows, index, status, key, in_order, cells: &mut cells })? {
                    return Ok(false);
                }
            }
            last_of_chunk = last.to_vec();
        }
        Ok(true)
    }

    fn put_key(&self, rows: &Rows, index: usize, out: &mut Vec<u8>) -> Result<Status> {
        match rows.get(index) {
            Ok(row) => {
                let nulls = self.keys.iter().filter(|&&(_, place)| !key::put(row[place], out)).count();
                Ok(if nulls == 0 { Status::Keyed } else { Status::NullKey })
            }
            Err(error) if error.kind() == ErrorKind::Row => Ok(Status::Broken),
            Err(error) => Err(error.clone().during(rows.origin(index))),
        }
    }

    /// Whether all keys come in order. It reads no further than the first that does not.
    fn keeps_order(mut self) -> Result<bool> {
        self.each(|_, record| Ok(record.in_order))
    }

    /// The entries in key order. Unless they come that way, they are sorted in `memory` bytes.
    pub fn into_entries(mut self, memory: usize) -> Producer {
        Producer::new(move |outbox| {
            let is_sorted = match std::mem::replace(&mut self.arrival, Arrival::Unsorted) {
                Arrival::Sorted => true,
                Arrival::Unsorted => false,
                Arrival::Untested(trial) => trial.keeps_order()?,
            };
            if is_sorted {
                return self.stream(outbox);
            }
            let mut sorter = Sorter::new(memory);
            self.each(|side, record| sorter.add(|out| side.put_entry(record, out)).map(|()| true))?;
            sorter.finish(outbox)
        })
    }

    fn stream(&mut self, outbox: &mut Outbox) -> Result<()> {
        self.each(|side, record| {
            if !record.in_order {
                return Err(Error::failure(format!(
                    "{}: the source changed while it was being joined",
                    record.rows.origin(record.index)
                )));
            }
            packed::put_framed(&mut outbox.batch, |out| side.put_entry(record, out));
            outbox.send_if_full().map(|()| true)
        })?;
        Ok(())
    }

    /// Keys go in typed. Other cells go in as they came, for the pump's threads to type, or to reject.
    fn put_entry(&self, record: Record, out: &mut Vec<u8>) {
        let Record { rows, index, status, key, cells, .. } = record;
        out.push(status as u8);
        packed::put_bytes(key, out);
        let origin = rows.records.origin(index);
        let origin = Origin { file: if origin.file == self.usual_file { "" } else { origin.file }, ..origin };

        let is_whole = rows.records.cells(index, cells).is_ok();
        let typed_keys = match rows.get(index) {
            Ok(row) => row,
            Err(error) => {
                let raw = cells.iter().map(Value::to_string).collect::<Vec<_>>().join(",");
                let raw = if is_whole { raw.as_bytes() } else { rows.records.raw(index) };
                return packed::put_framed(out, |out| packed::put_head(origin, Some((error, raw)), out));
            }
        };
        for (cell, field) in cells.iter_mut().zip(&self.decoder.fields) {
            if field.means_null(*cell) {
                *cell = Value::Null;
            }
        }
        self.keys.iter().for_each(|&(column, place)| cells[column] = typed_keys[place]);
        let put_cells = |columns: &[usize], out: &mut Vec<u8>| {
            columns.iter().for_each(|&column| packed::put_cell(cells[column], out))
        };
        packed::put_framed(out, |out| packed::put_head(origin, None, out));
        packed::put_framed(out, |out| put_cells(&self.given, out));
        put_cells(&self.shared, out);
    }
}
