//! One pass over the source.

use super::types::Evidence;
use crate::data::Arena;
use crate::read::{Chunk, Source};
use crate::{Error, ErrorKind, Result};

pub(super) struct Scan {
    pub rows: u64,
    pub columns: Vec<Evidence>,
    pub first_broken: Option<Error>,
}

impl Scan {
    pub fn new(source: Source) -> Result<Self> {
        let columns: Vec<Evidence> = source.columns().iter().map(Evidence::new).collect();
        let (mut reader, decoder) = source.start(&Vec::from_iter(0..columns.len()), 128 << 10)?;
        let mut scan = Self { rows: 0, columns, first_broken: None };
        let (mut chunk, mut arena) = (Chunk::default(), Arena::new());
        while reader.read(&mut chunk)? {
            arena.reset();
            let rows = decoder.decode(&chunk, &arena);
            scan.rows += rows.len() as u64;
            for index in 0..rows.len() {
                match rows.get(index) {
                    Ok(values) => {
                        scan.columns.iter_mut().zip(values).for_each(|(column, value)| column.add(*value))
                    }
                    Err(error) if error.kind() == ErrorKind::Row => {
                        scan.first_broken.get_or_insert_with(|| error.clone().during(rows.origin(index)));
                    }
                    Err(error) => return Err(error.clone()),
                }
            }
        }
        Ok(scan)
    }
}
