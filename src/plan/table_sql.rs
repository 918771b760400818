//! The `before` and `after` SQL of the tables, in the order of the job file.

use std::sync::Arc;

use crate::Result;
use crate::job::Job;
use crate::sqlite::{Database, Databases};

#[derive(Clone, Copy)]
pub(crate) enum When {
    Before,
    After,
}

impl When {
    pub fn run(self, job: &Job, databases: &Databases) -> Result<()> {
        self.scripts(job, databases).try_for_each(|(database, key, sql)| database.run_script(job, &key, sql))
    }

    /// Finds the mistakes that show without running the SQL.
    pub(super) fn check(self, job: &Job, databases: &Databases) -> Result<()> {
        for (database, key, sql) in self.scripts(job, databases) {
            if !database.check_script(job, &key, sql)? {
                break;
            }
        }
        Ok(())
    }

    /// Each table's SQL, after its database and its key in the job file.
    fn scripts<'j>(
        self,
        job: &'j Job,
        databases: &Databases,
    ) -> impl Iterator<Item = (Arc<Database>, Vec<&'j str>, &'j str)> {
        job.destinations().filter_map(move |(mut key, spec)| {
            let (name, sql) = match self {
                Self::Before => ("before", spec.before.as_deref()?),
                Self::After => ("after", spec.after.as_deref()?),
            };
            key.push(name);
            Some((databases.get(job.database_of(&spec.database)?), key, sql))
        })
    }
}
