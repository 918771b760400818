//! The pages of a database file, read through the descriptor that SQLite holds.
//!
//! A descriptor of our own would be safe Rust, but closing it drops every lock that this process has
//! on the file, those of the program that embeds rowpump too.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::marker::PhantomData;

use rusqlite::{Connection, ffi};

pub(super) struct File<'c> {
    file: *mut ffi::sqlite3_file,
    connection: PhantomData<&'c Connection>,
    pub page_size: usize,
    /// The bytes of a page that are not reserved for extensions.
    pub usable: usize,
    pub pages: u64,
}

impl<'c> File<'c> {
    /// `None` if the database is no file, or its text is not UTF-8.
    pub fn of(connection: &'c Connection, schema: &str) -> Option<Self> {
        let pages =
            connection.pragma_query_value(Some(schema), "page_count", |row| row.get::<_, u32>(0)).ok()?;
        let schema = CString::new(schema).ok()?;
        let mut file: *mut ffi::sqlite3_file = std::ptr::null_mut();
        // SAFETY: the connection is open, and this request writes one pointer.
        let status = unsafe {
            let request = ffi::SQLITE_FCNTL_FILE_POINTER;
            ffi::sqlite3_file_control(connection.handle(), schema.as_ptr(), request, (&raw mut file).cast())
        };
        (status == ffi::SQLITE_OK).then_some(())?;
        let unread = Self { file, connection: PhantomData, page_size: 0, usable: 0, pages: pages.into() };
        let mut header = [0; 100];
        unread.read_at(0, &mut header)?;
        let page_size = match u16::from_be_bytes([header[16], header[17]]) {
            1 => 1 << 16,
            size => usize::from(size),
        };
        let usable = page_size.checked_sub(header[20].into()).filter(|usable| *usable >= 480)?;
        (header[56..60] == [0, 0, 0, 1]).then_some(Self { page_size, usable, ..unread })
    }

    /// Fills `buffer`, of at most 64 KiB, with the pages from `first` on. They count from 1.
    pub fn read(&self, first: u32, buffer: &mut [u8]) -> Option<()> {
        self.read_at(i64::from(first.checked_sub(1)?) * self.page_size as i64, buffer)
    }

    fn read_at(&self, offset: i64, buffer: &mut [u8]) -> Option<()> {
        let length = buffer.len().try_into().ok()?;
        // SAFETY: the file lives as long as its connection, which is borrowed and so used by this
        // thread alone. A file that is not open has no methods. `xRead` writes at most `length` bytes.
        let status = unsafe {
            let read = self.file.as_ref()?.pMethods.as_ref()?.xRead?;
            read(self.file, buffer.as_mut_ptr().cast(), length, offset)
        };
        (status == ffi::SQLITE_OK).then_some(())
    }
}
