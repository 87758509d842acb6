//! An immutable value that all may read, and that only the holder of its one [`Publisher`] can replace.

use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};

pub(crate) struct Publisher<T>(Arc<ArcSwap<T>>);

pub(crate) struct Published<T>(Arc<ArcSwap<T>>);

impl<T> Publisher<T> {
    pub fn new(first: T) -> Self {
        Self(ArcSwap::from_pointee(first).into())
    }

    pub fn reader(&self) -> Published<T> {
        Published(self.0.clone())
    }

    pub fn publish(&self, value: impl Into<Arc<T>>) {
        self.0.store(value.into());
    }
}

impl<T: Default> Default for Publisher<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Published<T> {
    /// For a short look.
    pub fn load(&self) -> Guard<Arc<T>> {
        self.0.load()
    }

    /// To be kept.
    pub fn load_full(&self) -> Arc<T> {
        self.0.load_full()
    }
}
