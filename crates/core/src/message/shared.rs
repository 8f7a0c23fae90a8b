//! A reference-counted head and bytes in one allocation, behind one thin pointer.
//!
//! This is the workspace's only unsafe code. Unlike `Arc<[u8]>` it is filled from several slices without
//! a second copy, takes many references with one atomic operation, and is freed by a sole owner with none.
#![allow(unsafe_code)]

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering, fence};

use super::Message;

struct Inner<H> {
    references: AtomicUsize,
    len: usize,
    head: H,
    // `len` bytes follow.
}

pub(super) struct Shared<H: Copy>(NonNull<Inner<H>>);

// SAFETY: the head and the bytes never change, and the count is atomic.
unsafe impl<H: Copy + Send + Sync> Send for Shared<H> {}
// SAFETY: as above.
unsafe impl<H: Copy + Send + Sync> Sync for Shared<H> {}

impl<H: Copy> Shared<H> {
    #[inline]
    fn layout(len: usize) -> Layout {
        Layout::from_size_align(size_of::<Inner<H>>().saturating_add(len), align_of::<Inner<H>>())
            .expect("the parts are in memory, so their sum fits")
    }

    #[inline]
    pub(super) fn new<const N: usize>(head: H, parts: [&[u8]; N]) -> Self {
        let len = parts.iter().fold(0, |len: usize, part| len.saturating_add(part.len()));
        let layout = Self::layout(len);
        // SAFETY: the layout is not empty and has room for `Inner` and `len` bytes, all written here.
        unsafe {
            let Some(inner) = NonNull::new(alloc(layout).cast::<Inner<H>>()) else {
                handle_alloc_error(layout)
            };
            inner.write(Inner { references: AtomicUsize::new(1), len, head });
            let mut at = inner.add(1).cast::<u8>().as_ptr();
            for part in parts.into_iter().filter(|part| !part.is_empty()) {
                at.copy_from_nonoverlapping(part.as_ptr(), part.len());
                at = at.add(part.len());
            }
            Self(inner)
        }
    }

    #[inline]
    fn inner(&self) -> &Inner<H> {
        // SAFETY: this reference keeps the allocation alive.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(super) fn head(&self) -> &H {
        &self.inner().head
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: `new` wrote `len` bytes behind `Inner`.
        unsafe { std::slice::from_raw_parts(self.0.add(1).cast().as_ptr(), self.inner().len) }
    }

    #[inline]
    fn retain(&self, count: usize) {
        if self.inner().references.fetch_add(count, Ordering::Relaxed) > usize::MAX / 2 {
            std::process::abort();
        }
    }
}

impl<H: Copy> Clone for Shared<H> {
    #[inline]
    fn clone(&self) -> Self {
        self.retain(1);
        Self(self.0)
    }
}

impl<H: Copy> Drop for Shared<H> {
    #[inline]
    fn drop(&mut self) {
        let Inner { references, len, .. } = self.inner();
        let len = *len;
        // Nobody can add a reference without holding one, so a count of one is final.
        if references.load(Ordering::Acquire) == 1 || references.fetch_sub(1, Ordering::Release) == 1 {
            fence(Ordering::Acquire);
            // SAFETY: this was the last reference, and the layout is the one that `new` used.
            unsafe { dealloc(self.0.as_ptr().cast(), Self::layout(len)) }
        }
    }
}

/// References to a message that have been counted but not yet handed out.
pub(crate) struct Copies {
    last: Option<Message>,
    spare: u32,
}

impl Copies {
    /// `count` clones for the price of one; one if `count` is zero.
    #[inline]
    pub(crate) fn new(message: Message, count: u32) -> Self {
        let spare = count.saturating_sub(1);
        if spare > 0 {
            message.0.retain(spare as usize);
        }
        Self { last: Some(message), spare }
    }

    #[inline]
    pub(crate) fn peek(&self) -> Option<&Message> {
        self.last.as_ref()
    }
}

impl Iterator for Copies {
    type Item = Message;

    #[inline]
    fn next(&mut self) -> Option<Message> {
        if self.spare == 0 {
            return self.last.take();
        }
        self.spare -= 1;
        self.last.as_ref().map(|last| Message(Shared(last.0.0)))
    }
}

impl Drop for Copies {
    #[inline]
    fn drop(&mut self) {
        while self.spare > 0 {
            self.next();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message() -> Message {
        Message::new(&crate::Draft { body: b"x", ..Default::default() }, Default::default())
    }

    fn references(message: &Message) -> usize {
        message.0.inner().references.load(Ordering::Relaxed)
    }

    #[test]
    fn parts_are_joined_behind_the_head() {
        let shared = Shared::new(7u8, [b"ab", b"", b"cde"]);
        assert_eq!((*shared.head(), shared.bytes()), (7, &b"abcde"[..]));
    }

    #[test]
    fn shares_that_were_not_taken_are_given_back() {
        let shared = message();
        let mut shares = Copies::new(shared.clone(), 5);
        let taken = shares.next();
        assert_eq!(references(&shared), 6);
        drop(shares);
        assert_eq!(references(&shared), 2);
        drop(taken);
        assert_eq!(references(&shared), 1);
    }

    #[test]
    fn threads_release_exactly_what_they_took() {
        let shared = message();
        std::thread::scope(|scope| {
            for share in Copies::new(shared.clone(), 4) {
                scope.spawn(move || (0..10_000).for_each(|_| assert_eq!(share.clone().body(), b"x")));
            }
        });
        assert_eq!(references(&shared), 1);
    }
}
