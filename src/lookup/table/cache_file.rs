//! `cache_file`: a preloaded table, kept between runs.
//!
//! The file is a line that names the format, a checksum, and the table. The checksum also covers
//! what the table was made from, so a file that is stale is no different from one that is damaged.

use std::io::Write;
use std::path::Path;

use xxhash_rust::xxh3::Xxh3;

use super::Table;
use crate::{Error, Result};

/// Raise the number when `Table` changes its layout or its meaning.
const FORMAT: &str = concat!("rowpump cache 2, version ", env!("CARGO_PKG_VERSION"), "\n");

fn checksum(origin: &str, body: &[u8]) -> [u8; 16] {
    let mut hasher = Xxh3::new();
    hasher.update(origin.as_bytes());
    hasher.update(body);
    hasher.digest128().to_le_bytes()
}

/// The table in the file, if it is whole and was made from `origin`.
pub fn read(path: &Path, origin: &str) -> Option<Table> {
    let bytes = std::fs::read(path).ok()?;
    let (sum, body) = bytes.strip_prefix(FORMAT.as_bytes())?.split_first_chunk()?;
    (*sum == checksum(origin, body)).then(|| postcard::from_bytes(body).ok())?
}

/// Replaces the file in one step, so that another run sees the old one or the new.
pub fn write(path: &Path, origin: &str, table: &Table) -> Result<()> {
    let save = || {
        let body = postcard::to_stdvec(table).map_err(std::io::Error::other)?;
        let mut file = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.with_file_name(""))?;
        [FORMAT.as_bytes(), &checksum(origin, &body), &body]
            .iter()
            .try_for_each(|part| file.write_all(part))?;
        file.persist(path).map_err(|failed| failed.error)
    };
    save().map(drop).map_err(|cause| Error::io("write", path, cause))
}
