//! Lookups, driven without a script.

mod caches;
mod modes_agree;

use std::sync::Arc;

use tempfile::TempDir;

use super::*;
use crate::Result;
use crate::data::{Arena, Value};
use crate::job::{Cache, Job};
use crate::sqlite::{Connection, Databases, Tables};

/// A folder with `ref.db`.
fn folder_with(setup: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let connection = Connection::open(folder.path().join("ref.db")).unwrap();
    connection.execute_batch(&format!("PRAGMA synchronous = OFF; {setup}")).unwrap();
    folder
}

/// The lookups of a job, every one of them called and all columns read. Nothing is committed.
struct Run {
    lookups: Lookups,
    catalog: Catalog,
}

impl Run {
    fn start(folder: &TempDir, keys: &str, cache: Cache, source_rows: u64) -> Result<Self> {
        let text = format!("database = 'ref.db'\nsource.path = '-'\n{keys}");
        let mut job = Job::parse(&text, folder.path().join("job.toml"))?.settled()?;
        job.lookups.values_mut().for_each(|lookup| lookup.cache = cache);
        let databases = Arc::new(Databases::open(&job, 1, false)?);
        let mut catalog = Catalog::prepare(&Arc::new(job), &databases)?;
        let everything = |signature: &Signature| Usage {
            called: true,
            all_rows: true,
            columns: vec![true; signature.columns.len()],
        };
        let usage: Vec<_> = catalog.signatures().iter().map(everything).collect();
        catalog.plan(&usage, &Tables::new())?;
        catalog.preload(Some(source_rows))?;
        Ok(Self { lookups: Lookups::new(&catalog)?, catalog })
    }

    /// The result of `lookup` or `lookup_all` as a script would write it, or the error.
    fn call(&mut self, id: usize, args: &[Value], all: bool) -> String {
        let arena = Arena::new();
        let result = match all {
            true => self.lookups.all(&self.catalog, id, args, &arena),
            false => self.lookups.first(&self.catalog, id, args, &arena),
        };
        match result {
            Ok(value) => value.map_or("skip".into(), |value| value.literal().to_string()),
            Err(error) => error.message().into(),
        }
    }

    /// Calls the first lookup, as a whole row would.
    fn row(&mut self, args: &[Value]) -> String {
        let result = self.call(0, args, false);
        self.lookups.end_row(&self.catalog, true).unwrap();
        result
    }

    /// What the first lookup has done since the last report.
    fn report(&mut self) -> LookupReport {
        self.catalog.report(&self.lookups.take_tally())[0].clone()
    }
}
