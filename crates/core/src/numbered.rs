//! Items under rising numbers: as quick to add to and walk as a vector, and cheap to remove from anywhere.

use std::collections::VecDeque;

pub(crate) struct Numbered<T> {
    /// Sorted. A removed item leaves a hole until it reaches the front or holes are the majority.
    slots: VecDeque<(u64, Option<T>)>,
    len: usize,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { slots: VecDeque::new(), len: 0 }
    }
}

impl<T> Numbered<T> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// `number` must be above all earlier ones.
    #[inline]
    pub(crate) fn push(&mut self, number: u64, item: T) -> &mut T {
        if self.slots.capacity() == 0 {
            self.slots.reserve_exact(1);
        }
        self.len += 1;
        self.slots.push_back_mut((number, None)).1.insert(item)
    }

    #[inline]
    fn index_of(&self, number: u64) -> Option<usize> {
        let guess = number.checked_sub(self.slots.front()?.0)? as usize;
        if self.slots.get(guess).is_some_and(|slot| slot.0 == number) {
            return Some(guess);
        }
        self.slots.binary_search_by_key(&number, |slot| slot.0).ok()
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, number: u64) -> Option<&mut T> {
        let index = self.index_of(number)?;
        self.slots[index].1.as_mut()
    }

    #[inline]
    pub(crate) fn remove(&mut self, number: u64) -> Option<T> {
        let index = self.index_of(number)?;
        let item = self.slots[index].1.take()?;
        self.len -= 1;
        while self.slots.pop_front_if(|slot| slot.1.is_none()).is_some() {}
        if self.slots.len() > 2 * self.len + 8 {
            self.slots.retain(|slot| slot.1.is_some());
        }
        Some(item)
    }

    /// The first item whose number is `number` or more.
    #[inline]
    pub(crate) fn first_from(&self, number: u64) -> Option<(u64, &T)> {
        let start = match self.slots.front() {
            Some(front) if front.0 >= number => 0,
            _ => self.slots.partition_point(|slot| slot.0 < number),
        };
        self.slots.range(start..).find_map(|(number, item)| Some((*number, item.as_ref()?)))
    }

    #[inline]
    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().filter_map(|slot| slot.1.as_ref())
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.slots.iter_mut().filter_map(|slot| slot.1.as_mut())
    }
}
