//! Runs a job in several ways on scratch copies, and compares results and costs.
