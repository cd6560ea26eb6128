//! Choices that an exhaustive search answers in place of the seed.
//!
//! A run takes answer 0 wherever its script says nothing, and reports the choices that it met after
//! the script's last departure. Each other answer to one of those is a further case.

use crate::Kernel;
use crate::world::World;

/// What an answer other than 0 uses up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    /// Nothing.
    Free,
    /// One of the script's faults.
    Fault,
    /// One of its preemptions.
    Preemption,
}

/// One case of an exhaustive search.
#[derive(Clone, Debug, Default)]
pub struct Script {
    /// The answers that are not 0, each after the number of its choice, in order.
    pub departures: Vec<(u64, u64)>,
    /// How many faults may be placed.
    pub faults: u32,
    /// How many preemptions there may be. With `None`, the seed orders the tasks.
    pub preemptions: Option<u32>,
}

pub(crate) struct Scripting {
    /// What is left of it, with the departures last first.
    rest: Script,
    asked: u64,
    /// How many answers each choice since the last departure had.
    open: Vec<u64>,
}

impl Scripting {
    pub(crate) fn new(mut rest: Script) -> Self {
        rest.departures.reverse();
        Self {
            rest,
            asked: 0,
            open: Vec::new(),
        }
    }
}

impl World {
    pub(crate) fn scripted(&mut self, n: u64, cost: Cost) -> Option<u64> {
        let Scripting { rest, asked, open } = self.script.as_mut()?;
        let mut unlimited = u32::MAX;
        let budget = match cost {
            Cost::Free => &mut unlimited,
            Cost::Fault => &mut rest.faults,
            Cost::Preemption => rest.preemptions.as_mut()?,
        };
        if n <= 1 || *budget == 0 {
            return Some(0);
        }
        *asked += 1;
        let Some((_, answer)) = rest.departures.pop_if(|(at, _)| *at == *asked - 1) else {
            open.push(n);
            return Some(0);
        };
        *budget -= 1;
        open.clear();
        Some(answer.min(n - 1))
    }

    pub(crate) fn scripts_order(&self) -> bool {
        self.script
            .as_ref()
            .is_some_and(|script| script.rest.preemptions.is_some())
    }
}

impl Kernel {
    /// The script's answer among `0..n`, if this run has one.
    pub fn scripted(&mut self, n: u64, cost: Cost) -> Option<u64> {
        self.world.scripted(n, cost)
    }

    /// How many answers each choice after the script's last departure had. `None` if the run has
    /// no script, or has not come to its last departure.
    pub fn open_choices(&self) -> Option<Vec<u64>> {
        let script = self.world.script.as_ref()?;
        script
            .rest
            .departures
            .is_empty()
            .then(|| script.open.clone())
    }
}
