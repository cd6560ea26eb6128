//! The faults that one phase may draw, once their names have been looked up.

use std::time::Duration;

use seedbed_engine::plan::Target;

use super::draw::Family;
use crate::node::handle::Node;

pub(crate) struct Enabled {
    /// When the phase began.
    pub(super) since: Duration,
    pub(super) nodes: Vec<Node>,
    pub(super) families: Vec<Family>,
    pub(super) aims: Vec<Target>,
    pub(super) at_most_down: usize,
    pub(super) at_most_damaged: usize,
    /// How many faults there are for every hundred that a run would have by default.
    pub(super) percent: u64,
    pub(crate) heals_only_a_quorum: bool,
}

impl Enabled {
    /// How many faults to draw in place of `usual`.
    pub(super) fn count(&self, usual: u64) -> u64 {
        (usual * self.percent).div_ceil(100)
    }
}
