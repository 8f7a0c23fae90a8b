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
const FIRST_STEP_BYTES: usize = 2560 * 1024;
const GROWTH: usize = 8;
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
    } else {
        trim(buffer);
    }
}

/// Lets go of the room that a large frame has left behind.
pub(crate) fn trim(buffer: &mut Vec<u8>) {
    if buffer.capacity() > KEPT_BYTES.max(2 * GROWTH * buffer.len()) {
        let mut smaller = Vec::with_capacity(LENT_BYTES.max(buffer.len()));
        smaller.extend_from_slice(buffer);
        *buffer = smaller;
    }
}

/// Makes room for `more` bytes of a large frame, in few steps, since each copies it. The steps lie a little
/// above powers of two, as do many bodies with their headers.
pub(crate) fn grow(buffer: &mut Vec<u8>, more: usize) {
    let needed = buffer.len() + more;
    if needed > buffer.capacity() {
        let mut steps = std::iter::successors(Some(FIRST_STEP_BYTES), |step| step.checked_mul(GROWTH));
        buffer.reserve_exact(steps.find(|step| *step >= needed).unwrap_or(needed) - buffer.len());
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
    fn large_frame_is_copied_twice_while_it_arrives() {
        let (mut buffer, mut capacities) = (Vec::new(), Vec::new());
        while buffer.len() <= 16 << 20 {
            borrow(&mut buffer);
            grow(&mut buffer, 200_000);
            buffer.resize(buffer.len() + 200_000, 7);
            give_back(&mut buffer);
            capacities.push(buffer.capacity());
        }
        capacities.dedup();
        assert_eq!(capacities, [LENT_BYTES, FIRST_STEP_BYTES, 20 << 20]);
    }

    #[test]
    fn rest_of_a_large_frame_does_not_pin_its_buffer() {
        let mut buffer = Vec::with_capacity(16 << 20);
        buffer.resize(COPIED_BYTES + 1, 7);
        give_back(&mut buffer);
        assert_eq!((buffer.len(), buffer.capacity()), (COPIED_BYTES + 1, LENT_BYTES));
    }
}
