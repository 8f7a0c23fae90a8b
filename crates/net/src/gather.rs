//! Decides when a small write is worth putting off until the other ready tasks have run.
//!
//! Tokio runs a woken consumer at once, so a thousand quiet publishers would cost it a write each. Going
//! to the back of the queue gathers their messages, but only adds latency when there is one publisher. So
//! a connection keeps doing it while it pays, and otherwise tries again only now and then.

const SMALL_BYTES: usize = 4096;
const WRITES_BETWEEN_TRIES: u8 = 63;

#[derive(Default)]
pub(crate) struct Gather {
    /// The size of the write that was put off, or zero.
    put_off_bytes: u16,
    writes_until_try: u8,
}

impl Gather {
    /// Whether to put off a write of `bytes`. An answer to the peer's own input never waits.
    pub(crate) fn puts_off(&mut self, bytes: usize, is_answer: bool) -> bool {
        if self.put_off_bytes > 0 {
            let paid = bytes > self.put_off_bytes.into();
            self.writes_until_try = if paid { 0 } else { WRITES_BETWEEN_TRIES };
            self.put_off_bytes = 0;
        } else if !is_answer && (1..SMALL_BYTES).contains(&bytes) {
            match self.writes_until_try.checked_sub(1) {
                Some(writes) => self.writes_until_try = writes,
                None => self.put_off_bytes = bytes as u16,
            }
        }
        self.put_off_bytes > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 640 small writes are put off, if waiting adds `gained` bytes to each.
    fn put_off(gained: usize) -> usize {
        let mut gather = Gather::default();
        (0..640).filter(|_| gather.puts_off(20, false) && !gather.puts_off(20 + gained, false)).count()
    }

    #[test]
    fn writes_wait_once_while_that_gathers_more() {
        assert_eq!(put_off(20), 640);
    }

    #[test]
    fn writes_rarely_wait_when_that_gathers_nothing() {
        assert_eq!(put_off(0), 10);
    }

    #[test]
    fn answers_and_large_writes_never_wait() {
        assert!(!Gather::default().puts_off(20, true));
        assert!(!Gather::default().puts_off(SMALL_BYTES, false));
    }
}
