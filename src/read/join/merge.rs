//! Walks two sorted sides in step, and packs the joined rows.

use super::side::{Entry, Status};
use crate::Result;
use crate::data::{Arena, Value};
use crate::job::JoinKind;
use crate::read::batches::{Frames, Outbox};
use crate::read::packed;
use crate::read::spool::Spool;

pub(super) struct Merge {
    pub kind: JoinKind,
    pub left_width: usize,
    /// The number of columns that the right side adds.
    pub right_width: usize,
    /// The left column for each of the right side's shared cells, ascending.
    pub shared: Vec<usize>,
    /// The most bytes of right rows with one key that are kept in memory.
    pub memory: usize,
}

impl Merge {
    pub fn run(&self, mut left: Frames, mut right: Frames, outbox: &mut Outbox) -> Result<()> {
        let (mut key, mut group) = (Vec::new(), Vec::new());
        loop {
            match (left.peek()?.map(Entry::new), right.peek()?.map(Entry::new)) {
                (None, None) => return Ok(()),
                (Some(a), Some(b)) if a.key == b.key && [a.status, b.status] == [Status::Keyed; 2] => {
                    a.key.clone_into(&mut key);
                    self.match_key(&key, &mut group, &mut left, &mut right, outbox)?;
                }
                (Some(a), b) if b.as_ref().is_none_or(|b| a.key <= b.key) => {
                    self.left_alone(&a, outbox)?;
                    left.advance();
                }
                (_, b) => {
                    b.map_or(Ok(()), |b| self.right_alone(&b, outbox))?;
                    right.advance();
                }
            }
        }
    }

    /// Joins each left row that has `key` to each right row that has it.
    fn match_key(
        &self,
        key: &[u8],
        group: &mut Vec<u8>,
        left: &mut Frames,
        right: &mut Frames,
        outbox: &mut Outbox,
    ) -> Result<()> {
        let belongs = |entry: &Entry| entry.key == key || entry.status == Status::Broken;
        let mut spool = Spool::default();
        group.clear();
        while let Some(entry) = right.peek()?.map(Entry::new).filter(belongs) {
            match entry.status {
                Status::Keyed => packed::put_bytes(entry.cells, group),
                _ => self.right_alone(&entry, outbox)?,
            }
            if group.len() > self.memory {
                spool.push(group)?;
                group.clear();
            }
            right.advance();
        }
        let spilled = spool.take();
        while let Some(entry) = left.peek()?.map(Entry::new).filter(belongs) {
            if entry.status == Status::Keyed {
                spilled.clone().try_for_each(|part| pair(&entry, &part?, outbox))?;
                pair(&entry, group, outbox)?;
            } else {
                self.left_alone(&entry, outbox)?;
            }
            left.advance();
        }
        Ok(())
    }

    fn left_alone(&self, entry: &Entry, outbox: &mut Outbox) -> Result<()> {
        if matches!(self.kind, JoinKind::Left | JoinKind::Full) || entry.status == Status::Broken {
            packed::put_framed(&mut outbox.batch, |out| {
                out.extend_from_slice(entry.head);
                out.extend_from_slice(entry.cells);
                (0..self.right_width).for_each(|_| packed::put_cell(Value::Null, out));
            });
        }
        outbox.send_if_full()
    }

    fn right_alone(&self, entry: &Entry, outbox: &mut Outbox) -> Result<()> {
        if matches!(self.kind, JoinKind::Right | JoinKind::Full) || entry.status == Status::Broken {
            packed::put_framed(&mut outbox.batch, |out| {
                out.extend_from_slice(entry.head);
                let (mut shared, arena) = (entry.shared, Arena::new());
                for column in 0..self.left_width {
                    let is_key = !shared.is_empty() && self.shared.contains(&column);
                    packed::put_cell(
                        if is_key { packed::take_cell(&mut shared, &arena) } else { Value::Null },
                        out,
                    );
                }
                out.extend_from_slice(entry.cells);
            });
        }
        outbox.send_if_full()
    }
}

/// Joins a left row to each of some framed right rows.
fn pair(left: &Entry, mut rights: &[u8], outbox: &mut Outbox) -> Result<()> {
    while let Some(right) = packed::take_framed(&mut rights) {
        packed::put_framed(&mut outbox.batch, |out| {
            [left.head, left.cells, right].iter().for_each(|part| out.extend_from_slice(part))
        });
        outbox.send_if_full()?;
    }
    Ok(())
}
