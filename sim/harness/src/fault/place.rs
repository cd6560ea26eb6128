//! Offers an exhaustive search every place for a fault.
//!
//! The places are the beginning of the phase, its end, and the instant after each moment of each
//! node. The phase goes on for its whole duration after any fault, so a recovery has its own.

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::future::{Either, select};
use seedbed_kernel::{Cost, NodeId, with};

use super::cue::{count, watch};
use super::draw::Family;
use super::generate::Enabled;
use super::{Fault, Moment};
use crate::dice::Dice;
use crate::phase::Placed;
use crate::time::sleep;
use crate::{Node, Sim};

const MOMENTS: [Moment; 5] = [
    Moment::Write,
    Moment::Sync,
    Moment::Start,
    Moment::Send,
    Moment::Receive,
];
const JUMP: Duration = Duration::from_secs(3600);
const IN_ONE_STEP: &str =
    "crash points between a task's blocking file calls, which a process node would have";

pub(crate) struct Placer {
    pub(crate) sim: Sim,
    pub(crate) enabled: Rc<Enabled>,
    pub(crate) duration: Duration,
    pub(crate) placed: Placed,
}

impl Placer {
    /// `work` is the phase's clients.
    pub(crate) async fn run(self, work: impl Future<Output = ()>) {
        let (nodes, mut work) = (&self.enabled.nodes, pin!(futures::FutureExt::fuse(work)));
        let ids: Vec<NodeId> = nodes.iter().map(|node| node.id).collect();
        let counts = || {
            ids.iter()
                .map(|node| MOMENTS.map(|moment| count(*node, moment)))
        };
        let (mut seen, mut end) = (Vec::from_iter(counts()), Duration::ZERO);
        let (mut offered, mut is_last) = (nodes.clone(), false);
        loop {
            if self.offer(&offered) || end.is_zero() {
                end = self.sim.elapsed().saturating_add(self.duration);
            } else if is_last {
                return;
            }
            let ending = async {
                if !futures::future::FusedFuture::is_terminated(&*work) {
                    work.as_mut().await;
                }
                sleep(end.saturating_sub(self.sim.elapsed())).await;
            };
            let moment = watch(&ids, || counts().ne(seen.iter().copied()));
            is_last = matches!(select(pin!(moment), pin!(ending)).await, Either::Right(_));
            offered.clear();
            for ((node, before), now) in nodes.iter().zip(&mut seen).zip(counts()) {
                let [writes, syncs] = [0, 1].map(|place| now[place] - before[place]);
                if writes > 0 && syncs > 0 {
                    let mut evidence = self.sim.0.evidence.borrow_mut();
                    evidence.uncontrolled.insert(IN_ONE_STEP.into());
                }
                offered.extend((is_last || *before != now).then_some(*node));
                *before = now;
            }
        }
    }

    /// Lets the script put faults on `nodes` now, and says whether it did.
    fn offer(&self, nodes: &[Node]) -> bool {
        let Self { sim, enabled, .. } = self;
        let mut faults = Vec::new();
        for node in nodes.iter().filter(|node| sim.is_running(**node)) {
            let shapes = enabled
                .families
                .iter()
                .flat_map(|family| self.shapes(family, *node));
            faults.extend(shapes.filter(|fault| enabled.allows(sim, &fault.kind, &[node.id])));
        }
        let (mut left, before) = (&faults[..], self.placed.borrow().len());
        while let Some(answer @ 1..) =
            with(|kernel| kernel.scripted(left.len() as u64 + 1, Cost::Fault))
        {
            let fault = left[answer as usize - 1].clone().lasting(self.duration / 4);
            self.placed
                .borrow_mut()
                .push(sim.launch(fault, None, None, Some(enabled.clone())));
            left = &left[answer as usize..];
        }
        self.placed.borrow().len() > before
    }

    /// One with a rate takes its next chance.
    fn shapes(&self, family: &Family, node: Node) -> Vec<Fault> {
        match family {
            Family::Partition => vec![Fault::isolate(node)],
            Family::Version(versions) => {
                let change = |version| Fault::version_change(node, version);
                versions.iter().map(change).collect()
            }
            Family::ClockJump => vec![
                Fault::clock_ahead(node, JUMP),
                Fault::clock_behind(node, JUMP),
            ],
            _ => {
                let dice = &mut Dice::sample();
                let fault = family.draw(dice, node.into(), &self.enabled.nodes, self.duration);
                let only = fault.kind.has_rate().then(|| vec![1]);
                vec![Fault { only, ..fault }]
            }
        }
    }
}
