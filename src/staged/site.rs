//! The one connection that staged SQL runs on, and the databases that it sees.

use std::path::Path;
use std::sync::Arc;

use crate::Result;
use crate::plan::Plan;
use crate::sqlite::{Database, Handle};

/// The most memory for the pages of the database, and for a sort.
const LARGEST_CACHE: u64 = 32 << 20;

pub(super) struct Site {
    pub database: Arc<Database>,
    pub handle: Handle,
    /// The other databases, which the job only reads.
    others: Vec<Arc<Database>>,
}

impl Site {
    /// Only the writer's connection sees what a run has written, so a written database comes first.
    pub fn open(plan: &Plan) -> Result<Self> {
        let job = &plan.job;
        let is_written = |path: &Path| plan.databases.get(path).is_written();
        let of_lookups = job.lookups.values().filter_map(|spec| job.database_of(&spec.database));
        let default = job.database.as_deref().filter(|_| job.staged.is_some());
        let mut paths: Vec<&Path> = default.into_iter().chain(of_lookups).collect();
        paths.sort_by_key(|path| !is_written(path));
        if job.source.path.is_none() && job.tables.is_empty() {
            paths.extend(job.database_of(&job.source.database).filter(|path| !is_written(path)));
        }
        let (database, handle) = plan.catalog.connect(paths.first().copied())?;
        let mut others: Vec<Arc<Database>> = Vec::new();
        for other in paths.into_iter().map(|path| plan.databases.get(path)) {
            if !other.is_written()
                && !others.iter().chain([&database]).any(|known| Arc::ptr_eq(known, &other))
            {
                others.push(other);
            }
        }
        Ok(Self { database, handle, others })
    }

    pub fn is(&self, database: &Arc<Database>) -> bool {
        Arc::ptr_eq(&self.database, database)
    }

    pub fn attach_others(&self) -> Result<()> {
        let connection = self.handle.lock();
        self.others
            .iter()
            .zip(2..)
            .try_for_each(|(other, number)| other.attach_to(&connection, &format!("db{number}")))
    }

    /// Sizes the caches. What does not fit in them goes to temporary files.
    pub fn make_room(&self, plan: &Plan) -> Result<()> {
        let kibibytes = (plan.job.memory.as_u64() / 4).clamp(1 << 20, LARGEST_CACHE) >> 10;
        self.execute(&format!(
            "PRAGMA temp.page_size = 32768; PRAGMA temp.cache_size = -2000; PRAGMA main.cache_size = -{kibibytes}"
        ))
    }

    /// Runs statements of our own.
    pub fn execute(&self, sql: &str) -> Result<()> {
        self.handle.lock().execute_batch(sql).map_err(|cause| self.database.failure(cause))
    }
}
