//! Short keys and their numbers, in a table where a probe reads one line of memory.
//!
//! A large table is bound by waits for memory. A general hash map has two of them for a probe, and
//! does not say where it will look, so they cannot be overlapped with those of the next keys.

use std::hint::black_box;

use memmap2::MmapMut;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::lookup::key::Word;

/// A key in four parts, then its number plus one. An empty slot is all zeros.
type Slot = [u32; 5];

#[derive(Debug)]
pub struct Words {
    /// Mapped by itself, so that it can ask for huge pages.
    memory: Option<MmapMut>,
    len: usize,
    /// Random, so that no input can make the keys collide.
    seeds: [u64; 2],
}

impl Default for Words {
    fn default() -> Self {
        Self { memory: None, len: 0, seeds: [fastrand::u64(..), fastrand::u64(..)] }
    }
}

#[inline(always)]
fn word_of(slot: &Slot) -> Word {
    let half = |at: usize| u64::from(slot[at]) | u64::from(slot[at + 1]) << 32;
    Word(half(0), half(2))
}

#[inline(always)]
fn multiply(a: u64, b: u64) -> (u64, u64) {
    let product = u128::from(a) * u128::from(b);
    ((product >> 64) as u64, product as u64)
}

impl Words {
    pub fn bytes(&self) -> usize {
        size_of_val(self.slots())
    }

    #[inline(always)]
    fn slots(&self) -> &[Slot] {
        self.memory.as_deref().map_or(&[], bytemuck::cast_slice)
    }

    /// Where the search for a key starts. Keys keep their order when the table grows.
    #[inline(always)]
    fn home(&self, Word(low, high): Word, slots: usize) -> usize {
        let (upper, lower) = multiply(low ^ self.seeds[0], high ^ self.seeds[1]);
        multiply((upper ^ lower).wrapping_mul(0x9e37_79b9_7f4a_7c15), slots as u64).0 as usize
    }

    /// The slot that holds a key, or else the empty one where it belongs.
    #[inline(always)]
    fn search(&self, word: Word) -> Option<(usize, &Slot)> {
        let slots = self.slots();
        let mut at = self.home(word, slots.len());
        loop {
            let slot = slots.get(at)?;
            if word_of(slot) == word || slot[4] == 0 {
                return Some((at, slot));
            }
            at = if at + 1 == slots.len() { 0 } else { at + 1 };
        }
    }

    #[inline(always)]
    pub fn get(&self, word: Word) -> Option<u32> {
        self.search(word)?.1[4].checked_sub(1)
    }

    /// Reads the slots of these keys, only to have them at hand.
    pub fn warm(&self, words: impl Iterator<Item = Word>) {
        let slots = self.slots();
        let near = |word| slots.get(self.home(word, slots.len())..).and_then(<[Slot]>::first_chunk::<2>);
        black_box(words.filter_map(near).fold(0, |sum, [home, next]| sum ^ home[0] ^ next[4]));
    }

    /// Adds a key that it does not hold.
    #[inline]
    pub fn insert(&mut self, word: Word, number: u32) {
        // A small table stays emptier: there, a second look costs more than the room.
        let room = if self.len < 1 << 11 { 4 } else { 2 };
        if room * (self.len + 1) > self.slots().len() {
            self.grow();
        }
        let (at, _) = self.search(word).expect("the table has slots");
        let slots: &mut [Slot] = self.memory.as_deref_mut().map_or(&mut [], bytemuck::cast_slice_mut);
        let Word(low, high) = word;
        slots[at] = [low as u32, (low >> 32) as u32, high as u32, (high >> 32) as u32, number + 1];
        self.len += 1;
    }

    #[cold]
    fn grow(&mut self) {
        let memory = map((2 * self.bytes()).max(256 * size_of::<Slot>()));
        let old = std::mem::replace(self, Self { memory: Some(memory), len: 0, seeds: self.seeds });
        old.entries().for_each(|(word, number)| self.insert(word, number));
    }

    fn entries(&self) -> impl Iterator<Item = (Word, u32)> {
        self.slots().iter().filter_map(|slot| Some((word_of(slot), slot[4].checked_sub(1)?)))
    }
}

impl Serialize for Words {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.seeds, self.len, bytemuck::cast_slice::<Slot, [u8; 20]>(self.slots())).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (seeds, len, slots): (_, _, Vec<[u8; 20]>) = Deserialize::deserialize(deserializer)?;
        let mut memory = (!slots.is_empty()).then(|| map(size_of_val(&*slots)));
        memory.iter_mut().for_each(|memory| memory.copy_from_slice(slots.as_flattened()));
        Ok(Self { memory, len, seeds })
    }
}

fn map(bytes: usize) -> MmapMut {
    let memory = MmapMut::map_anon(bytes).expect("memory for a lookup's keys");
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    memory
}
