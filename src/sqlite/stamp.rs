//! Telling that a database has changed, from what the file system knows of it.
//!
//! The file is never opened here: closing it would drop the locks that SQLite holds in this process.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

fn log(database: &Path) -> Option<Metadata> {
    let mut log = database.as_os_str().to_owned();
    log.push("-wal");
    std::fs::metadata(log).ok()
}

pub(super) fn has_empty_log(database: &Path) -> bool {
    log(database).is_some_and(|log| log.len() == 0)
}

/// The database, and its write-ahead log unless that is empty.
fn files(database: &Path) -> Option<Vec<Metadata>> {
    Some(
        std::iter::once(database.metadata().ok()?).chain(log(database).filter(|log| log.len() > 0)).collect(),
    )
}

/// Text that changes whenever the database is written or replaced.
pub(super) fn of(database: &Path) -> Option<String> {
    let files = files(database)?;
    let written: Option<Vec<_>> =
        files.iter().map(|file| Some((file.len(), file.modified().ok()?))).collect();
    // These change even when a copy keeps the size and the time of the last write.
    let identity = (files[0].ino(), files[0].ctime(), files[0].ctime_nsec());
    Some(format!("{:?} {identity:?}", written?))
}

/// The stamp, once the file system's clock has moved on: a write in the same tick would not show.
pub(super) fn settled(database: &Path) -> Option<String> {
    let stamp = of(database)?;
    let newest = files(database)?.iter().filter_map(|file| file.modified().ok()).max()?;
    let coarse = newest.duration_since(SystemTime::UNIX_EPOCH).ok()?.subsec_nanos() == 0;
    let tick = Duration::from_millis(if coarse { 2000 } else { 20 });
    std::thread::sleep(tick.saturating_sub(newest.elapsed().unwrap_or_default()));
    Some(stamp)
}
