//! Tries edits until none is kept. Removal is the complement half of Zeller and Hildebrandt's
//! delta debugging.

use super::edit::{self, Edits, Part};
use super::trial::{Minimizer, causes, has_time};
use crate::executor::Result;

/// A step is necessary once the plan without it has held under so many schedules.
const SCHEDULES: u64 = 16;
const MOST_SCHEDULES: u64 = 256;
/// Edits that only tidy up get fewer.
const SCHEDULES_TO_TIDY: u64 = 2;
const ENDINGS_TRIED_LATER: u64 = 600;

/// What a round of removal may spend. Large cuts thus get more schedules before small ones get any.
#[derive(Clone, Copy)]
struct Effort {
    /// On all the stretches of one length.
    runs: u64,
    /// On one stretch.
    schedules: u64,
}

impl Effort {
    const ROUNDS: [Self; 5] = [
        Self::of(12, 1),
        Self::of(32, 4),
        Self::of(128, SCHEDULES),
        Self::of(512, SCHEDULES),
        Self::thorough(SCHEDULES),
    ];

    const fn of(runs: u64, schedules: u64) -> Self {
        Self { runs, schedules }
    }

    const fn thorough(schedules: u64) -> Self {
        Self::of(u64::MAX, schedules)
    }

    fn for_each_of(self, stretches: usize) -> u64 {
        (self.runs / stretches.max(1) as u64).min(self.schedules)
    }
}

impl Minimizer<'_> {
    pub(super) fn run(&mut self) -> Result {
        self.apply(edit::only_plain_moments, 1)?;
        self.apply(edit::only_landed_faults, 1)?;
        self.apply(edit::no_liveness, 1)?;
        self.cut_boldly()?;
        for (round, effort) in Effort::ROUNDS.into_iter().enumerate() {
            self.apply(edit::no_liveness, effort.schedules)?;
            self.remove_all(effort)?;
            self.apply(edit::no_branches, effort.schedules)?;
            self.apply(edit::ordinary_settings, effort.schedules)?;
            if round == 1 {
                self.only_the_ending(ENDINGS_TRIED_LATER)?;
            }
            // Slow runs may leave no time for the later rounds, which seldom remove much.
            if round == 1 && self.best.drawn.size().total() <= edit::FEW_TO_READ {
                self.tidy()?;
            }
        }
        loop {
            // A plainer plan may need fewer steps.
            let is_plainer = self.tidy()?;
            let thorough = Effort::thorough(SCHEDULES);
            let is_smaller = is_plainer && self.remove_all(thorough)?
                || self.remove_what_only_times_a_fault()?
                || self.remove_if_fragile()?;
            if !is_smaller {
                return Ok(());
            }
        }
    }

    /// Says whether it changed anything.
    fn tidy(&mut self) -> Result<bool> {
        let before = causes(&self.best.drawn);
        self.shrink_values()?;
        for edits in [
            edit::no_liveness,
            edit::one_plain_moment,
            edit::plainer_faults,
            edit::joined_holds,
            edit::fewer_clients,
            edit::shorter_pauses,
        ] {
            self.apply(edits, SCHEDULES_TO_TIDY)?;
        }
        Ok(causes(&self.best.drawn) != before)
    }

    /// A step may be needed only for the write or the message that a fault waits for. Otherwise
    /// faults go on waiting, which says more and suits more schedules.
    fn remove_what_only_times_a_fault(&mut self) -> Result<bool> {
        let mut other = self.aside(self.best.clone());
        other.apply(edit::by_the_clock, 1)?;
        if other.improvements == 0 || !other.remove_all(Effort::thorough(SCHEDULES_TO_TIDY))? {
            return Ok(false);
        }
        self.keep(other.best).map(|()| true)
    }

    /// A failure that few schedules show needs many tries before a step can be called necessary.
    fn remove_if_fragile(&mut self) -> Result<bool> {
        if self.best.drawn.size().total() == 0 {
            return Ok(false);
        }
        let failed = self.failures_among(SCHEDULES)?;
        let schedules = MOST_SCHEDULES / (1 + failed).pow(2);
        Ok(schedules > SCHEDULES && self.remove_all(Effort::thorough(schedules))?)
    }

    /// Goes once through `edits`, which are listed anew after each that is kept.
    fn apply(&mut self, edits: Edits, schedules: u64) -> Result {
        let mut next = 0;
        // Listing the edits of a large plan takes time too.
        while has_time(self.deadline) {
            let before = causes(&self.best.drawn);
            let plans = edits(&self.best)
                .into_iter()
                .filter(|plan| causes(plan) != before)
                .skip(next);
            let Some(kept) = self.keep_first(plans, schedules)? else {
                break;
            };
            next += kept + usize::from(causes(&self.best.drawn) == before);
        }
        Ok(())
    }

    /// Removes steps until no more go with this effort, and says whether any did.
    fn remove_all(&mut self, effort: Effort) -> Result<bool> {
        let (mut parts, mut unchanged, mut any) = (Part::ALL.into_iter().cycle(), 0, false);
        while let Some(part) = parts.next().filter(|_| unchanged < Part::ALL.len()) {
            let removed = self.remove(part, effort)?;
            unchanged = if removed { 0 } else { unchanged + 1 };
            any |= removed;
        }
        Ok(any)
    }

    /// Removes ever shorter stretches, last first, and says whether any went.
    fn remove(&mut self, part: Part, effort: Effort) -> Result<bool> {
        let before = part.count(&self.best.drawn);
        let mut stretch = before;
        while stretch > 0 {
            let mut end = part.count(&self.best.drawn);
            let schedules = effort.for_each_of(end.div_ceil(stretch));
            while end > 0 && schedules > 0 {
                let plan = self.best.drawn.clone();
                let ends = (1..=end).rev().step_by(stretch);
                let edits =
                    ends.map(|end| part.without_stretch(&plan, end.saturating_sub(stretch)..end));
                let Some(kept) = self.keep_first(edits, schedules)? else {
                    break;
                };
                end = end
                    .saturating_sub((kept + 1) * stretch)
                    .min(part.count(&self.best.drawn));
            }
            stretch = (stretch / 2).min(part.count(&self.best.drawn));
        }
        Ok(part.count(&self.best.drawn) < before)
    }
}
