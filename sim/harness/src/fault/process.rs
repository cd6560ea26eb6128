//! Carries out the faults of processes and clocks.

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::future::{Either, join_all, select};
use seedbed_engine::evidence::entry;
use seedbed_engine::failure::Cause;
use seedbed_engine::plan::Kind;
use seedbed_kernel::{FaultId, Kernel, NodeId, NodeState, Purpose, try_with, with};
use seedbed_runtime::time::{sleep, timeout};

use super::disk;
use super::injection::{Injection, Undo, undo};
use super::injector::Injector;
use crate::kernel::{failure_on, now};
use crate::node::become_ready;
use crate::node::machine::Machine;
use crate::node::nodes::{Hold, Nodes, SIGTERM};
use crate::waits;

/// SIGCHLD, SIGURG and SIGWINCH; and SIGPIPE, as Rust programs ignore it.
const IGNORED_SIGNALS: [i32; 4] = [17, 23, 28, 13];
/// What Kubernetes allows by default.
const GRACE: Duration = Duration::from_secs(30);
/// A rolling restart moves on after this, as other faults may keep a node from being ready.
const READY_WITHIN: Duration = Duration::from_secs(10);
const UPTIME: Purpose = Purpose::named("crash loop uptime");

pub(super) async fn begin(injector: &Injector, injection: &Injection, nodes: &[NodeId]) -> Undo {
    let machines = nodes.iter().filter_map(|node| injector.nodes.get(*node));
    if let Kind::RollingRestart { version } = &injection.fault.kind {
        for machine in machines.take_while(|_| !injection.must_heal.get()) {
            restart(injector, injection.id, &machine, version.as_deref()).await;
        }
        return Box::new(());
    }
    Box::new(join_all(machines.map(|machine| begin_on(injector, injection, machine))).await)
}

async fn begin_on(injector: &Injector, injection: &Injection, machine: Rc<Machine>) -> Undo {
    let (id, node) = (injection.id, machine.node.id);
    let until_healed = |begin: &dyn Fn(&mut Kernel), end: fn(&mut Kernel, FaultId, NodeId)| {
        with(begin);
        undo(move || try_with(|kernel| end(kernel, id, node)).unwrap_or_default())
    };
    let jump = |nanos| {
        until_healed(
            &|kernel| kernel.jump_clock(id, node, nanos),
            Kernel::mend_clock,
        )
    };
    match injection.fault.kind {
        Kind::Kill => Box::new(kill(&injector.nodes, id, &machine)),
        Kind::PowerLoss | Kind::Wipe => Box::new(cut_power(&injector.nodes, injection, &machine)),
        Kind::GracefulStop => Box::new(stop(injector, id, &machine).await),
        Kind::Pause => until_healed(&|kernel| kernel.pause(id, node), Kernel::resume),
        Kind::ClockAhead(by) => jump(by.0.as_nanos() as i128),
        Kind::ClockBehind(by) => jump(-(by.0.as_nanos() as i128)),
        Kind::ClockDrift { ppm } => until_healed(
            &|kernel| kernel.drift_clock(id, node, ppm),
            Kernel::mend_clock,
        ),
        Kind::SlowNode { factor } => until_healed(
            &|kernel| kernel.slow_cpu(id, node, factor),
            Kernel::mend_cpu,
        ),
        Kind::Signal(number) if machine.is_running() => {
            if with(|kernel| kernel.send_signal(node, number)) {
                with(|kernel| kernel.land(id));
            } else if !IGNORED_SIGNALS.contains(&number) {
                drop(kill(&injector.nodes, id, &machine));
            }
            Box::new(())
        }
        Kind::CrashLoop { times, uptime } => {
            for _ in (0..times).take_while(|_| !injection.must_heal.get()) {
                drop(kill(&injector.nodes, id, &machine));
                sleep(with(|kernel| {
                    kernel.between(node, UPTIME, Duration::ZERO, uptime.0)
                }))
                .await;
            }
            Box::new(())
        }
        _ => Box::new(()),
    }
}

fn kill(nodes: &Rc<Nodes>, id: FaultId, machine: &Rc<Machine>) -> Hold {
    if machine.is_running() && machine.is_used.get() {
        with(|kernel| kernel.land(id));
    }
    nodes.kill(machine.node.id);
    nodes.hold(machine)
}

fn cut_power(nodes: &Rc<Nodes>, injection: &Injection, machine: &Rc<Machine>) -> Hold {
    let (node, wipes) = (machine.node.id, injection.fault.kind == Kind::Wipe);
    let has_written = || with(|kernel| kernel.disk_busy_since(node, Default::default()));
    let has_something_to_lose = machine.is_used.get() && (!machine.has_stopped() || has_written());
    if !wipes && has_something_to_lose && with(|kernel| kernel.state(node)) != NodeState::Off {
        with(|kernel| kernel.land(injection.id));
    }
    nodes.power_off(node);
    if wipes {
        disk::wipe(injection.id, node);
        if let Err(error) = nodes.furnish(machine) {
            nodes.journal.fail(error.failure());
        }
    }
    nodes.hold(machine)
}

async fn stop(injector: &Injector, id: FaultId, machine: &Rc<Machine>) -> Hold {
    let (nodes, node, start) = (&injector.nodes, machine.node.id, now());
    let hold = nodes.hold(machine);
    if !machine.is_running() {
        return hold;
    }
    if machine.is_used.get() {
        with(|kernel| kernel.land(id));
    }
    machine
        .asked_to_stop
        .set(Some(with(|kernel| kernel.process(node))));
    let grace = machine.spec.must_stop_within.unwrap_or(GRACE);
    if with(|kernel| kernel.send_signal(node, SIGTERM))
        && timeout(grace, nodes.until(|| !machine.is_running()))
            .await
            .is_err()
    {
        note_slow_stop(injector, machine, start);
    }
    nodes.kill(node);
    hold
}

/// The program was told to stop at `start`, and is about to be killed.
fn note_slow_stop(injector: &Injector, machine: &Machine, start: Duration) {
    let (journal, node) = (&injector.nodes.journal, machine.node);
    let was_paused = injector.all().iter().any(|one| {
        let has_struck = one.was_met_since(start) && one.nodes.borrow().contains(&node.id);
        one.fault.kind == Kind::Pause && has_struck
    });
    if was_paused {
        return;
    }
    *entry(&mut journal.evidence().forced_stops, node.name()) += 1;
    journal.note_step(format_args!(
        "{node} has not stopped after SIGTERM, and is killed"
    ));
    if let Some(limit) = machine.spec.must_stop_within {
        let waits = waits::on_nodes(|name| name == node.name(), injector.explains);
        journal.fail(failure_on(node.id, Cause::SlowStop(limit, waits)));
    }
}

async fn restart(injector: &Injector, id: FaultId, machine: &Rc<Machine>, version: Option<&str>) {
    let hold = stop(injector, id, machine).await;
    if let Some(version) = version.and_then(|name| machine.version_named(name)) {
        machine.version.set(version);
    }
    drop(hold);
    let (start, node) = (now(), machine.node);
    // A rollback would hide a version that never serves, so that gets the whole wait.
    let is_version_to_blame = || {
        let mut others = injector.all().into_iter().filter(|other| other.id != id);
        let is_excused = machine.has_stopped() || injector.has_damaged(node.id);
        version.is_some() && !is_excused && !others.any(|other| other.was_met_since(start))
    };
    let patience = async {
        sleep(READY_WITHIN).await;
        while is_version_to_blame() {
            sleep(Duration::from_millis(100)).await;
        }
    };
    let ready = become_ready(&injector.nodes, [node]);
    if let Either::Left((Err(cause), _)) = select(pin!(ready), pin!(patience)).await {
        injector.never_ready.borrow_mut().get_or_insert(cause);
    }
}
