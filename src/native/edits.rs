//! Changes a variable's text, array or map where it lies in the arena, if no other value can see that.
//!
//! Two things make sure of it. A value that ends where spare room starts can grow into that room,
//! since no other value reaches further. And generated code knows whether an array or map is unshared:
//! whether it was made for its variable, and has not been read as a whole since.

use std::alloc::Layout;
use std::ops::Range;
use std::{ptr, slice};

use foldhash::HashMap;

use crate::Result;
use crate::compile::ir::Op;
use crate::data::Value;
use crate::functions::Context;
use crate::runtime::{ArrayEdit, MapEdit};

/// The least room, in bytes, that a value gets when it first grows.
const SMALLEST_ROOM: usize = 32;

/// Less room than this is forgotten once other values have grown, so an ordinary row allocates nothing.
const ROOM_WORTH_KEEPING: usize = 1024;

/// What one row knows of the values that it changes.
#[repr(C)]
pub(super) struct Editor {
    /// The room after the values that grew last, the latest first.
    pub latest: [Room; 4],
    /// Whether the array or map to be changed is unshared, and then whether the result is.
    pub unshared: bool,
    /// The limits of other rooms, by their starts.
    earlier: Option<HashMap<*mut u8, *mut u8>>,
}

/// Unused bytes at the end of an allocation.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Room {
    pub start: *mut u8,
    pub limit: *mut u8,
}

impl Room {
    fn size(self) -> usize {
        self.limit.addr() - self.start.addr()
    }
}

impl Editor {
    #[inline]
    pub fn new() -> Self {
        let none = Room { start: ptr::null_mut(), limit: ptr::null_mut() };
        Self { latest: [none; 4], unshared: false, earlier: None }
    }

    /// Applies `op` to `receiver`, and gives its result. `None`, with nothing changed, if it is no edit.
    ///
    /// # Safety
    /// `unshared` is right about a receiver that is an array or a map.
    #[inline(always)]
    pub unsafe fn apply<'a>(
        &mut self,
        op: &Op,
        receiver: &mut Value<'a>,
        args: &[Value<'a>],
        context: &'a Context,
    ) -> Result<Option<Value<'a>>> {
        let result = match (*receiver, op, args) {
            (Value::Text(text), Op::Append(_), [Value::Text(added)]) => {
                *receiver = Value::Text(self.append(text, added, context)?);
                None
            }
            (Value::Text(text), Op::Append(_), [Value::Char(added)]) => {
                *receiver = Value::Text(self.append(text, added.encode_utf8(&mut [0; 4]), context)?);
                None
            }
            (Value::Array(items), ..) if let Some(edit) = ArrayEdit::of(op, items.len(), args, context)? => {
                let removed = edit.removed().map(|at| items[at]);
                // SAFETY: as the caller promises.
                *receiver =
                    Value::Array(unsafe { self.splice(items, edit.cut, edit.added, usize::MAX, context) });
                removed
            }
            (Value::Map(entries), ..) if let Some(edit) = MapEdit::of(op, args) => {
                let found = entries.binary_search_by_key(&edit.key, |(key, _)| key);
                let cut = found.map_or_else(|at| at..at, |at| at..at + 1);
                edit.admit(entries.len() - cut.len(), context)?;
                let removed = found.ok().filter(|_| edit.value.is_none()).map(|at| entries[at].1);
                let added = edit.value.map(|value| (edit.key, value));
                // SAFETY: as the caller promises.
                *receiver =
                    Value::Map(unsafe { self.splice(entries, cut, added.as_slice(), usize::MAX, context) });
                removed
            }
            _ => return Ok(None),
        };
        Ok(Some(result.unwrap_or(Value::Null)))
    }

    #[inline]
    fn append<'a>(&mut self, text: &'a str, added: &str, context: &'a Context) -> Result<&'a str> {
        context.admit_text(text.len() + added.len())?;
        // Generated code fills a text's room unasked, so that room ends at the limit for texts.
        let longest = context.limits.text_size.0 as usize;
        // SAFETY: appending overwrites nothing, and one UTF-8 text after another is UTF-8.
        unsafe {
            let bytes =
                self.splice(text.as_bytes(), text.len()..text.len(), added.as_bytes(), longest, context);
            Ok(std::str::from_utf8_unchecked(bytes))
        }
    }

    /// `old` with `added` in place of `cut`. If it has to move, it gets room for up to `longest` items.
    ///
    /// # Safety
    /// `old` lasts for `'a` and holds `cut`. If `unshared`, it is in the arena and nothing else refers to it.
    #[inline(always)]
    unsafe fn splice<'a, T: Copy>(
        &mut self,
        old: *const [T],
        cut: Range<usize>,
        added: &[T],
        longest: usize,
        context: &'a Context,
    ) -> &'a [T] {
        let old_start = ptr::with_exposed_provenance_mut::<T>(old.expose_provenance());
        let (length, following) = (old.len() - cut.len() + added.len(), old.len() - cut.end);
        // SAFETY: items are overwritten only if they are unshared, and written past the end only into
        // room of the same allocation. A new allocation holds at least `length` items.
        unsafe {
            // To drop items at either end overwrites nothing.
            if added.is_empty() && (cut.start == 0 || cut.is_empty()) {
                return slice::from_raw_parts(old_start.add(cut.len()), length);
            }
            if added.is_empty() && following == 0 && !self.unshared {
                return slice::from_raw_parts(old_start, length);
            }
            let may_write = self.unshared || cut.start == old.len();
            let old_end = old_start.add(old.len()).cast();
            let has_room = may_write && length != old.len() && !old.is_empty() && self.recall(old_end);
            let room = if has_room { self.latest[0].size() / size_of::<T>() } else { 0 };
            let start = if may_write && length <= old.len() + room {
                if has_room {
                    self.latest[0].start = old_start.add(length).cast();
                }
                old_start
            } else {
                let spare = if length > old.len() { length.max(SMALLEST_ROOM / size_of::<T>()) } else { 0 };
                let start = self.allocate::<T>(length, spare.min(longest - length), context);
                start.copy_from_nonoverlapping(old_start, cut.start);
                start
            };
            if following > 0 && (start != old_start || length != old.len()) {
                start.add(length - following).copy_from(old_start.add(cut.end), following);
            }
            start.add(cut.start).copy_from_nonoverlapping(added.as_ptr(), added.len());
            slice::from_raw_parts(start, length)
        }
    }

    fn allocate<T>(&mut self, length: usize, spare: usize, context: &Context) -> *mut T {
        let layout = Layout::array::<T>(length + spare).expect("it is at most twice a value that exists");
        let start = context.arena.alloc_layout(layout).as_ptr().cast::<T>();
        start.expose_provenance();
        if spare > 0 {
            let (end, limit) = (start.wrapping_add(length), start.wrapping_add(length + spare));
            self.remember(Room { start: end.cast(), limit: limit.cast() });
        }
        self.unshared = true;
        start
    }

    /// Makes the room that starts at `start` the latest, if there is one.
    #[inline]
    fn recall(&mut self, start: *mut u8) -> bool {
        if let Some(position) = self.latest.iter().position(|room| room.start == start) {
            self.latest[..=position].rotate_right(1);
            return true;
        }
        let limit = self.earlier.as_mut().and_then(|earlier| earlier.remove(&start));
        limit.map(|limit| self.remember(Room { start, limit })).is_some()
    }

    fn remember(&mut self, room: Room) {
        self.latest.rotate_right(1);
        let oldest = std::mem::replace(&mut self.latest[0], room);
        if oldest.size() >= ROOM_WORTH_KEEPING {
            self.earlier.get_or_insert_default().insert(oldest.start, oldest.limit);
        }
    }
}
