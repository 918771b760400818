//! How a job would run, and why.
