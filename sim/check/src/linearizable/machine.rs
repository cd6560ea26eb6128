//! A model as a table of numbered states, filled in as the search asks for its steps.
//!
//! Knossos memoizes its models in the same way, but ahead of the search.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::timeline::{Class, Classes};
use crate::{Effect, Model};

pub(super) type StateId = u32;

/// Stands for every state at once, when a search starts in the middle of a history.
pub(super) const ANY_STATE: StateId = 0;
pub(super) const INITIAL_STATE: StateId = 1;

/// The states that a step can lead to, as a range of [`Machine::target`]s.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Targets {
    start: u32,
    end: u32,
}

impl Targets {
    const NOT_COMPUTED: Self = Self { start: 1, end: 0 };

    pub fn range(self) -> std::ops::Range<u32> {
        self.start..self.end
    }
}

/// The part that knows the model's types, so that the search is compiled only once.
trait States {
    /// Appends the successors to `out`, and gives the bytes of new and of all states touched.
    fn step(&mut self, state: StateId, class: Class, out: &mut Vec<StateId>) -> (usize, usize);
    fn describe(&self, state: StateId) -> String;
}

struct Interner<'a, M: Model> {
    model: &'a M,
    classes: Classes<'a, M>,
    states: Vec<Rc<M::State>>,
    ids: FxHashMap<Rc<M::State>, StateId>,
}

impl<M: Model> States for Interner<'_, M> {
    fn step(&mut self, state: StateId, class: Class, out: &mut Vec<StateId>) -> (usize, usize) {
        const OVERHEAD: usize = 96;
        let (op, ret) = self.classes[class as usize];
        if state == ANY_STATE && self.model.effect(op) != Effect::Overwrite {
            out.push(ANY_STATE);
            return (0, 0);
        }
        let from = Rc::clone(&self.states[state as usize]);
        let (mut added, mut touched) = (0, weigh(&from));
        for next in self.model.step(&from, op, ret) {
            let bytes = weigh(&next);
            touched += bytes;
            out.push(self.ids.get(&next).copied().unwrap_or_else(|| {
                let (id, next) = (self.states.len() as StateId, Rc::new(next));
                self.states.push(Rc::clone(&next));
                self.ids.insert(next, id);
                added += OVERHEAD + size_of::<M::State>() + 2 * bytes;
                id
            }));
        }
        (added, touched)
    }

    fn describe(&self, state: StateId) -> String {
        self.model.describe(&self.states[state as usize])
    }
}

/// Estimates a state's size from what it feeds a hasher, which spares models a size hook.
fn weigh(state: &impl Hash) -> usize {
    struct Scale(usize);

    impl Hasher for Scale {
        fn write(&mut self, bytes: &[u8]) {
            self.0 += bytes.len().max(8);
        }

        fn finish(&self) -> u64 {
            self.0 as u64
        }
    }

    let mut scale = Scale(0);
    state.hash(&mut scale);
    scale.0
}

pub(super) struct Machine<'a> {
    states: Box<dyn States + 'a>,
    classes: usize,
    /// Steps from the first few states, by `state * classes + class`. Registers never leave it.
    dense: Vec<Targets>,
    sparse: FxHashMap<(StateId, Class), Targets>,
    targets: Vec<StateId>,
    state_bytes: usize,
    /// Work done since the search last collected it.
    pub work: usize,
}

impl<'a> Machine<'a> {
    pub fn new<M: Model>(model: &'a M, classes: Classes<'a, M>) -> Self {
        let initial = Rc::new(model.initial());
        Self {
            classes: classes.len(),
            dense: vec![Targets::NOT_COMPUTED; (32 * classes.len()).min(1 << 16)],
            states: Box::new(Interner {
                model,
                classes,
                // An overwrite leads from any state to where it leads from the initial one.
                states: vec![Rc::clone(&initial), Rc::clone(&initial)],
                ids: FxHashMap::from_iter([(initial, INITIAL_STATE)]),
            }),
            sparse: FxHashMap::default(),
            targets: Vec::new(),
            state_bytes: 0,
            work: 0,
        }
    }

    #[inline]
    pub fn step(&mut self, state: StateId, class: Class) -> Targets {
        self.work += 1;
        let cell = state as usize * self.classes + class as usize;
        match self.dense.get(cell) {
            Some(&known) if known != Targets::NOT_COMPUTED => known,
            _ => self.look_up_or_compute(state, class, cell),
        }
    }

    fn look_up_or_compute(&mut self, state: StateId, class: Class, cell: usize) -> Targets {
        self.work += 4;
        if let Some(&known) = self.sparse.get(&(state, class)) {
            return known;
        }
        let start = self.targets.len() as u32;
        let (added, touched) = self.states.step(state, class, &mut self.targets);
        self.state_bytes += added;
        self.work += 32 + touched / 8;
        let end = self.targets.len() as u32;
        let targets = Targets { start, end };
        match self.dense.get_mut(cell) {
            Some(cell) => *cell = targets,
            None => drop(self.sparse.insert((state, class), targets)),
        }
        targets
    }

    #[inline]
    pub fn target(&self, at: u32) -> StateId {
        self.targets[at as usize]
    }

    /// Whether `class` can lead from one state to the other.
    #[inline]
    pub fn leads(&mut self, from: StateId, class: Class, to: StateId) -> bool {
        self.step(from, class)
            .range()
            .any(|at| self.target(at) == to)
    }

    /// Empties the table of steps once it is large: a long history keeps moving to new states.
    /// No `Targets` may be in use.
    pub fn trim(&mut self) {
        if self.sparse.len() > 200_000 {
            self.sparse.clear();
            self.targets.clear();
            self.dense.fill(Targets::NOT_COMPUTED);
        }
    }

    pub fn describe(&self, state: StateId) -> String {
        self.states.describe(state)
    }

    /// The memory held, with room for a table to double.
    pub fn bytes(&self) -> usize {
        self.state_bytes + 56 * self.sparse.capacity() + 4 * self.targets.capacity()
    }
}
