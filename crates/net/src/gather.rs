//! Decides when a small write is worth putting off until the other ready tasks have run.
//!
//! Tokio runs a woken consumer at once, so a thousand quiet publishers would cost it a write each. Going
//! to the back of the queue gathers their messages, but only adds latency when there is one publisher. So
//! a connection keeps doing it while it pays, and otherwise tries again only now and then.
//!
//! The acknowledgements of a batch wait too while other connections are sending batches, so that all their
//! messages are delivered first.

use std::cell::Cell;

const SMALL_BYTES: usize = 4096;
const WRITES_BETWEEN_TRIES: u8 = 63;

thread_local! {
    /// The address of the `Gather` that last had a batch to acknowledge.
    static LAST_BATCH: Cell<usize> = const { Cell::new(0) };
}

#[derive(Default)]
pub(crate) struct Gather {
    /// The size of the write that was put off, or zero.
    put_off_bytes: u16,
    writes_until_try: u8,
}

impl Gather {
    /// Whether to put off a write of `bytes`, after a turn that took `input_bytes`. The answer to a lone
    /// request never waits.
    pub(crate) fn puts_off(&mut self, bytes: usize, input_bytes: usize) -> bool {
        if self.put_off_bytes > 0 {
            let paid = bytes > self.put_off_bytes.into();
            self.writes_until_try = if paid { 0 } else { WRITES_BETWEEN_TRIES };
            self.put_off_bytes = 0;
        } else if (1..SMALL_BYTES).contains(&bytes) && self.is_worth_it(input_bytes) {
            self.put_off_bytes = bytes as u16;
        }
        self.put_off_bytes > 0
    }

    fn is_worth_it(&mut self, input_bytes: usize) -> bool {
        match input_bytes {
            0 => self.writes_until_try.checked_sub(1).map(|left| self.writes_until_try = left).is_none(),
            1..SMALL_BYTES => false,
            _ => {
                let own = std::ptr::from_ref(self).addr();
                LAST_BATCH.replace(own) != own
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 640 small writes are put off, if waiting adds `gained` bytes to each.
    fn put_off(gained: usize) -> usize {
        let mut gather = Gather::default();
        (0..640).filter(|_| gather.puts_off(20, 0) && !gather.puts_off(20 + gained, 0)).count()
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
    fn acknowledgements_of_batches_wait_only_while_another_connection_sends_some() {
        let mut gathers = [Gather::default(), Gather::default()];
        let waited = [0, 0, 0, 1, 0, 0]
            .map(|index| gathers[index].puts_off(400, SMALL_BYTES) && !gathers[index].puts_off(400, 0));
        assert_eq!(waited[1..], [false, false, true, true, false]);
    }

    #[test]
    fn answers_and_large_writes_never_wait() {
        assert!(!Gather::default().puts_off(20, 20));
        assert!(!Gather::default().puts_off(SMALL_BYTES, 0));
    }
}
