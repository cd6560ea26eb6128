//! The link from a probe to the simulator, when there is one.

use std::fmt::Arguments;
use std::sync::OnceLock;

/// One use of a macro. On Linux all of them lie in the link section `seedbed_probes`.
#[derive(Debug)]
pub struct Site {
    /// What the user called it.
    pub name: &'static str,
    /// Its file and line.
    pub place: &'static str,
}

/// What a run does for the probes.
pub trait Simulator: Sync {
    /// Whether this thread belongs to a run.
    fn in_run(&self) -> bool;
    /// The site was reached, and its condition was `held`.
    fn reached(&self, site: &'static Site, held: bool);
    /// The site's condition must hold, and did not.
    fn broken(&self, site: &'static Site, words: Arguments<'_>);
    /// Whether the site fires now.
    fn buggify(&self, site: &'static Site) -> bool;
    /// The current node reports a value.
    fn state(&self, site: &'static Site, value: Arguments<'_>);
    /// Gives a ticket for [`end_work`](Self::end_work).
    fn begin_work(&self, name: &'static str) -> u64;
    /// That work is done.
    fn end_work(&self, ticket: u64);
}

static SIMULATOR: OnceLock<&'static dyn Simulator> = OnceLock::new();

/// Called once for each copy of the program's statics.
pub fn install(simulator: &'static dyn Simulator) {
    SIMULATOR.get_or_init(|| simulator);
}

/// The simulator, if this thread belongs to a run.
#[inline]
pub fn simulator() -> Option<&'static dyn Simulator> {
    SIMULATOR
        .get()
        .copied()
        .filter(|simulator| simulator.in_run())
}
