//! The bytes of a file or of standard input: counted, unzipped and turned into UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::{DecoderResult, Encoding, UTF_8};
use flate2::read::MultiGzDecoder;

use crate::job::is_standard_stream;
use crate::{Error, Result};

pub(super) type Stream = Box<dyn Read + Send>;

/// Opens `path`, and adds every byte that is taken from it to `count`.
pub(super) fn open(path: &Path, count: &Arc<AtomicU64>) -> io::Result<Stream> {
    let inner: Stream =
        if is_standard_stream(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let (start, stream) = peek(Box::new(Counted { inner, count: count.clone() }), 2)?;
    Ok(if start == [0x1f, 0x8b] { Box::new(MultiGzDecoder::new(stream)) } else { stream })
}

/// The first `length` bytes, and a stream that still starts with them.
pub(super) fn peek(mut stream: Stream, length: usize) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::with_capacity(length);
    stream.by_ref().take(length as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

/// The stream as UTF-8, from the encoding that its byte order mark names, or else from `encoding`.
pub(super) fn decode(stream: Stream, encoding: Option<&'static Encoding>) -> io::Result<Stream> {
    let (start, mut stream) = peek(stream, 3)?;
    let (encoding, mark) = Encoding::for_bom(&start).unwrap_or((encoding.unwrap_or(UTF_8), 0));
    stream.read_exact(&mut [0; 3][..mark])?;
    if encoding == UTF_8 {
        return Ok(stream);
    }
    let decoder = Some(encoding.new_decoder_without_bom_handling());
    Ok(Box::new(Decoded { inner: BufReader::new(stream), decoder, ready: Cursor::default() }))
}

/// The text of a record, or the row error for its bad bytes.
pub(super) fn text(record: &[u8]) -> Result<&str> {
    simdutf8::basic::from_utf8(record).map_err(|_| {
        Error::row("the record has bytes that are not valid UTF-8, or not valid in the stated `encoding`")
            .remedy("name the file's encoding, such as `encoding = \"windows-1252\"`")
    })
}

struct Counted {
    inner: Stream,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.count.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}

/// Bad input comes out as the byte 0xFF, which is never UTF-8, so that it costs only its own record.
struct Decoded {
    inner: BufReader<Stream>,
    /// `None` once the input has ended.
    decoder: Option<encoding_rs::Decoder>,
    ready: Cursor<Vec<u8>>,
}

impl Read for Decoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let input = self.inner.fill_buf()?;
            let (last, output) = (input.is_empty(), self.ready.get_mut());
            output.resize(3 * input.len() + 16, 0);
            let (result, read, written) = decoder.decode_to_utf8_without_replacement(input, output, last);
            output.truncate(written);
            match result {
                DecoderResult::Malformed(..) => output.push(0xff),
                DecoderResult::InputEmpty if last => self.decoder = None,
                DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            }
            self.inner.consume(read);
            self.ready.set_position(0);
        }
        self.ready.read(buffer)
    }
}
