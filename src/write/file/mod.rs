//! Output files and standard output.

use std::path::Path;

use crate::Result;
use crate::data::Value;
use crate::job::{DestinationSpec, Job, Key};

/// Turns rows into bytes. It is `Sync`: all threads use one.
pub(crate) struct Encoder {}

impl Encoder {
    /// Checks the file options of `spec`, which stands at `key` in the job.
    pub fn new(job: &Job, key: Key, spec: &DestinationSpec, names: &[String]) -> Result<Self> {
        todo!()
    }

    /// Appends what comes before the first row.
    pub fn header(&self, out: &mut Vec<u8>) {
        todo!()
    }

    /// Appends a row. After a row error, the caller cuts `out` back.
    #[inline]
    pub fn row(&self, row: &[Value], out: &mut Vec<u8>) -> Result<()> {
        todo!()
    }

    /// Makes a run of encoded rows ready to write, by compressing it if the file is compressed.
    pub fn seal(&self, bytes: &mut Vec<u8>) {
        todo!()
    }
}

/// A file that appears only when it is whole, or standard output. Dropping it leaves the old file.
pub(crate) struct OutputFile {}

impl OutputFile {
    /// `None` and `-` are standard output. Another run that writes the same file is waited for, then refused.
    pub fn create(path: Option<&Path>, lock_wait: std::time::Duration) -> Result<Self> {
        todo!()
    }

    /// Appends bytes. False means that the reader of a pipe has gone.
    pub fn write(&mut self, bytes: &[u8]) -> Result<bool> {
        todo!()
    }

    /// Does all that can still fail for want of space, so that `publish` is just a rename.
    pub fn finish(&mut self) -> Result<()> {
        todo!()
    }

    pub fn publish(self) -> Result<()> {
        todo!()
    }
}
