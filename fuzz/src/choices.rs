//! The fuzzer's input as a row of decisions. Once it is used up, every decision is the first option.

/// On both sides of the limits of a short string, a frame and an MQTT field.
const LONG_LENGTHS: [usize; 8] = [127, 200, 255, 256, 3000, 5000, 65_535, 66_000];

pub struct Choices<'a>(&'a [u8]);

impl<'a> Choices<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self(input)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().map_or(0, |&byte| byte)
    }

    /// Up to 65,535.
    pub fn number(&mut self) -> usize {
        u16::from_be_bytes([self.byte(), self.byte()]).into()
    }

    pub fn below(&mut self, end: usize) -> usize {
        if end <= 256 { usize::from(self.byte()) % end } else { self.number() % end }
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// Up to 255 bytes of the input itself.
    pub fn bytes(&mut self) -> &'a [u8] {
        let len = usize::from(self.byte()).min(self.0.len());
        self.0.split_off(..len).unwrap_or_default()
    }

    pub fn rest(self) -> &'a [u8] {
        self.0
    }

    /// Mostly one of `words`, so that clients meet on the same names. Now and then it goes on with any
    /// bytes, or is very long.
    pub fn word(&mut self, words: &[&str]) -> Vec<u8> {
        let choice = self.byte();
        let word = words[usize::from(choice) % words.len()].as_bytes();
        match choice {
            ..232 => word.to_vec(),
            232..252 => {
                let len = self.below(12).min(self.0.len());
                [word, self.0.split_off(..len).unwrap_or_default()].concat()
            }
            252.. => {
                let mut long = vec![self.byte(); self.pick(&LONG_LENGTHS)];
                long[..word.len()].copy_from_slice(word);
                long
            }
        }
    }

    /// Changes, adds or takes away a few bytes.
    pub fn mangle(&mut self, bytes: &mut Vec<u8>) {
        let at = self.below(bytes.len() + 1);
        match (self.below(4), bytes.get_mut(at)) {
            (0 | 1, Some(byte)) => *byte = self.byte(),
            (2, Some(_)) => drop(bytes.drain(at..bytes.len().min(at + 1 + self.below(16)))),
            _ => drop(bytes.splice(at..at, self.bytes().iter().copied())),
        }
    }
}
