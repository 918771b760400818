//! Finds the delimiters and line ends that stand outside quotes.

use wide::u8x16;

const BLOCK: usize = 64;

#[derive(Debug, Default, PartialEq)]
pub(in crate::read) struct Marks {
    /// A bit for each byte, set where a field ends.
    pub ends: Vec<u64>,
    /// Where quotes open a field and are never properly closed. They count as ordinary bytes.
    pub unclosed: Vec<usize>,
}

impl Marks {
    /// Marks the whole records that `bytes` starts with, and returns where the last one ends.
    /// With `at_end`, no more bytes follow.
    pub fn scan(&mut self, bytes: &[u8], delimiter: u8, at_end: bool) -> Option<usize> {
        self.ends.resize(bytes.len() / BLOCK + 1, 0);
        self.unclosed.clear();
        if !self.scan_blocks(bytes, delimiter, at_end) {
            self.scan_fields(bytes, delimiter, at_end);
        }
        // What follows the last line end is scanned again with the next chunk.
        loop {
            let word = self.ends.pop()?;
            let Some(bit) = word.checked_ilog2() else { continue };
            let at = self.ends.len() * BLOCK + bit as usize;
            if bytes.get(at).is_some_and(|&byte| byte != delimiter) {
                self.ends.push(word);
                self.unclosed.retain(|&quote| quote < at);
                return Some(at + 1);
            }
            self.ends.push(word ^ (1 << bit));
        }
    }

    /// The fast way, which counts quotes. That is right only if each quote opens a field, closes one
    /// or is doubled; it returns false if not.
    fn scan_blocks(&mut self, bytes: &[u8], delimiter: u8, at_end: bool) -> bool {
        let (blocks, rest) = bytes.as_chunks::<BLOCK>();
        let mut last = [delimiter; BLOCK];
        last[..rest.len()].copy_from_slice(rest);
        // Each of these describes the byte before the block.
        let (mut was_quoted, mut was_special, mut was_closing) = (0, 1, 0);
        let mut misplaced = 0;
        for (index, ends) in self.ends.iter_mut().enumerate() {
            let (quotes, separators) = classify(blocks.get(index).unwrap_or(&last), delimiter);
            let quoted = running_parity(quotes) ^ was_quoted;
            let (special, closing) = (quotes | separators, quotes & !quoted);
            misplaced |= quotes & quoted & !(special << 1 | was_special);
            misplaced |= (closing << 1 | was_closing) & !special;
            *ends = separators & !quoted;
            (was_quoted, was_special, was_closing) =
                ((quoted >> 63).wrapping_neg(), special >> 63, closing >> 63);
        }
        misplaced == 0 && !(at_end && was_quoted != 0)
    }

    /// The plain way, for any input.
    fn scan_fields(&mut self, bytes: &[u8], delimiter: u8, at_end: bool) {
        self.ends.fill(0);
        let is_separator = |byte: u8| byte == delimiter || byte == b'\n' || byte == b'\r';
        let mut at = 0;
        loop {
            if bytes.get(at) == Some(&b'"') {
                let spans_lines = |close| memchr::memchr2(b'\n', b'\r', &bytes[at..close]).is_some();
                match closing_quote(bytes, at) {
                    // With text after it, a quote on a later line is most likely another field's opening one.
                    Some(close) if is_separator(bytes[close + 1]) || !spans_lines(close) => at = close,
                    None if !at_end => return,
                    _ => self.unclosed.push(at),
                }
            }
            let Some(length) = bytes[at..].iter().position(|&byte| is_separator(byte)) else { return };
            at += length;
            self.ends[at / BLOCK] |= 1 << (at % BLOCK);
            at += 1;
        }
    }
}

/// The first quote after `open` that is known not to be doubled.
fn closing_quote(bytes: &[u8], open: usize) -> Option<usize> {
    let mut at = open;
    loop {
        at += 1 + memchr::memchr(b'"', &bytes[at + 1..])?;
        if *bytes.get(at + 1)? != b'"' {
            return Some(at);
        }
        at += 1;
    }
}

/// A bit for each quote of the block, and one for each delimiter, CR and LF.
#[inline]
fn classify(block: &[u8; BLOCK], delimiter: u8) -> (u64, u64) {
    let (mut quotes, mut separators) = (0, 0);
    for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
        let is = |byte| u8x16::from_array(*lane).simd_eq(u8x16::splat(byte));
        quotes |= u64::from(is(b'"').to_bitmask()) << (index * 16);
        separators |= u64::from((is(delimiter) | is(b'\n') | is(b'\r')).to_bitmask()) << (index * 16);
    }
    (quotes, separators)
}

/// Sets each bit that has an odd number of set bits at or below it.
#[inline]
fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(bits, |bits, shift| bits ^ (bits << shift))
}
