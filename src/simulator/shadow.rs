//! A state for each block of each memory. Neighbouring blocks mostly share theirs, so an access of any size changes
//! only a few states.

use std::ops::Range;

use super::memory::Memory;
use super::view::{BLOCK, View};

/// Of blocks that nothing has touched. It is never freed.
const INITIAL: u32 = 0;

pub struct Shadow<T> {
    /// By [`Memory::number`], and then by block: a place in `states`.
    places: Vec<Vec<u32>>,
    /// Each with the number of blocks that have it.
    states: Vec<(T, usize)>,
    free: Vec<u32>,
}

impl<T: Default> Default for Shadow<T> {
    fn default() -> Self {
        Self { places: Vec::new(), states: vec![(T::default(), usize::MAX / 2)], free: Vec::new() }
    }
}

impl<T: PartialEq> Shadow<T> {
    /// Gives `change` each stretch of the blocks of `view` that have one state, with a bit for every byte that `view`
    /// touches in each of them. It returns their new state.
    pub fn update(
        &mut self,
        memory: &Memory,
        view: &View,
        mut change: impl FnMut(&T, Range<usize>, u32) -> T,
    ) {
        let number = memory.number(view.space);
        self.places.resize_with(self.places.len().max(number + 1), Vec::new);
        let (Self { places, states, free }, mut latest) = (self, INITIAL);
        let (places, count) = (&mut places[number], memory.bytes(view.space).len().div_ceil(BLOCK as usize));
        places.resize(count.max(places.len()), INITIAL);
        view.blocks(&memory.bounds(view.space), |mut blocks, mask| {
            while let Some(&old) = places[blocks.clone()].first() {
                let length = equal_length(&places[blocks.clone()]);
                let stretch = blocks.start..blocks.start + length;
                let state = change(&states[old as usize].0, stretch.clone(), mask);
                if state != states[latest as usize].0 {
                    latest = free.pop().unwrap_or(states.len() as u32);
                    match states.get_mut(latest as usize) {
                        Some(place) => place.0 = state,
                        None => states.push((state, 0)),
                    }
                }
                states[latest as usize].1 += length;
                states[old as usize].1 -= length;
                free.extend((states[old as usize].1 == 0).then_some(old));
                places[stretch].fill(latest);
                blocks.start += length;
            }
        });
    }
}

/// How many of the first are equal.
fn equal_length(places: &[u32]) -> usize {
    let is_same = |chunk: &&[u32; 16]| chunk.iter().fold(0, |bits, place| bits | (place ^ places[0])) == 0;
    let whole = 16 * places.as_chunks().0.iter().take_while(is_same).count();
    whole + places[whole..].iter().take_while(|place| **place == places[0]).count()
}
