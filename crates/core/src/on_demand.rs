//! State that most of its owners never need, or not for long. Until then it takes one word.

#[derive(Default)]
pub struct OnDemand<T>(Option<Box<T>>);

impl<T: Default> OnDemand<T> {
    /// Makes it if it is not there.
    #[inline(always)]
    pub fn get(&mut self) -> &mut T {
        self.0.get_or_insert_with(make)
    }

    #[inline(always)]
    pub fn peek(&self) -> Option<&T> {
        self.0.as_deref()
    }

    #[inline(always)]
    pub fn peek_mut(&mut self) -> Option<&mut T> {
        self.0.as_deref_mut()
    }

    #[inline]
    pub fn into_inner(self) -> T {
        self.0.map(|value| *value).unwrap_or_default()
    }

    #[inline]
    pub fn release_if(&mut self, is_idle: impl FnOnce(&T) -> bool) {
        self.0.take_if(|value| is_idle(value));
    }
}

#[cold]
#[inline(never)]
fn make<T: Default>() -> Box<T> {
    Box::default()
}
