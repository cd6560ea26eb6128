//! What a run still has to show once its claim has returned.

use std::rc::Rc;
use std::time::Duration;

use seedbed_engine::failure::{Cause, Stall, Unserved};
use seedbed_kernel::{NodeId, with};
use seedbed_runtime::time::sleep;

use crate::error::{Error, Result};
use crate::kernel::now;
use crate::node::machine::Machine;
use crate::node::spec::Policy;
use crate::node::wait_until_ready;
use crate::sim::handle::Sim;

/// A program that has been up for this long is out of its crash loop.
const STEADY: Duration = Duration::from_secs(2);
/// The same for one that has crashed since the faults healed.
const STEADY_AFTER_A_CRASH: Duration = Duration::from_secs(30);
const TIME_TO_STEADY: Duration = Duration::from_secs(90);

/// Generated faults that no operation met show nothing, unless a load or `quiesce` saw the system.
pub(super) fn note_unmet_faults(sim: &Sim) {
    let generated = sim.injector.met_since(Duration::ZERO).generated;
    let evidence = &mut *sim.journal.evidence();
    if evidence.histories > 0 && evidence.settled_on.is_empty() && !sim.activity.has_load.get() {
        evidence.workloads_under.generated = evidence.workloads_under.generated.max(generated);
    }
}

/// After faults, each node must come back, whether or not a client would miss it.
pub(super) async fn check_liveness(sim: &Sim) -> Result {
    let deferred = sim.activity.deferred.take();
    if !sim.draws.job.checks_liveness || !sim.must_recover() {
        return Ok(());
    }
    sim.injector.has_ended.set(true);
    if let Some(cause) = sim.injector.never_ready.take() {
        return Err(Error::new(cause));
    }
    if let Some(check) = deferred {
        check.await?;
    }
    if sim.injector.strikes() == 0 {
        return Ok(());
    }
    // The claim may have left a node down because it can no longer start.
    let down = sim.injector.heal_all_but_outages().await;
    if !down.is_empty() {
        let dropped_errors = sim.journal.evidence().dropped_errors.clone();
        if come_back(sim, &down).await.is_ok() {
            return Ok(());
        }
        // The others may only be waiting for it.
        sim.journal.evidence().dropped_errors = dropped_errors;
        sim.heal_all().await;
    }
    come_back(sim, &down).await
}

async fn come_back(sim: &Sim, excused: &[NodeId]) -> Result {
    let mut machines = sim.nodes.all();
    machines
        .retain(|one| !excused.contains(&one.node.id) && !sim.injector.has_damaged(one.node.id));
    no_crash_loop(sim, machines.clone()).await?;
    machines.retain(|one| {
        let has_restarted = sim.injector.has_taken_down(one.node.id) && !one.has_stopped();
        one.spec.ready.is_some() && has_restarted
    });
    if machines.is_empty() {
        return Ok(());
    }
    wait_until_ready(&sim.nodes, machines.iter().map(|one| one.node)).await
}

async fn no_crash_loop(sim: &Sim, mut machines: Vec<Rc<Machine>>) -> Result {
    let (_calm, start) = (sim.probes.buggify.calm(), now());
    machines.retain(|one| {
        let restarts = [one.spec.on_error, one.spec.on_panic].contains(&Policy::Restart);
        restarts && !one.has_stopped()
    });
    let Some(last_start) = machines.iter().map(|one| one.started_at.get()).max() else {
        return Ok(());
    };
    sleep((last_start + STEADY).saturating_sub(start)).await;
    let healed_at = sim.injector.last_healing();
    loop {
        let since = now().saturating_sub(STEADY_AFTER_A_CRASH).max(healed_at);
        let mut crashing = machines.iter().filter(|one| !one.has_stopped());
        let Some(crashes) = crashing.find_map(|one| one.crashes_since(since)) else {
            return Ok(());
        };
        if now() - start >= TIME_TO_STEADY {
            let stall = Stall {
                within: TIME_TO_STEADY,
                had_faults: true,
                left_broken: Vec::new(),
                unserved: Unserved::Node(crashes.node.clone()),
                attempts: 0,
                last_error: None,
                crashes: vec![crashes],
                waits: Vec::new(),
                is_deadlock: false,
            };
            return Err(Error::new(Cause::NoProgress(stall.into())));
        }
        sleep(STEADY).await;
    }
}

/// Time moves even while a task spins, so a claim can end beside one. This waits until all tasks
/// rest, or the step limit calls it a livelock.
pub(super) async fn outlast_spinning() {
    if with(|kernel| kernel.is_busy()) {
        sleep(Duration::from_micros(1)).await;
    }
    while with(|kernel| kernel.is_spinning()) || crate::host::has_spinner() {
        sleep(Duration::from_millis(1)).await;
    }
}
