//! Faults and nodes, through the public interface: what each fault breaks, how faults are aimed,
//! how nodes live and end, and what an impossible setting gets.

mod aim;
mod disk_options;
mod mistakes;
mod nodes;
mod twins;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use seedbed::time::sleep;
use seedbed::{Cluster, Error, Fault, Faults, Moment, Node, Policy, Result, Sim, Target};

const SECOND: Duration = Duration::from_secs(1);

/// A program that does only what [`Sim::run_on`] gives it.
async fn idle(_: Node) {
    std::future::pending().await
}

async fn idle_cluster(sim: &Sim, count: usize) -> Result<Cluster> {
    sim.cluster("node", count).task(idle).start().await
}

/// What programs tell the test, past the network and its faults.
struct Notes<T>(Rc<RefCell<Vec<T>>>);

impl<T: Clone> Notes<T> {
    /// The same notes twice: for a program, and for the test.
    fn pair() -> (Self, Self) {
        let notes = Rc::<RefCell<_>>::default();
        (Self(notes.clone()), Self(notes))
    }

    fn add(&self, note: T) {
        self.0.borrow_mut().push(note);
    }

    fn all(&self) -> Vec<T> {
        self.0.borrow().clone()
    }
}
