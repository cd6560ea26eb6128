//! The state of one run.

use std::time::Instant;

use crate::disk::Storage;
use crate::net::Net;
use crate::schedule::ReadyQueues;
use crate::task::Tasks;
use crate::world::World;
use crate::{ChoicePlan, Limits, NodeId};

/// Everything that is simulated. Reach it through [`with`](crate::with).
pub struct Kernel {
    pub(crate) world: World,
    pub(crate) tasks: Tasks,
    pub(crate) ready: ReadyQueues,
    pub(crate) net: Net,
    pub(crate) storage: Storage,
    pub(crate) limits: Limits,
    pub(crate) instant_origin: Instant,
}

impl Kernel {
    pub(crate) fn new(plan: ChoicePlan) -> Self {
        let mut kernel = Self {
            world: World {
                plan,
                ..World::default()
            },
            tasks: Tasks::new(),
            ready: ReadyQueues::default(),
            net: Net::default(),
            storage: Storage::default(),
            limits: Limits::default(),
            instant_origin: Instant::now(),
        };
        kernel.add_node("test");
        kernel.start(NodeId::TEST);
        kernel
    }
}
