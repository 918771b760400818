//! Destinations: files, standard output and SQLite tables.

pub(crate) mod file;
pub(crate) mod table;
