//! A queue that any member can leave at a constant cost.

/// Unlike a `VecDeque` it is always one slice, which makes a pick much cheaper.
pub(super) struct Queue<T> {
    items: Vec<T>,
    /// How many of `items` have left. It is less than their count, unless both are 0.
    gone: usize,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            gone: 0,
        }
    }
}

impl<T: Copy> Queue<T> {
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.items.len() - self.gone
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    #[inline(always)]
    pub(super) fn members(&self) -> &[T] {
        &self.items[self.gone..]
    }

    #[inline(always)]
    pub(super) fn push(&mut self, item: T) {
        if self.items.len() == self.items.capacity() {
            self.make_room();
        }
        self.items.push(item);
    }

    #[cold]
    fn make_room(&mut self) {
        self.items.drain(..std::mem::take(&mut self.gone));
        self.items.reserve(2 * self.items.len() + 1);
    }

    /// Takes the member at `place`, and puts the first one there.
    #[inline(always)]
    pub(super) fn take(&mut self, place: usize) -> T {
        let first = self.items[self.gone];
        let taken = std::mem::replace(&mut self.items[self.gone + place], first);
        self.gone += 1;
        if self.gone == self.items.len() {
            self.clear();
        }
        taken
    }

    /// Takes `item` out, and keeps the order of the others.
    pub(super) fn remove(&mut self, item: T)
    where
        T: PartialEq,
    {
        self.items.drain(..std::mem::take(&mut self.gone));
        self.items.retain(|member| *member != item);
    }

    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.items.clear();
        self.gone = 0;
    }
}
