//! The life of one fault: waiting for its time and moment, striking, lasting, healing.

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::future::{Either, select};
use seedbed_engine::plan::numbered::Source;
use seedbed_engine::plan::{Cue, Fault, Kind, Moment, Target};
use seedbed_engine::text::fault_on;
use seedbed_kernel::{NodeId, Origin, with};
use seedbed_runtime::time::{Instant, sleep, sleep_until};

use super::enabled::Enabled;
use super::injection::{Injection, Stage};
use super::injector::Injector;
use super::moments::{self, ANY_MOMENT};
use super::names::Custom;
use super::{budget, disk, net, process, rare};
use crate::kernel::{name_of, now, test_process};

#[derive(Clone, Copy)]
pub(crate) enum Due {
    Now,
    /// At this time, as the plan's fault with this place.
    Planned(Instant, usize),
}

/// `budget` is that of the phase which generated it.
pub(crate) fn launch(
    injector: &Rc<Injector>,
    fault: Fault,
    due: Due,
    budget: Option<Rc<Enabled>>,
) -> Rc<Injection> {
    let place = match due {
        Due::Now => None,
        Due::Planned(_, place) => Some(place),
    };
    let injection = Rc::new(Injection::new(
        fault,
        place,
        place.is_some() || budget.is_some(),
    ));
    injector.add(injection.clone());
    let (injector, own) = (injector.clone(), injection.clone());
    let life = async move {
        let phase_began = budget.as_ref().map_or(Duration::ZERO, |it| it.since);
        let aiming = take_aim(&injector, &own, due, phase_began);
        if let Some((nodes, others)) = own.unless_healed(aiming).await
            && !nodes.is_empty()
            && !injector.has_ended.get()
            && budget.is_none_or(|it| budget::allows(&it, &injector, &own.fault.kind, &nodes))
        {
            if let Due::Planned(at, _) = due {
                own.waited.set(at.elapsed());
            }
            strike(&injector, &own, nodes, others).await;
        }
        own.over_at.set(Some(now()));
        injector.note_over(&own);
        advance(&injector, &own, Stage::Over);
    };
    seedbed_kernel::spawn_urgent(test_process(), Origin::Named("a fault".into()), life).detach();
    injection
}

fn advance(injector: &Injector, injection: &Injection, stage: Stage) {
    injection.stage.set(stage);
    injector.nodes.note_change();
}

/// Waits until the fault is due, and gives its nodes and those on the far side.
async fn take_aim(
    injector: &Injector,
    injection: &Injection,
    due: Due,
    phase_began: Duration,
) -> (Vec<NodeId>, Vec<NodeId>) {
    let (Injector { names, hits, .. }, all, fault) = (injector, &injector.nodes, &injection.fault);
    if let Due::Planned(at, _) = due {
        sleep_until(at).yielding().await;
    }
    let aim = match &fault.aim {
        Some(aim) => Some((aim, hits.operation_of(aim).await)),
        None => None,
    };
    let mut nodes = names.resolve(all, &fault.target).await;
    match fault.once {
        Some(Cue::Restarted) if !nodes.is_empty() => {
            moments::next(&nodes, &[Moment::Start], 1).await;
        }
        Some(Cue::RoleChanged) => nodes = names.next_holders(all, &fault.target, &nodes).await,
        _ => {}
    }
    let mut others = match fault.kind.other_side() {
        Some(other) => names.resolve(all, other).await,
        None => Vec::new(),
    };
    others.retain(|other| !nodes.contains(other));
    if nodes.is_empty() {
        return (nodes, others);
    }
    if let Some((aim, from)) = aim {
        hits.wait_for(aim, &nodes, from).await;
    } else if let Some(awaited) = fault.rare {
        advance(injector, injection, Stage::Armed);
        let moment = rare::next(&nodes, injection.id, awaited, fault.after);
        // As long again as the phase has lasted, which suits a phase of any length.
        let idleness = rare::idle_for(all, &nodes, now() - phase_began);
        if let Either::Left(_) = select(pin!(moment), pin!(idleness)).await {
            injection.timing.set(rare::timing(&nodes));
        }
    } else if fault.after.is_some() || fault.nth.is_some() {
        let sorts = fault
            .after
            .as_ref()
            .map_or(&ANY_MOMENT[..], std::slice::from_ref);
        advance(injector, injection, Stage::Armed);
        moments::next(&nodes, sorts, fault.nth.unwrap_or(1)).await;
    }
    (nodes, others)
}

async fn strike(
    injector: &Injector,
    injection: &Injection,
    nodes: Vec<NodeId>,
    others: Vec<NodeId>,
) {
    let (fault, kind, journal) = (
        &injection.fault,
        &injection.fault.kind,
        &injector.nodes.journal,
    );
    let who = match &fault.target {
        Target::Nodes(_) => fault.target.to_string(),
        role => {
            let names = Vec::from_iter(nodes.iter().map(|node| name_of(*node)));
            format!("{role} ({})", names.join(", "))
        }
    };
    let words = fault_on(fault, &who);
    journal.note_planned_step(injection.place.map(Source::Fault), format_args!("{words}"));
    let band = journal.timeline.strike(now(), &nodes, kind.name(), words);
    injection
        .place
        .inspect(|place| injector.hits.note_strike(*place, &nodes));
    injection.nodes.replace(nodes.clone());
    injection.struck_at.set(Some(now()));
    injection.stage.set(Stage::Striking);

    let undo = [
        net::begin(injection.id, kind, &nodes, &others),
        disk::begin(injection.id, kind, &nodes),
        process::begin(injector, injection, &nodes).await,
    ];
    let undo_custom = begin_custom(injector, injection, &nodes).await;
    if !kind.lasts() {
        return journal.timeline.heal(band, now());
    }
    advance(injector, injection, Stage::Active);
    let lasting = async {
        match fault.lasting {
            Some(span) => sleep(span.0).await,
            None => std::future::pending().await,
        }
    };
    if injection.unless_healed(lasting).await.is_none() {
        journal.note_step(format_args!("heal the {} of {who}", kind.name()));
    }
    journal.timeline.heal(band, now());
    drop(undo);
    undo_custom.await;
}

/// Gives the future that undoes it.
async fn begin_custom(
    injector: &Injector,
    injection: &Injection,
    nodes: &[NodeId],
) -> impl Future<Output = ()> + use<> {
    let (all, mut undos) = (injector.nodes.clone(), Vec::new());
    if let Kind::Custom(name) = &injection.fault.kind {
        let Custom { apply, undo } = injector.names.customs.borrow()[name].clone();
        for machine in nodes.iter().filter_map(|node| all.get(*node)) {
            if all.real_tokio.enter(apply(machine.node)).await.is_ok() {
                with(|kernel| kernel.land(injection.id));
                undos.push(all.real_tokio.enter(undo(machine.node)));
            }
        }
    }
    async move {
        for undo in undos {
            if let Err(error) = undo.await {
                all.journal.fail(error.failure());
            }
        }
    }
}
