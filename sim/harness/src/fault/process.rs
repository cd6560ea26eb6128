//! Carries out the faults of processes and clocks.

use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use seedbed_kernel::{FaultId, Kernel, NodeId, NodeState, Purpose, try_with, with};

use super::inject::{Injection, Undo, undo};
use super::kind::Kind;
use crate::Sim;
use crate::node::machine::{Hold, Machine};
use crate::time::{sleep, timeout};

const SIGTERM: i32 = 15;
/// SIGCHLD, SIGURG and SIGWINCH; and SIGPIPE, as Rust programs ignore it.
const IGNORED_SIGNALS: [i32; 4] = [17, 23, 28, 13];
/// What Kubernetes allows by default.
const GRACE: Duration = Duration::from_secs(30);
/// A rolling restart moves on after this, as other faults may keep a node from being ready.
const READY_WITHIN: Duration = Duration::from_secs(10);
const UPTIME: Purpose = Purpose::named("crash loop uptime");

pub(super) async fn begin(sim: &Sim, injection: &Injection, nodes: &[NodeId]) -> Undo {
    let machines = nodes.iter().filter_map(|node| sim.machine(*node));
    if let Kind::RollingRestart { version } = &injection.fault.kind {
        for machine in machines.take_while(|_| !injection.must_heal.get()) {
            restart(sim, injection.id, &machine, version.as_deref()).await;
        }
        return Box::new(());
    }
    Box::new(join_all(machines.map(|machine| begin_on(sim, injection, machine))).await)
}

async fn begin_on(sim: &Sim, injection: &Injection, machine: Rc<Machine>) -> Undo {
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
        Kind::Kill => Box::new(kill(sim, id, &machine)),
        Kind::PowerLoss | Kind::Wipe => Box::new(cut_power(sim, injection, &machine)),
        Kind::GracefulStop => Box::new(stop(sim, id, &machine).await),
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
                drop(kill(sim, id, &machine));
            }
            Box::new(())
        }
        Kind::CrashLoop { times, uptime } => {
            for _ in (0..times).take_while(|_| !injection.must_heal.get()) {
                drop(kill(sim, id, &machine));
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

fn kill(sim: &Sim, id: FaultId, machine: &Rc<Machine>) -> Hold {
    if machine.is_running() {
        with(|kernel| kernel.land(id));
    }
    sim.kill(machine.node.id);
    Hold::new(sim, machine)
}

fn cut_power(sim: &Sim, injection: &Injection, machine: &Rc<Machine>) -> Hold {
    let (node, wipes) = (machine.node.id, injection.fault.kind == Kind::Wipe);
    if !wipes && with(|kernel| kernel.state(node)) != NodeState::Off {
        with(|kernel| kernel.land(injection.id));
    }
    sim.power_off(node);
    if wipes {
        super::disk::wipe(injection.id, node);
        sim.furnish(machine)
            .unwrap_or_else(|error| sim.fail(error.into()));
    }
    Hold::new(sim, machine)
}

async fn stop(sim: &Sim, id: FaultId, machine: &Rc<Machine>) -> Hold {
    let (hold, node) = (Hold::new(sim, machine), machine.node.id);
    if machine.is_running() {
        with(|kernel| kernel.land(id));
        machine
            .asked_to_stop
            .set(Some(with(|kernel| kernel.process(node))));
        if with(|kernel| kernel.send_signal(node, SIGTERM)) {
            let _ = timeout(GRACE, sim.until(|| !machine.is_running())).await;
        }
        sim.kill(node);
    }
    hold
}

async fn restart(sim: &Sim, id: FaultId, machine: &Rc<Machine>, version: Option<&str>) {
    let hold = stop(sim, id, machine).await;
    if let Some(version) = version.and_then(|name| machine.version_named(name)) {
        machine.set_version(version);
    }
    drop(hold);
    let _ = timeout(READY_WITHIN, sim.wait_until_ready([machine.node])).await;
}
