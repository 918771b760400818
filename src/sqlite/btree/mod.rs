//! Reads a table straight from the pages of its b-tree, several times as fast as SQLite steps through it.
//!
//! This is only a shortcut. It serves a database that the run does not write, and a statement that
//! just copies columns. At anything unusual, such as a row older than one of its columns, or a damaged
//! page, it gives `None`, and the caller asks SQLite.

mod file;
mod page;
mod projection;
mod record;
#[cfg(test)]
mod tests;

use rusqlite::Connection;
use smallvec::{SmallVec, smallvec};

use self::file::File;
use self::page::{Cell, Page};
pub(crate) use self::projection::Projection;
use super::{Database, FILE_TABLES};
use crate::data::Value;

/// The most that one read takes, when pages lie side by side. It is also the largest page.
const READ_BYTES: usize = 64 << 10;

/// SQLite's own limit.
const MAX_DEPTH: usize = 20;

/// The rows of a projection, on one connection's snapshot.
pub(crate) struct Btree<'c> {
    file: File<'c>,
    projection: &'c Projection,
}

/// The rows that a walk is after: all, or those with these rowids, in ascending order.
type Wanted<'w> = Option<&'w [i64]>;

impl Database {
    /// `connection` is one of this database's.
    pub fn btree<'c>(&self, connection: &'c Connection, projection: &'c Projection) -> Option<Btree<'c>> {
        let is_steady = match projection.schema.as_str() {
            "main" => self.is_all_in_its_file(),
            schema => schema == FILE_TABLES,
        };
        is_steady.then(|| Some(Btree { file: File::of(connection, &projection.schema)?, projection }))?
    }
}

impl Btree<'_> {
    /// Visits every row, in the order of their rowids, for as long as `visit` gives `Some`.
    pub fn scan(&self, mut visit: impl FnMut(&[Value]) -> Option<()>) -> Option<()> {
        self.walk(None, |leaf, _| {
            let mut row = self.empty_row();
            (0..leaf.len()).try_for_each(|index| self.visit(&leaf.cell(index)?, &mut row, &mut visit))
        })
    }

    /// Calls `visit` for each of `rowids` in turn, with its row if it has one. They are in ascending order.
    pub fn seek(&self, rowids: &[i64], mut visit: impl FnMut(Option<&[Value]>)) -> Option<()> {
        self.walk(Some(rowids), |leaf, rowids| {
            let mut row = self.empty_row();
            for rowid in rowids? {
                match leaf.find(*rowid)? {
                    Some(cell) => self.visit(&cell, &mut row, |row| Some(row).map(|row| visit(Some(row))))?,
                    None => visit(None),
                }
            }
            Some(())
        })
    }

    fn empty_row<'r>(&self) -> SmallVec<[Value<'r>; 6]> {
        smallvec![Value::Null; self.projection.width]
    }

    #[inline(always)]
    fn visit<'p>(
        &self,
        cell: &Cell<'p>,
        row: &mut [Value<'p>],
        visit: impl FnOnce(&[Value]) -> Option<()>,
    ) -> Option<()> {
        let Projection { fields, rowids, .. } = self.projection;
        rowids.iter().for_each(|place| row[*place] = Value::Int(cell.rowid));
        let (whole, mut long_row);
        let row = if record::read(cell.local(self.file.usable)?, fields, row).is_some() {
            &*row
        } else {
            (whole, long_row) = (cell.whole(&self.file)?, row.to_vec());
            record::read(&whole, fields, &mut long_row)?;
            &long_row[..]
        };
        visit(row)
    }

    /// Visits the leaves that may hold wanted rows, each with the rowids that belong there.
    fn walk(&self, wanted: Wanted, mut visit: impl FnMut(&Page, Wanted) -> Option<()>) -> Option<()> {
        let mut pages_left = self.file.pages;
        self.descend(&[(self.projection.root, wanted)], 0, &mut pages_left, &mut visit)
    }

    /// `pages_left` ends a walk through a damaged tree that has loops.
    fn descend(
        &self,
        siblings: &[(u32, Wanted)],
        depth: usize,
        pages_left: &mut u64,
        visit: &mut impl FnMut(&Page, Wanted) -> Option<()>,
    ) -> Option<()> {
        *pages_left = pages_left.checked_sub(siblings.len() as u64).filter(|_| depth < MAX_DEPTH)?;
        let File { page_size, usable, .. } = self.file;
        let mut buffer = vec![0; READ_BYTES.min(siblings.len() * page_size)];
        let runs = siblings.chunk_by(|(page, _), (next, _)| page.checked_add(1) == Some(*next));
        for run in runs.flat_map(|run| run.chunks(READ_BYTES / page_size)) {
            let bytes = &mut buffer[..run.len() * page_size];
            self.file.read(run[0].0, bytes)?;
            for (bytes, (_, wanted)) in bytes.chunks(page_size).zip(run) {
                match Page::new(&bytes[..usable])? {
                    leaf if leaf.is_leaf => visit(&leaf, *wanted)?,
                    parent => self.descend(&children(&parent, *wanted)?, depth + 1, pages_left, visit)?,
                }
            }
        }
        Some(())
    }
}

/// The children that may hold wanted rows, each with its share of them.
fn children<'w>(parent: &Page, mut wanted: Wanted<'w>) -> Option<Vec<(u32, Wanted<'w>)>> {
    let mut children = Vec::with_capacity(parent.len() + 1);
    for index in 0..=parent.len() {
        let (page, last) = parent.child(index)?;
        let share = wanted.as_mut().and_then(|rowids| {
            rowids.split_off(..rowids.iter().position(|rowid| *rowid > last).unwrap_or(rowids.len()))
        });
        if share.is_none_or(|share| !share.is_empty()) {
            children.push((page, share));
        }
    }
    Some(children)
}
