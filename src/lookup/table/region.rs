//! A growing list that moves to huge pages once it is large.
//!
//! A read at random from a large table waits as long for its page's address as for its data.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Up to this size, ordinary pages do. Beyond it, room costs nothing until it is used.
const SMALL: usize = 1 << 20;
/// The most room that is added beyond a doubling. Address space can be limited too.
const MOST_SPARE: usize = 64 << 20;

#[derive(Debug, Default)]
pub struct Region<T> {
    memory: Option<MmapMut>,
    len: usize,
    item: PhantomData<T>,
}

impl<T: Pod> Region<T> {
    pub fn zeroed(len: usize) -> Self {
        Self { memory: (len > 0).then(|| map(len * size_of::<T>())), len, item: PhantomData }
    }

    pub fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        self.extend(&[item]);
    }

    #[inline(always)]
    pub fn extend(&mut self, items: &[T]) {
        let (start, end) = (self.bytes(), self.bytes() + size_of_val(items));
        let memory = match &mut self.memory {
            Some(memory) if end <= memory.len() => memory,
            _ => self.grow(end),
        };
        memory[start..end].copy_from_slice(bytemuck::cast_slice(items));
        self.len += items.len();
    }

    #[cold]
    fn grow(&mut self, needed: usize) -> &mut MmapMut {
        let mut memory = map(if needed <= SMALL { SMALL } else { 2 * needed + (6 * needed).min(MOST_SPARE) });
        memory[..self.bytes()].copy_from_slice(bytemuck::cast_slice(self));
        self.memory.insert(memory)
    }
}

fn map(bytes: usize) -> MmapMut {
    let memory = MmapMut::map_anon(bytes).expect("memory for a lookup's table");
    #[cfg(target_os = "linux")]
    if bytes > SMALL {
        let _ = memory.advise(memmap2::Advice::HugePage);
    }
    memory
}

impl<T: Pod> Deref for Region<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        match &self.memory {
            Some(memory) => bytemuck::cast_slice(&memory[..self.len * size_of::<T>()]),
            None => &[],
        }
    }
}

impl<T: Pod> DerefMut for Region<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.memory {
            Some(memory) => bytemuck::cast_slice_mut(&mut memory[..self.len * size_of::<T>()]),
            None => &mut [],
        }
    }
}

impl<T: Pod> Serialize for Region<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytemuck::cast_slice(self))
    }
}

impl<'de, T: Pod> Deserialize<'de> for Region<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(deserializer)?;
        let mut region = Self::zeroed(bytes.len() / size_of::<T>());
        let length = region.bytes();
        bytemuck::cast_slice_mut(&mut region).copy_from_slice(&bytes[..length]);
        Ok(region)
    }
}
