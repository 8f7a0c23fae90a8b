//! A set of sequence numbers that takes no space while they arrive in order.

use std::collections::VecDeque;
use std::ops::Range;

#[derive(Clone, Default)]
pub(crate) struct Seen {
    /// Every number below this is in the set.
    base: u64,
    /// One bit for each number from `base` on.
    ahead: VecDeque<u64>,
    len: u64,
}

impl Seen {
    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    /// Returns how many of the numbers were new.
    pub(crate) fn insert(&mut self, numbers: Range<u64>) -> u64 {
        let before = self.len;
        let start = numbers.start.max(self.base);
        if start == self.base && self.ahead.is_empty() {
            self.base = self.base.max(numbers.end);
            self.len = self.base;
            return self.len - before;
        }
        for offset in (start..numbers.end).map(|number| number - self.base) {
            let (word, bit) = ((offset / 64) as usize, 1 << (offset % 64));
            if word >= self.ahead.len() {
                self.ahead.resize(word + 1, 0);
            }
            self.len += u64::from(self.ahead[word] & bit == 0);
            self.ahead[word] |= bit;
        }
        while self.ahead.pop_front_if(|word| *word == u64::MAX).is_some() {
            self.base += 64;
        }
        self.len - before
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_a_plain_set() {
        let (mut seen, mut plain) = (Seen::default(), BTreeSet::new());
        for step in 0..3000_u64 {
            let start = step / 2 + step * step * 7919 % 97;
            let numbers = start..start + step % 11;
            let new = numbers.clone().filter(|number| plain.insert(*number)).count();
            assert_eq!(seen.insert(numbers), new as u64);
        }
        assert_eq!(seen.insert(0..2000), 2000 - plain.len() as u64);
        assert!(seen.ahead.len() <= 1);
    }
}
