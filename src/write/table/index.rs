//! An index of our own: built when it is first needed, and dropped before the last commit.

use super::target::{Target, list};
use crate::Result;
use crate::sqlite::{Connection, quote};

pub(super) struct Scaffold {
    create: String,
    drop: String,
    wanted: bool,
    built: bool,
}

impl Scaffold {
    pub fn new(schema: &str, table: &str, columns: &[&str]) -> Self {
        let name = format!("{schema}.{}", quote(&format!("rowpump_index({table}: {})", list(columns))));
        let columns = list(columns.iter().map(|column| quote(column)));
        Self {
            create: format!("CREATE INDEX IF NOT EXISTS {name} ON {} ({columns})", quote(table)),
            drop: format!("DROP INDEX IF EXISTS {name}"),
            wanted: false,
            built: false,
        }
    }

    pub fn build(&mut self, connection: &Connection, target: &Target) -> Result<()> {
        self.wanted = true;
        if !self.built {
            target.run(connection, &self.create)?;
            self.built = true;
        }
        Ok(())
    }

    /// The rollback may have taken the index. It is built again here, outside the savepoint, or else
    /// each of a series of refused rows would build and lose it. `build` reports a failure to do so.
    pub fn rolled_back(&mut self, connection: &Connection) {
        self.built = self.wanted && connection.execute_batch(&self.create).is_ok();
    }

    /// Drops the index, also one that an interrupted run committed.
    pub fn remove(&mut self, connection: &Connection, target: &Target) -> Result<()> {
        (self.wanted, self.built) = (false, false);
        target.run(connection, &self.drop)
    }
}
