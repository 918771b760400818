//! The values of a stored row, as <https://sqlite.org/fileformat2.html#record_format> describes them.

use crate::data::Value;

/// A column of the record, and its place in a row of the result.
#[derive(Debug, Clone, Copy)]
pub(super) struct Field {
    pub column: usize,
    pub place: usize,
    /// A REAL column stores whole numbers as integers.
    pub is_real: bool,
}

#[inline(always)]
pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        number = number << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(number);
        }
    }
    Some(number << 8 | u64::from(*bytes.split_off_first()?))
}

/// Puts the `fields`, which are in column order, into `row`. `None` if the record ends before one
/// of them, or if text is not UTF-8.
#[inline(always)]
pub(super) fn read<'r>(record: &'r [u8], fields: &[Field], row: &mut [Value<'r>]) -> Option<()> {
    const SIZES: [usize; 10] = [0, 1, 2, 3, 4, 6, 8, 8, 0, 0];
    let mut after_length = record;
    let (header, mut body) = record.split_at_checked(varint(&mut after_length)?.try_into().ok()?)?;
    let mut types = header.get(record.len() - after_length.len()..)?;
    let (mut next, mut serial, mut content) = (0, 0, &[][..]);
    for field in fields {
        while next <= field.column {
            serial = usize::try_from(varint(&mut types)?).ok()?;
            content = body.split_off(..if serial >= 12 { serial / 2 - 6 } else { *SIZES.get(serial)? })?;
            next += 1;
        }
        let whole =
            |number: i64| if field.is_real { Value::Float(number as f64) } else { Value::Int(number) };
        let place = &mut row[field.place];
        match serial {
            12.. if serial % 2 == 1 => *place = Value::Text(str::from_utf8(content).ok()?),
            12.. => *place = Value::Blob(content),
            1..=6 => *place = whole(integer(content)),
            8 | 9 => *place = whole(serial as i64 - 8),
            7 if let number = f64::from_bits(integer(content) as u64)
                && !number.is_nan() =>
            {
                *place = Value::Float(number)
            }
            _ => *place = Value::Null,
        }
    }
    Some(())
}

/// One to eight bytes, the highest first.
#[inline(always)]
fn integer(bytes: &[u8]) -> i64 {
    bytes[1..].iter().fold(i64::from(bytes[0] as i8), |number, byte| number << 8 | i64::from(*byte))
}
