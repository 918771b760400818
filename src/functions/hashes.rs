//! Digests of text, bytes and whole rows.

use hmac::{Hmac, KeyInit, Mac};
use md5::Md5;
use sha2::{Digest, Sha256};

use super::{Context, access, decimal};
use crate::data::Value;
use crate::{Error, Result};

group! {
    /// Text is hashed as UTF-8, and a digest is written in lower-case hex.
    ///
    /// `row_hash` is the SHA-256 of an encoding that will not change. Each value is a letter for its kind,
    /// its length, a colon, and its content, so `[1, "ab", ()]` is `a3:n1:1t2:abz0:`.
    ///
    /// | Letter | Kind | Length and content |
    /// |---|---|---|
    /// | `z` | null | 0, nothing |
    /// | `n` | number | its text without trailing zeros, so 2, 2.0 and 2.00 hash alike |
    /// | `t`, `b`, `d` | text or char; bool; date or datetime | the bytes of its text |
    /// | `x` | blob | its bytes |
    /// | `a` | array or row | the number of items, then each in order, without column names |
    /// | `m` | map | the number of keys, then each key and its value, sorted by key |
    "Hashes", cx;

    /// The SHA-256 digest.
    /// sha256("abc").left(16) => "ba7816bf8f01cfea"
    "sha256" (data: TEXT | BLOB) -> TEXT = in_hex(cx, &Sha256::digest(bytes(data)))?;
    /// The MD5 digest, for matching other systems. It does not keep a secret.
    /// md5("abc").left(16) => "900150983cd24fb0"
    "md5" (data: TEXT | BLOB) -> TEXT = in_hex(cx, &Md5::digest(bytes(data)))?;
    /// The HMAC-SHA-256 of the data: a pseudonym that cannot be guessed without the key.
    /// "what do ya want for nothing?".hmac_sha256("Jefe").left(16) => "5bdcc146bf60754e"
    "hmac_sha256" (data: TEXT | BLOB, key: TEXT | BLOB) -> TEXT = {
        let mac = Hmac::<Sha256>::new_from_slice(bytes(key)).map_err(|cause| Error::row(cause.to_string()))?;
        in_hex(cx, &mac.chain_update(bytes(data)).finalize().into_bytes())?
    };
    /// A digest of several values, for finding rows that changed.
    /// row_hash([1, 23]) == row_hash([12, 3]) => false
    "row_hash" (values: CONTAINER) -> TEXT = {
        let mut digest = Sha256::new();
        encode(cx, values, &mut digest)?;
        in_hex(cx, &digest.finalize())?
    };
}

fn bytes(data: Value<'_>) -> &[u8] {
    match data {
        Value::Text(text) => text.as_bytes(),
        Value::Blob(bytes) => bytes,
        _ => super::table::not_admitted(),
    }
}

fn in_hex<'a>(cx: &'a Context, digest: &[u8]) -> Result<&'a str> {
    cx.collect(digest.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(hex_digit), digest.len() * 2)
}

fn hex_digit(nibble: u8) -> char {
    b"0123456789abcdef"[usize::from(nibble)].into()
}

fn encode(cx: &Context, value: Value, digest: &mut Sha256) -> Result<()> {
    let mut put = |letter: u8, length: usize, content: &[u8]| {
        for part in [&[letter], itoa::Buffer::new().format(length).as_bytes(), b":", content] {
            Digest::update(digest, part);
        }
    };
    let (letter, single) = match value {
        Value::Array(items) | Value::Row(&crate::data::Row { values: items, .. }) => {
            put(b'a', items.len(), &[]);
            return items.iter().try_for_each(|item| encode(cx, *item, digest));
        }
        Value::Map(entries) => {
            put(b'm', entries.len(), &[]);
            let mut items = access::entries(value).flat_map(|(key, item)| [Value::Text(key), item]);
            return items.try_for_each(|item| encode(cx, item, digest));
        }
        Value::Null | Value::Unassigned => (b'z', value),
        Value::Int(_) => (b'n', value),
        Value::Float(number) => (b'n', decimal::from_float(number).map_or(value, Value::Decimal)),
        Value::Decimal(number) => (b'n', Value::Decimal(number.normalize())),
        Value::Text(_) | Value::Char(_) => (b't', value),
        Value::Bool(_) => (b'b', value),
        Value::Date(_) | Value::DateTime(_) => (b'd', value),
        Value::Blob(_) => (b'x', value),
    };
    let content = if let Value::Blob(bytes) = single { bytes } else { cx.text_of(single)?.as_bytes() };
    put(letter, content.len(), content);
    Ok(())
}
