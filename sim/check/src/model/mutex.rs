//! A lock.

use crate::Model;
use crate::op::MutexOp;

/// A lock that starts free. Who holds it is not tracked; for that, see [`Lease`](crate::Lease).
#[derive(Clone, Copy, Debug)]
pub struct Mutex;

impl Model for Mutex {
    type State = bool;
    type Op = MutexOp;
    type Ret = ();

    fn initial(&self) -> bool {
        false
    }

    fn step(&self, held: &bool, op: &MutexOp, _: Option<&()>) -> impl IntoIterator<Item = bool> {
        (*held == (*op == MutexOp::Release)).then_some(!held)
    }

    fn describe(&self, held: &bool) -> String {
        if *held { "held" } else { "free" }.into()
    }
}
