//! The run that prepares a node's disk: one node, no faults, and always the same seed.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use seedbed_engine::failure::{Blame, Cause, Failure};
use seedbed_engine::text;
use seedbed_kernel::with;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::node::files::write_tree;
use crate::node::handle::Peers;
use crate::node::recipe::{DAY_SECONDS, Recipe};
use crate::node::spec::{Entry, Policy, Spec};
use crate::sim::handle::Sim;

/// A disk that a run needs, and that is not there yet.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) recipe: String,
    pub(super) place: PathBuf,
}

/// Keeps other runs, of any test, from preparing the same disk until the file is dropped.
pub(super) fn lock(place: &Path) -> io::Result<File> {
    std::fs::create_dir_all(place.parent().unwrap_or(place))?;
    let file = File::create(place.with_extension("lock"))?;
    file.lock().map(|()| file)
}

pub(super) async fn prepare(sim: Sim, order: &Order) -> Result {
    let recipe: Recipe = serde_json::from_str(&order.recipe).expect("the same binary wrote it");
    with(|kernel| kernel.set_date(Duration::from_secs(recipe.day * DAY_SECONDS)));
    let (programs, args): (Vec<_>, Vec<_>) = recipe.commands.into_iter().unzip();
    let (count, step) = (programs.len(), Rc::new(Cell::new(0)));
    let (entry, current) = (
        |path: PathBuf| (String::new(), Entry::Program(path.into())),
        step.clone(),
    );
    let spec = Spec {
        entries: programs.into_iter().map(entry).collect(),
        args: vec![Box::new(move |_| args[current.get()].clone())],
        env: vec![Box::new(move |_| recipe.env.clone())],
        cores: recipe.cores,
        on_exit: Policy::Allow,
        ..Spec::default()
    };
    let peers = Peers::new(std::slice::from_ref(&recipe.node));
    let machine = sim.nodes.add(&recipe.node, 0, peers, &Rc::new(spec))?;
    write_tree(machine.node.id, &recipe.files)?;
    for next in 0..count {
        step.set(next);
        machine.version.set(next);
        sim.nodes.boot(&machine)?;
        sim.stopped(machine.node).await;
    }
    let stored = sim.nodes.programs.store(machine.node.id, &order.place);
    stored.map_err(|why| {
        sim.journal
            .fatal(Cause::Environment(format!("{}: {why}", machine.node)))
    })
}

/// What goes wrong before the system has started is not the system's fault.
pub(super) fn blame(failure: Failure) -> Failure {
    if failure.blame != Blame::System {
        return failure;
    }
    let words = format!("a command of `prepare` failed: {}", text::message(&failure));
    Failure {
        cause: Cause::Misuse(words),
        ..failure
    }
    .blamed(true)
}
