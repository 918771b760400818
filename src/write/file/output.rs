//! Files that appear only when they are whole.
//!
//! Rows go to a draft beside the target, which a rename then publishes. The draft has a fixed name and
//! is locked: that keeps a second run out, and lets the next run clear away what a killed one left.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{Access, OFlags};

use crate::job::is_standard_stream;
use crate::{Error, Result};

/// A file that appears only when it is whole, or standard output. Dropping it leaves the old file.
pub(crate) struct OutputFile {
    file: File,
    /// What messages call it.
    name: PathBuf,
    /// `None` for a pipe or a device, which is written directly.
    draft: Option<Draft>,
}

struct Draft {
    path: PathBuf,
    target: PathBuf,
    replaces: bool,
    /// The folders made for it, innermost first.
    folders: Vec<PathBuf>,
    written: u64,
    /// How many bytes the disk has been asked to take.
    sent: u64,
}

impl OutputFile {
    /// `None` and `-` are standard output. Another run that writes the same file is waited for, then refused.
    pub fn create(path: Option<&Path>, lock_wait: Duration) -> Result<Self> {
        let path = path.filter(|path| !is_standard_stream(path));
        let name = path.unwrap_or(Path::new("standard output"));
        let opened = match path {
            None => io::stdout().as_fd().try_clone_to_owned().map(|stdout| (stdout.into(), None)),
            Some(path) if is_stream(path) => {
                OpenOptions::new().append(true).open(path).map(|file| (file, None))
            }
            Some(path) => Draft::create(path, lock_wait).map(|(file, draft)| (file, Some(draft))),
        };
        let (file, draft) = opened.map_err(|cause| match cause.kind() {
            ErrorKind::WouldBlock => Error::io("write", name, "another run is writing it")
                .remedy("try again when it has ended; `limits.lock_wait` sets how long to wait"),
            _ => Error::io("write", name, cause),
        })?;
        Ok(Self { file, name: name.into(), draft })
    }

    /// Appends bytes. False means that the reader of a pipe has gone.
    pub fn write(&mut self, bytes: &[u8]) -> Result<bool> {
        match self.file.write_all(bytes) {
            Ok(()) => {}
            Err(cause) if cause.kind() == ErrorKind::BrokenPipe => return Ok(false),
            Err(cause) => return Err(Error::io("write", &self.name, cause)),
        }
        if let Some(draft) = self.draft.as_mut().filter(|draft| draft.replaces) {
            draft.written += bytes.len() as u64;
            draft.write_back(&self.file);
        }
        Ok(true)
    }

    /// Does all that can still fail for want of space, so that `publish` is just a rename.
    pub fn finish(&mut self) -> Result<()> {
        // Without the sync, a power cut could cost the old file as well as the new one.
        if self.draft.as_ref().is_some_and(|draft| draft.replaces) {
            self.file.sync_data().map_err(|cause| Error::io("write", &self.name, cause))?;
        }
        Ok(())
    }

    pub fn publish(mut self) -> Result<()> {
        if let Some(draft) = &self.draft {
            fs::rename(&draft.path, &draft.target).map_err(|cause| Error::io("write", &self.name, cause))?;
        }
        self.draft = None;
        Ok(())
    }
}

impl Drop for OutputFile {
    /// Runs while the draft is still locked. Folders that hold something else by now stay.
    fn drop(&mut self) {
        if let Some(draft) = &self.draft {
            let _ =
                fs::remove_file(&draft.path).and_then(|()| draft.folders.iter().try_for_each(fs::remove_dir));
        }
    }
}

/// Whether a path is a pipe, a device or an open descriptor, none of which a rename could replace.
fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|start| path.starts_with(start))
        || path.metadata().is_ok_and(|file| !file.is_file())
}

impl Draft {
    fn create(path: &Path, lock_wait: Duration) -> io::Result<(File, Self)> {
        let old = match path.metadata() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        if old.is_some() {
            rustix::fs::access(path, Access::WRITE_OK)?;
        }
        // A loop of links has been refused by now.
        let mut target = path.to_owned();
        while let Ok(link) = target.read_link() {
            target.pop();
            target.push(link);
        }
        let (folder, name) = target.parent().zip(target.file_name()).ok_or(ErrorKind::IsADirectory)?;
        let missing =
            folder.ancestors().take_while(|folder| !folder.as_os_str().is_empty() && !folder.exists());
        let folders = missing.map(PathBuf::from).collect();
        fs::create_dir_all(folder)?;
        let path = folder
            .join(format!(".rowpump-{:016x}.part", xxhash_rust::xxh3::xxh3_64(name.as_encoded_bytes())));
        let file = claim(&path, old.as_ref().map_or(0o666, |old| old.mode() & 0o600), lock_wait)?;
        if let Some(old) = &old {
            // Only root can keep the owner, and some file systems keep no modes.
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(&file, None, Some(old.gid())));
            let _ = file.set_permissions(old.permissions());
        }
        Ok((file, Self { path, replaces: target.exists(), target, folders, written: 0, sent: 0 }))
    }

    /// Has the disk start on what is written so far, so that the last sync has little to wait for.
    fn write_back(&mut self, file: &File) {
        const STEP: u64 = 4 << 20;
        if self.written - self.sent >= STEP {
            #[cfg(target_os = "linux")]
            let _ = rustix::fs::fadvise(file, self.sent, STEP.try_into().ok(), rustix::fs::Advice::DontNeed);
            self.sent += STEP;
        }
    }
}

/// Creates and locks a new file at `path`. One that is there already is removed once nobody holds it.
fn claim(path: &Path, mode: u32, lock_wait: Duration) -> io::Result<File> {
    let started = Instant::now();
    loop {
        let (file, is_new) = match OpenOptions::new().write(true).create_new(true).mode(mode).open(path) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                match OpenOptions::new().write(true).custom_flags(OFlags::NOFOLLOW.bits() as i32).open(path) {
                    Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
                    opened => (opened?, false),
                }
            }
            created => (created?, true),
        };
        let identity = |file: Metadata| (file.dev(), file.ino());
        match file.try_lock() {
            // Its last holder may have published or removed it since it was opened.
            Ok(()) if path.symlink_metadata().ok().map(identity) != Some(identity(file.metadata()?)) => {}
            Ok(()) if is_new => return Ok(file),
            Ok(()) => fs::remove_file(path)?,
            Err(TryLockError::WouldBlock) if started.elapsed() < lock_wait => {
                std::thread::sleep(Duration::from_millis(20))
            }
            Err(cause) => return Err(cause.into()),
        }
    }
}
