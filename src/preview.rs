//! The first rows in and out, changing nothing.
