//! Lends a thread's large buffers to whichever connection is running, so that idle ones hold none.

use std::cell::RefCell;
use std::mem;

use crossmq_core::session::OUTPUT_BATCH_BYTES;

/// Room for a batch and the message that fills it.
const LENT_BYTES: usize = 2 * OUTPUT_BATCH_BYTES;
/// A connection that is left with more than this keeps the buffer, rather than copy it every turn.
const COPIED_BYTES: usize = 32 * 1024;
/// A buffer that has grown beyond this goes back to the allocator.
const KEPT_BYTES: usize = 2 * LENT_BYTES;
/// One for input and one for output.
const KEPT_BUFFERS: usize = 2;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Makes `buffer` a roomy one with the same contents.
pub(crate) fn borrow(buffer: &mut Vec<u8>) {
    if buffer.capacity() < LENT_BYTES {
        let mut lent = SPARE.with_borrow_mut(Vec::pop).unwrap_or_else(|| Vec::with_capacity(LENT_BYTES));
        lent.extend_from_slice(buffer);
        *buffer = lent;
    }
}

/// Leaves `buffer` with the same contents, in memory that is in proportion to them.
pub(crate) fn give_back(buffer: &mut Vec<u8>) {
    if buffer.len() <= COPIED_BYTES {
        let mut lent = mem::replace(buffer, buffer.clone());
        lent.clear();
        SPARE.with_borrow_mut(|spare| {
            if spare.len() < KEPT_BUFFERS && (LENT_BYTES..=KEPT_BYTES).contains(&lent.capacity()) {
                spare.push(lent);
            }
        });
    } else if buffer.capacity() > KEPT_BYTES.max(4 * buffer.len()) {
        buffer.shrink_to(LENT_BYTES);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_buffer_keeps_no_memory() {
        let mut buffer = Vec::new();
        borrow(&mut buffer);
        give_back(&mut buffer);
        assert_eq!(buffer.capacity(), 0);
    }

    #[test]
    fn next_connection_gets_the_same_memory_and_only_its_own_bytes() {
        let (mut first, mut second) = (b"first".to_vec(), b"second".to_vec());
        borrow(&mut first);
        let memory = first.as_ptr();
        give_back(&mut first);
        borrow(&mut second);
        assert_eq!((second.as_ptr(), &second[..]), (memory, &b"second"[..]));
        assert_eq!((first.capacity(), &first[..]), (5, &b"first"[..]));
    }

    #[test]
    fn rest_of_a_large_frame_does_not_pin_its_buffer() {
        let mut buffer = Vec::with_capacity(16 << 20);
        buffer.resize(COPIED_BYTES + 1, 7);
        give_back(&mut buffer);
        assert_eq!((buffer.len(), buffer.capacity()), (COPIED_BYTES + 1, LENT_BYTES));
    }
}
