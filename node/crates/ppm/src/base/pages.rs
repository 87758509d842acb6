//! A long list whose copies share all the pages that neither has changed.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) const PAGE: usize = 256;

#[derive(Clone)]
pub(crate) struct Pages<T>(Vec<Arc<[T; PAGE]>>);

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone + Default> Pages<T> {
    pub fn get(&self, index: u32) -> Option<&T> {
        let page = self.0.get(index as usize / PAGE)?;
        Some(&page[index as usize % PAGE])
    }

    /// Grows the list with default values as far as it must.
    pub fn get_mut(&mut self, index: u32) -> &mut T {
        let page = index as usize / PAGE;
        if page >= self.0.len() {
            self.0.resize(page + 1, Arc::new(std::array::from_fn(|_| T::default())));
        }
        &mut Arc::make_mut(&mut self.0[page])[index as usize % PAGE]
    }

    /// Each place with its value, to the end of the last page.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(self.0.iter().flat_map(|page| page.iter()))
    }

    pub fn pages(&self) -> impl Iterator<Item = &[T; PAGE]> {
        self.0.iter().map(|page| &**page)
    }

    pub fn bytes(&self) -> usize {
        self.0.len() * size_of::<[T; PAGE]>()
    }
}

impl<T: Serialize> Serialize for Pages<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|page| &page[..]))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Pages<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let pages = Vec::<Vec<T>>::deserialize(deserializer)?;
        let whole = |page: Vec<T>| page.try_into().map(Arc::new).map_err(|_| serde::de::Error::custom("a short page"));
        pages.into_iter().map(whole).collect::<Result<_, _>>().map(Self)
    }
}
