//! rowpump runs a Rhai script once for every source row.
#![allow(dead_code, unused)]

mod data;
mod error;
mod functions;
mod job;
mod lookup;
mod read;
mod restart;
mod sqlite;
mod write;

pub use error::{Error, ErrorKind, Result};
pub use job::{Cache, Job};
