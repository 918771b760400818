//! The outputs of a run: files, standard output, SQLite tables and the reject file.

mod batch;
pub(crate) mod file;
pub(crate) mod table;

use std::sync::Arc;

use indexmap::IndexMap;

pub(crate) use self::batch::{Batch, Held};
use self::file::{Encoder, OutputFile};
use self::table::{Table, TableReport};
use crate::data::{Column, RowBuffer};
use crate::job::{Job, is_standard_stream};
use crate::restart::Position;
use crate::sqlite::{Databases, Tables};
use crate::{OutputReport, Result};

/// Dropping it leaves every file as it was.
pub(crate) struct Outputs {
    /// The destination, then the named outputs.
    targets: Vec<Target>,
    /// The rows sent to each, and what a table did with them.
    pub counts: Vec<(u64, TableReport)>,
    rejects: Option<OutputFile>,
    zips_rejects: bool,
    /// The reader of a pipe has gone.
    pub pipe_closed: bool,
}

enum Target {
    /// The file is open from `start` until it is published.
    File {
        encoder: Arc<Encoder>,
        file: Option<OutputFile>,
    },
    Table {
        table: Table,
        width: usize,
    },
}

/// The names that the destination expects and the script has not `assigned`, so that they can only come
/// from the source. If it assigns none, an existing table's columns are among them.
pub(crate) fn passed_on<T>(
    job: &Job,
    databases: &Databases,
    assigned: &IndexMap<String, T>,
) -> Result<Vec<String>> {
    let spec = &job.destination;
    let is_assigned = |name: &str| assigned.keys().any(|known| known.eq_ignore_ascii_case(name));
    let listed = spec.columns.iter().chain([&spec.key, &spec.versioned, &spec.overwrite]).flatten();
    let mut names: Vec<String> =
        listed.chain(&spec.effective).filter(|name| !is_assigned(name)).cloned().collect();
    if let (Some(table), Some(path)) = (&spec.table, job.database_of(&spec.database))
        && assigned.is_empty()
        && spec.columns.is_none()
    {
        names.extend(databases.get(path).column_names(table)?);
    }
    Ok(names)
}

impl Outputs {
    pub fn open(
        job: &Job,
        columns: &[Vec<Column>],
        databases: &Databases,
        position: &Position,
        resuming: bool,
    ) -> Result<Self> {
        let mut targets = Vec::new();
        for ((key, spec), columns) in job.destinations().zip(columns) {
            if columns.is_empty() && (spec.table.is_some() || spec.path.is_some()) {
                let remedy = if let [_, name] = key[..] {
                    format!("call emit({name:?}, row)")
                } else {
                    "assign to dst".into()
                };
                return Err(job
                    .mistake(&key, "the script never writes to this output")
                    .remedy(format!("{remedy}, or remove the output")));
            }
            targets.push(if spec.table.is_some() {
                let table = Table::open(job, &key, spec, columns, databases, position.now, resuming)?;
                Target::Table { table, width: columns.len() }
            } else {
                let names: Vec<String> = columns.iter().map(|column| column.name.clone()).collect();
                Target::File { encoder: Arc::new(Encoder::new(job, &key, spec, &names)?), file: None }
            });
        }
        let mut counts = position.outputs.clone();
        counts.resize(targets.len(), Default::default());
        Ok(Self { targets, counts, rejects: None, zips_rejects: false, pipe_closed: false })
    }

    pub fn tables(&self) -> impl Iterator<Item = &Table> + Clone {
        self.targets
            .iter()
            .filter_map(|target| if let Target::Table { table, .. } = target { Some(table) } else { None })
    }

    pub fn tables_mut(&mut self) -> impl Iterator<Item = &mut Table> {
        self.targets
            .iter_mut()
            .filter_map(|target| if let Target::Table { table, .. } = target { Some(table) } else { None })
    }

    pub fn written_tables(&self) -> Tables {
        self.tables().flat_map(Table::written).cloned().collect()
    }

    /// Creates the files and writes their headers, and empties the tables that are replaced.
    pub fn start(&mut self, job: &Job, reject_header: &[u8]) -> Result<()> {
        let wait = job.limits.lock_wait();
        for (target, (_, spec)) in self.targets.iter_mut().zip(job.destinations()) {
            match target {
                Target::Table { table, .. } => table.start()?,
                Target::File { encoder, file } => {
                    let mut header = Vec::new();
                    encoder.header(&mut header);
                    encoder.seal(&mut header);
                    self.pipe_closed |=
                        !file.insert(OutputFile::create(spec.path.as_deref(), wait)?).write(&header)?;
                }
            }
        }
        if let Some(path) = job.errors.as_ref().and_then(|errors| errors.path.as_deref()) {
            self.rejects = Some(OutputFile::create(Some(path), wait)?);
            self.zips_rejects =
                path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
        }
        self.write_rejects(reject_header)
    }

    /// An empty batch for these outputs.
    pub fn batch(&self) -> Batch {
        Batch::new(self.targets.iter().map(|target| match target {
            Target::File { encoder, .. } => Held::Bytes(encoder.clone(), Vec::new()),
            Target::Table { width, .. } => Held::Rows(RowBuffer::new(*width)),
        }))
    }

    /// Takes the tables' rows out of the batch. After a row error, a table may hold some of them:
    /// the caller rolls back to its savepoint, and calls `rolled_back`.
    pub fn write_tables(&mut self, batch: &mut Batch) -> Result<()> {
        let mut reports = smallvec::SmallVec::<[TableReport; 2]>::new();
        for position in &batch.tables {
            if let (Target::Table { table, .. }, Held::Rows(rows)) =
                (&mut self.targets[*position], &batch.sinks[*position].held)
            {
                reports.push(table.write(rows)?);
            }
        }
        for (position, report) in batch.tables.drain(..).zip(reports) {
            self.counts[position].0 += batch.sinks[position].rows;
            self.counts[position].1 += report;
            batch.sinks[position].clear();
        }
        Ok(())
    }

    pub fn rolled_back(&mut self) {
        self.tables_mut().for_each(Table::rolled_back);
    }

    /// Writes the files' bytes, which must be sealed.
    pub fn write_files(&mut self, batch: &Batch) -> Result<()> {
        for ((target, sink), count) in self.targets.iter_mut().zip(&batch.sinks).zip(&mut self.counts) {
            if let (Target::File { file: Some(file), .. }, Held::Bytes(_, bytes), 1..) =
                (target, &sink.held, sink.rows)
            {
                self.pipe_closed |= !file.write(bytes)?;
                count.0 += sink.rows;
            }
        }
        Ok(())
    }

    pub fn write_rejects(&mut self, lines: &[u8]) -> Result<()> {
        if let Some(file) = self.rejects.as_mut().filter(|_| !lines.is_empty()) {
            let zipped = self.zips_rejects.then(|| file::gzip_member(lines));
            self.pipe_closed |= !file.write(zipped.as_deref().unwrap_or(lines))?;
        }
        Ok(())
    }

    pub fn finish_tables(&mut self) -> Result<()> {
        self.tables_mut().try_for_each(Table::finish)
    }

    /// Does all to the files that can fail for want of space.
    pub fn finish_files(&mut self) -> Result<()> {
        let files = self
            .targets
            .iter_mut()
            .filter_map(|target| if let Target::File { file, .. } = target { file.as_mut() } else { None });
        files.chain(&mut self.rejects).try_for_each(OutputFile::finish)
    }

    /// Puts the reject file in place, even if the run then fails.
    pub fn publish_rejects(&mut self) -> Result<()> {
        self.rejects.take().map_or(Ok(()), |mut file| file.finish().and_then(|()| file.publish()))
    }

    /// The destination comes last, so whoever waits for it finds the others there.
    pub fn publish_files(&mut self) -> Result<()> {
        self.publish_rejects()?;
        let mut files = self
            .targets
            .iter_mut()
            .map(|target| if let Target::File { file, .. } = target { file.take() } else { None });
        let destination = files.next();
        files.chain(destination).flatten().try_for_each(OutputFile::publish)
    }

    pub fn written_to_destination(&self) -> u64 {
        self.counts[0].0
    }

    pub fn report(&self, job: &Job) -> IndexMap<String, OutputReport> {
        let mut reports = IndexMap::new();
        for ((key, spec), &(written, table)) in job.destinations().zip(&self.counts) {
            let target = match (&spec.table, &spec.path) {
                (Some(table), _) => format!("table {table}"),
                (None, Some(path)) if !is_standard_stream(path) => path.display().to_string(),
                (None, _) => "standard output".into(),
            };
            let table = spec.table.is_some().then_some(table);
            reports.insert(key[key.len() - 1].into(), OutputReport { target, written, table });
        }
        reports
    }
}
