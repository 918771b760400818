//! Proposes a job and a script for a file.
