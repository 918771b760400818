//! The Rust functions that generated code calls, and the frame that it shares with them.

use std::mem::MaybeUninit;
use std::{ptr, slice};

use super::edits::Editor;
use crate::compile::ir::{Op, Span};
use crate::data::{Kinds, Value};
use crate::functions::Run;
use crate::runtime::{Exit, Host};
use crate::{Error, Result};

/// Compiled code frees nothing until its row ends. A row that needs more than this is interpreted.
const MAX_ROW_MEMORY: usize = 256 << 20;

/// How many operands `packed` has room for.
pub(super) const MAX_PACKED: usize = 4;

#[repr(C)]
pub(super) struct Frame<'a> {
    pub host: *mut Host<'a>,
    pub source: *const Value<'a>,
    pub depth: i64,
    /// The cell of `this` for the function that is being called, or null.
    pub this: *mut Value<'a>,
    pub editor: Editor,
}

/// One use of an op in the script.
pub(super) struct Site<'p> {
    pub op: &'p Op,
    pub span: Span,
    pub operands: usize,
    /// For a lookup, its position among `Effects::foreseen`, if it has one.
    pub foreseen: Option<usize>,
    /// For a function, the overloads that the operands' types leave, each with the `packed` kinds that it takes.
    pub overloads: Vec<(u64, Run)>,
}

/// Takes `site.operands` values from `values`, and leaves the result after them. False means unwind.
pub(super) type Helper =
    for<'a> unsafe extern "C" fn(frame: &mut Frame<'a>, site: &Site, values: *mut Value<'a>) -> bool;

impl<'a> Frame<'a> {
    #[inline]
    pub fn new(host: &mut Host<'a>, source: &'a [Value<'a>]) -> Self {
        Self { host, source: source.as_ptr(), depth: 0, this: ptr::null_mut(), editor: Editor::new() }
    }
}

/// The kinds of up to `MAX_PACKED` operands, side by side in one word.
#[inline(always)]
pub(super) fn packed(operands: impl Iterator<Item = Kinds>) -> u64 {
    operands.fold(0, |all, kinds| all << 16 | u64::from(kinds.bits()))
}

fn has_memory(host: &Host) -> bool {
    host.context.arena.allocated_bytes() <= MAX_ROW_MEMORY
}

/// The common part of every helper.
///
/// # Safety
/// `frame.host` is live, and `values` holds `site.operands` values with room for one more.
#[inline(always)]
unsafe fn help<'a>(
    frame: &mut Frame<'a>,
    site: &Site,
    values: *mut Value<'a>,
    work: impl FnOnce(&mut Frame<'a>, &mut Host<'a>, &mut [Value<'a>]) -> Result<Value<'a>, Exit<'a>>,
) -> bool {
    // SAFETY: as the caller promises.
    let (host, args) = unsafe { (&mut *frame.host, slice::from_raw_parts_mut(values, site.operands)) };
    let exit = match work(frame, host, args) {
        Ok(_) if !has_memory(host) => Exit::Interpret(site.span),
        Ok(result) => {
            // SAFETY: as the caller promises.
            unsafe { values.add(site.operands).write(result) };
            return true;
        }
        Err(exit) => exit,
    };
    host.unwind(exit, site.span);
    false
}

/// Defines a `Helper`. Generated code calls it with the frame and the stack slot that `help` asks for.
macro_rules! helper {
    ($(#[$doc:meta])* $name:ident, |$frame:pat_param, $host:ident, $site:ident, $args:ident| $work:expr) => {
        $(#[$doc])*
        pub(super) unsafe extern "C" fn $name<'a>(frame: &mut Frame<'a>, $site: &Site, values: *mut Value<'a>) -> bool {
            let work = |$frame: &mut Frame<'a>, $host: &mut Host<'a>, $args: &mut [Value<'a>]| $work;
            // SAFETY: see above.
            unsafe { help(frame, $site, values, work) }
        }
    };
}

helper!(
    /// Any op.
    #[inline(never)]
    apply,
    |_, host, site, args| host.try_apply(site.op, site.span, args)
);

/// Defines a `Helper` for the usual case of an op, which writes its result in place. If `$work` gives
/// `None`, nothing has happened, and `$otherwise` takes over.
macro_rules! quick_helper {
    ($(#[$doc:meta])* $name:ident, |$host:ident, $site:ident, $args:ident, $result:ident| $work:expr, $otherwise:ident) => {
        $(#[$doc])*
        pub(super) unsafe extern "C" fn $name<'a>(frame: &mut Frame<'a>, $site: &Site, values: *mut Value<'a>) -> bool {
            // SAFETY: as for `helper!`.
            let ($host, $args, $result) = unsafe {
                let result = values.add($site.operands);
                result.write(Value::Null);
                (&mut *frame.host, slice::from_raw_parts(values, $site.operands), &mut *result)
            };
            let done: Option<bool> = $work;
            // SAFETY: the same arguments are passed on.
            done.unwrap_or_else(|| unsafe { $otherwise(frame, $site, values) })
        }
    };
}

/// A built-in function of `N` operands.
pub(super) unsafe extern "C" fn function<'a, const N: usize>(
    frame: &mut Frame<'a>,
    site: &Site,
    values: *mut Value<'a>,
) -> bool {
    // SAFETY: as for `helper!`.
    let (host, args, result) = unsafe {
        values.add(N).write(Value::Null);
        (&mut *frame.host, &*values.cast::<[Value; N]>(), &mut *values.add(N))
    };
    let given = packed(args.iter().map(|arg| Kinds::of(arg.kind())));
    match site.overloads.iter().find(|(taken, _)| given & !taken == 0) {
        Some((_, run)) if has_memory(host) => {
            run(host.context, args, result).map_err(|error| fail(host, error, site)).is_ok()
        }
        // SAFETY: the same arguments are passed on.
        _ => unsafe { apply(frame, site, values) },
    }
}

#[inline(always)]
fn skip_unless(goes_on: Option<bool>, host: &mut Host) -> Option<bool> {
    if goes_on == Some(false) {
        host.exit = Some(Exit::Skip);
    }
    goes_on
}

#[cold]
#[inline(never)]
fn fail(host: &mut Host, error: Error, site: &Site) {
    host.unwind(error.into(), site.span);
}

helper!(emit, |_, host, _site, _args| Ok(host.emit().map(|()| Value::Null)?));

quick_helper!(
    /// A lookup whose row was picked before the script ran.
    picked_lookup,
    |host, site, args, result| match (site.op, site.foreseen.and_then(|call| host.row.picked.0.get(call))) {
        (Op::Lookup { id, .. }, Some(Some(picked))) => {
            let pick = picked.at(host.row.picked.1, args);
            let goes_on = pick.and_then(|pick| host.session.lookups.take(host.catalog, *id, pick, args, &host.context.arena, result));
            skip_unless(goes_on, host)
        }
        _ => None,
    },
    lookup
);

quick_helper!(
    /// A lookup that a cache answers.
    #[inline(never)]
    lookup,
    |host, site, args, result| match *site.op {
        Op::Lookup { id, all: false, named: true } => {
            skip_unless(host.session.lookups.hit(host.catalog, id, args, &host.context.arena, result), host)
        }
        _ => None,
    },
    apply
);

quick_helper!(
    /// A counter or total in the state.
    state,
    |host, site, args, result| match site.op {
        Op::State(position, access) => host.session.state.count(*position, access, args, result).map(|()| true),
        _ => None,
    },
    apply
);

helper!(
    /// An op that changes its variable.
    mutate,
    |frame, host, site, args| {
        let (receiver, operands) = args.split_first_mut().expect("the variable is the first operand");
        // SAFETY: generated code sets `unshared` wherever the receiver can be an array or a map.
        match unsafe { frame.editor.apply(site.op, receiver, operands, host.context) }? {
            Some(result) => Ok(result),
            None => {
                frame.editor.unshared = false;
                host.try_apply(site.op, site.span, args)
            }
        }
    }
);

/// A list of `functions.rs`, or one of its items. Rust moves these, and never reads them as values.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct List {
    tag: usize,
    items: *const MaybeUninit<List>,
    length: usize,
}

/// Replaces `list` by a copy that also has the `added` items after it, and room for one more.
/// False if the row has used too much memory.
pub(super) unsafe extern "C" fn extend_list(frame: &mut Frame, list: *mut List, added: usize) -> bool {
    // SAFETY: generated code passes a live frame, and a list that is followed by that many items.
    unsafe {
        let (host, old) = (&*frame.host, list.read());
        let length = old.length + added;
        let items = host.context.arena.alloc_slice_fill_copy(length + 1, MaybeUninit::uninit()).as_mut_ptr();
        items.copy_from_nonoverlapping(old.items, old.length);
        items.add(old.length).copy_from_nonoverlapping(list.add(1).cast(), added);
        list.write(List { items, length, ..old });
        has_memory(host)
    }
}

/// Whether the two runs of `length` bytes are equal.
pub(super) unsafe extern "C" fn same_bytes(a: *const u8, b: *const u8, length: usize) -> bool {
    // SAFETY: generated code passes two texts of this length.
    unsafe { slice::from_raw_parts(a, length) == slice::from_raw_parts(b, length) }
}

/// Writes the character that starts at `start`, and then its length in bytes.
pub(super) unsafe extern "C" fn decode_char(start: *const u8, remaining: usize, out: &mut [u64; 2]) -> bool {
    // SAFETY: generated code passes the rest of a text, from a character's first byte.
    let rest = unsafe { std::str::from_utf8_unchecked(slice::from_raw_parts(start, remaining)) };
    rest.chars().next().map(|letter| *out = [letter.into(), letter.len_utf8() as u64]).is_some()
}
