use std::fs;

use tempfile::TempDir;

use super::*;

const JOB: &str = "database = 'out.db'
params.day = 1
source.path = 'in.csv'
destination = { table = 't', mode = 'append', commit_every = 2 }
";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::write(folder.path("in.csv"), "n\n1\n2\n3\n").unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn job(&self, text: &str) -> Job {
        Job::parse(text, self.path("job.toml")).unwrap().settled().unwrap()
    }

    fn sql(&self, sql: &str) {
        Connection::open(self.path("out.db")).unwrap().execute_batch(sql).unwrap();
    }

    fn open(&self, job: &Job, script: &str, resume: bool) -> Result<(Databases, Restart)> {
        let databases = Databases::open(job, 1, false)?;
        let files: Vec<_> = job.source.path.iter().cloned().collect();
        let restart = Restart::open(job, &databases, &[script], &files, resume)?;
        Ok((databases, restart))
    }

    fn commit(&self, job: &Job, resume: bool, position: &Position, rejects: &str) {
        let (databases, restart) = self.open(job, "", resume).unwrap();
        restart.save(position, rejects.as_bytes()).unwrap();
        databases.commit(false).unwrap();
    }

    fn resumed(&self, job: &Job) -> Option<Position> {
        self.open(job, "", true).unwrap().1.resumed()
    }

    #[track_caller]
    fn refuses(&self, job: &Job, script: &str, resume: bool, expected: &str) {
        let message = self.open(job, script, resume).err().expect("it is refused").to_string();
        assert!(message.contains(expected), "{message}");
    }
}

fn after(read: u64, finished: bool) -> Position {
    Position { read, finished, ..Position::default() }
}

#[test]
fn the_position_and_rejects_come_back_as_they_were_committed() {
    let folder = Folder::new();
    let job = folder.job(JOB);
    assert_eq!(folder.resumed(&job), None);
    let day = jiff::civil::date(2024, 3, 1);
    let state = vec![
        Owned::Float(f64::INFINITY),
        Owned::Decimal("1.50".parse().unwrap()),
        Owned::Map(
            [("at".into(), Owned::Array(vec![Owned::Date(day), Owned::DateTime(day.at(1, 2, 3, 4))]))].into(),
        ),
    ];
    let position = Position { state, now: jiff::Timestamp::now(), ..after(2, false) };
    folder.commit(&job, false, &after(1, false), "first\n");
    folder.commit(&job, true, &position, "second\n");
    let (databases, restart) = folder.open(&job, "", true).unwrap();
    restart.save(&after(3, false), b"never committed\n").unwrap();
    drop(databases);

    let (_databases, restart) = folder.open(&job, "", true).unwrap();
    assert_eq!(format!("{:?}", restart.resumed()), format!("{:?}", Some(position)));
    let mut rejects = Vec::new();
    let replayed = restart.rejects(|lines| {
        rejects.extend_from_slice(lines);
        Ok(())
    });
    replayed.unwrap();
    assert_eq!(rejects, b"first\nsecond\n");
}

#[test]
fn a_change_is_refused_with_a_way_out_that_works() {
    let folder = Folder::new();
    let job = folder.job(JOB);
    folder.commit(&job, false, &after(2, false), "");
    folder.refuses(&job, "", false, "--resume");
    folder.refuses(&job, "skip();", true, "the script has changed");
    folder.refuses(&folder.job(&format!("{JOB}state.n = 1")), "", true, "the job file has changed");
    let mut other_day = job.clone();
    other_day.set_param("day", "2").unwrap();
    folder.refuses(&other_day, "", true, "a parameter has changed");

    let tuned = format!(
        "# Slower.\nmemory = '1MB'\nlimits.lock_wait = 1\nerrors.max = 9\n{}",
        JOB.replace("every = 2", "every = 9")
    );
    assert_eq!(folder.resumed(&folder.job(&tuned)), Some(after(2, false)));

    fs::write(folder.path("in.csv"), "n\n1\n2\n4\n").unwrap();
    folder.refuses(&job, "", true, "the source has changed");
    let message = folder.open(&job, "", true).err().unwrap().to_string();
    folder.sql(&message[message.find("DELETE").unwrap()..]);
    assert_eq!(folder.resumed(&job), None);
}

#[test]
fn every_finished_source_is_remembered() {
    let folder = Folder::new();
    let job = folder.job(JOB);
    for (source, resumed) in [("n\n1\n", false), ("n\n2\n", false), ("n\n1\n", true)] {
        fs::write(folder.path("in.csv"), source).unwrap();
        assert_eq!(folder.resumed(&job).is_some_and(|position| position.finished), resumed);
        let (databases, restart) = folder.open(&job, "", true).unwrap();
        restart.save(&after(1, true), b"").unwrap();
        databases.commit(false).unwrap();
    }
    folder.refuses(&job, "skip();", true, "without --resume");
    assert_eq!(folder.open(&job, "", false).unwrap().1.resumed(), None);
}

#[test]
fn a_run_that_is_overtaken_between_commits_cannot_commit_again() {
    let folder = Folder::new();
    let job = folder.job(JOB);
    let (databases, first) = folder.open(&job, "", false).unwrap();
    first.save(&after(1, false), b"").unwrap();
    databases.commit(false).unwrap();
    folder.commit(&job, true, &after(2, false), "");
    assert!(first.save(&after(2, false), b"").unwrap_err().message().contains("taken over"));
}

#[test]
fn a_checkpoint_that_cannot_be_read_is_refused() {
    let folder = Folder::new();
    let job = folder.job(JOB);
    folder.commit(&job, false, &after(2, false), "");
    folder.sql("UPDATE rowpump_checkpoint SET position = x'ff'");
    folder.refuses(&job, "", true, "damaged");
    folder.sql("UPDATE rowpump_checkpoint SET format = 2; ALTER TABLE rowpump_checkpoint DROP params");
    folder.refuses(&job, "", true, "has format 2");
}

#[test]
fn a_source_table_counts_by_its_rows() {
    let folder = Folder::new();
    folder.sql("CREATE TABLE s(n); INSERT INTO s VALUES (1), (2)");
    let job = folder.job(&JOB.replace("path = 'in.csv'", "table = 's'"));
    folder.commit(&job, false, &after(1, false), "");
    folder.sql("CREATE TABLE t AS SELECT 1 AS n");
    assert_eq!(folder.resumed(&job), Some(after(1, false)));
    folder.sql("UPDATE s SET n = '2' WHERE n = 2");
    folder.refuses(&job, "", true, "the source has changed");
}

#[test]
fn a_load_that_could_not_be_resumed_never_begins() {
    let folder = Folder::new();
    folder.sql("CREATE TABLE s(n); CREATE TABLE t(n); CREATE VIEW v AS SELECT n FROM t");
    for (source, more, expected) in [
        ("path = '-'", "", "a stream"),
        ("table = 'v'", "", "changes table `t`"),
        ("table = 's'", "lookups.done.sql = 'DELETE FROM s WHERE n = ?'", "changes table `s`"),
        ("query = 'SELECT random()'", "", "chance"),
        ("table = 's'", "outputs.late.path = 'late.csv'", "`late` writes outside"),
        ("table = 's'", "outputs.late = { database = 'b.db', table = 'u' }", "`late` writes outside"),
        ("table = 's'", "lookups.log = { database = 'b.db', sql = 'DELETE FROM u' }", "`log` writes outside"),
    ] {
        folder.refuses(&folder.job(&(JOB.replace("path = 'in.csv'", source) + more)), "", false, expected);
    }
}
