//! One page of a table's b-tree, as <https://sqlite.org/fileformat2.html#b_tree_pages> describes it.

use super::file::File;
use super::record::varint;

const INTERIOR: u8 = 5;
const LEAF: u8 = 13;

/// Cells in the order of their rowids. Whatever is malformed gives `None`.
pub(super) struct Page<'p> {
    bytes: &'p [u8],
    offsets: &'p [[u8; 2]],
    pub is_leaf: bool,
}

/// A cell of a leaf.
pub(super) struct Cell<'p> {
    pub rowid: i64,
    /// The length of the record.
    size: usize,
    /// The page, from where the record starts.
    rest: &'p [u8],
}

fn page_number(bytes: &[u8]) -> Option<u32> {
    bytes.first_chunk().copied().map(u32::from_be_bytes)
}

impl<'p> Page<'p> {
    #[inline]
    pub fn new(bytes: &'p [u8]) -> Option<Self> {
        let &[kind @ (INTERIOR | LEAF), _, _, high, low, ..] = bytes else { return None };
        let offsets = bytes.get(if kind == LEAF { 8 } else { 12 }..)?.as_chunks().0;
        let offsets = offsets.get(..u16::from_be_bytes([high, low]).into())?;
        Some(Self { bytes, offsets, is_leaf: kind == LEAF })
    }

    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    #[inline(always)]
    fn content(&self, index: usize) -> Option<&'p [u8]> {
        self.bytes.get(u16::from_be_bytes(*self.offsets.get(index)?).into()..)
    }

    /// A child of an interior page, and the last rowid that it may hold. There are `len() + 1`.
    #[inline]
    pub fn child(&self, index: usize) -> Option<(u32, i64)> {
        if index == self.len() {
            return Some((page_number(self.bytes.get(8..)?)?, i64::MAX));
        }
        let cell = self.content(index)?;
        Some((page_number(cell)?, varint(&mut cell.get(4..)?)? as i64))
    }

    #[inline(always)]
    pub fn cell(&self, index: usize) -> Option<Cell<'p>> {
        let mut rest = self.content(index)?;
        let size = varint(&mut rest)?.try_into().ok()?;
        Some(Cell { rowid: varint(&mut rest)? as i64, size, rest })
    }

    /// The cell of a leaf that has this rowid, if there is one.
    #[inline]
    pub fn find(&self, rowid: i64) -> Option<Option<Cell<'p>>> {
        let (mut start, mut end, mut at) = (0, self.len(), 0);
        while start < end {
            let cell = self.cell(at)?;
            match cell.rowid.cmp(&rowid) {
                std::cmp::Ordering::Equal => return Some(Some(cell)),
                std::cmp::Ordering::Less => start = at + 1,
                std::cmp::Ordering::Greater => end = at,
            }
            // Rowids mostly have no gaps, and then the first tells where every other is.
            let distance = usize::try_from(rowid.wrapping_sub(cell.rowid)).ok();
            at = distance.filter(|distance| at == 0 && *distance < end).unwrap_or(start.midpoint(end));
        }
        Some(None)
    }
}

impl<'p> Cell<'p> {
    /// As much of the record as is on the page itself.
    #[inline(always)]
    pub fn local(&self, usable: usize) -> Option<&'p [u8]> {
        let most = usable - 35;
        if self.size <= most {
            return self.rest.get(..self.size);
        }
        let least = (usable - 12) * 32 / 255 - 23;
        let filling = least + (self.size - least) % (usable - 4);
        self.rest.get(..if filling <= most { filling } else { least })
    }

    /// The record, with the parts that are on overflow pages.
    pub fn whole(&self, file: &File) -> Option<Vec<u8>> {
        (self.size as u64 <= file.pages * file.usable as u64).then_some(())?;
        let mut record = self.local(file.usable)?.to_vec();
        let (mut next, mut page) = (page_number(&self.rest[record.len()..])?, vec![0; file.page_size]);
        while record.len() < self.size {
            file.read(next, &mut page)?;
            next = page_number(&page)?;
            record.extend_from_slice(&page[4..file.usable]);
        }
        record.truncate(self.size);
        Some(record)
    }
}
