//! Functions that read a whole array. Those that change one in place are in `runtime/`.

use std::cmp::Ordering;

use super::{Context, access, call, compare};
use crate::data::{Kind, Value};
use crate::{Error, Result};

group! {
    /// Rhai's own array and map methods, such as `push`, `map`, `filter` and `remove`, work too.
    "Arrays", cx;

    /// The position of the first item that is equal, or -1.
    /// ["a", "b"].index_of("b") => 1
    "index_of" (array: ARRAY, item: ANY) -> INT = index_of(array, item, 0)?,
        (array: ARRAY, item: ANY, start: INT) -> INT = index_of(array, item, start)?;
    /// A copy in the order of `<`, with nulls first.
    /// [3, (), 1.5].sorted() => [(), 1.5, 3]
    "sorted" (array: ARRAY) -> ARRAY = sorted(cx, array)?;
    /// The text of the items, with a separator between them. Null is empty.
    /// ["a", (), 3].join("-") => "a--3"
    "join" (array: ARRAY, separator: TEXT | CHAR) -> TEXT = cx.join(array, separator)?,
        (array: ARRAY) -> TEXT = cx.join(array, "")?;
    /// The sum of the numbers, leaving nulls out. It is 0 if there are none.
    /// [1, (), 2].sum() => 3
    "sum" (array: ARRAY) -> NUMBER =
        present(array).try_fold(Value::Int(0), |sum, item| call(cx, "+", &[sum, item]))?;
    /// The least item, leaving nulls out. It is null if there is none.
    /// [3, (), 2].min() => 2
    "min" (array: ARRAY) -> ANY = present(sorted(cx, array)?).next();
    /// The greatest item, leaving nulls out. It is null if there is none.
    /// ["b", "c", "a"].max() => "c"
    "max" (array: ARRAY) -> ANY = sorted(cx, array)?.last().copied();
}

fn present<'a>(array: &[Value<'a>]) -> impl Iterator<Item = Value<'a>> {
    array.iter().copied().filter(|item| !item.is_null())
}

fn index_of(array: &[Value], item: Value, start: i64) -> Result<i64> {
    let start = access::start(start, array.len());
    Ok(access::find_item(&array[start..], item)?.map_or(-1, |at| (start + at) as i64))
}

fn sorted<'a>(cx: &'a Context, array: &[Value<'a>]) -> Result<&'a [Value<'a>]> {
    // Sorting needs a total order, so whatever has none is refused first.
    for (item, next) in present(array).zip(present(array).skip(1)) {
        if compare::order("<", item, next)?.is_none() {
            return Err(Error::row("NaN has no place in an order").remedy("filter it out with is_nan()"));
        }
    }
    // A huge float meets an int by its exact value but a decimal by its text: use one of the two.
    let has_decimal = array.iter().any(|item| item.kind() == Kind::Decimal);
    let key = |item: &Value<'a>| match *item {
        Value::Int(number) if has_decimal => Value::Decimal(number.into()),
        other => other,
    };
    let copy = cx.arena.alloc_slice_copy(array);
    copy.sort_by(|a, b| match (a.is_null(), b.is_null()) {
        (false, false) => compare::order("<", key(a), key(b)).ok().flatten().unwrap_or(Ordering::Equal),
        (a, b) => b.cmp(&a),
    });
    Ok(copy)
}
