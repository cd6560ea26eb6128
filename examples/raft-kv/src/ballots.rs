//! The rule that gives a term at most one leader: a replica votes once in it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use seedbed::{Error, Result};

/// Every vote that was sent, by term and voter. The test holds it, so it outlives restarts.
#[derive(Clone, Default)]
pub struct Ballots(Rc<RefCell<BTreeMap<(u64, u64), u64>>>);

impl Ballots {
    pub fn cast(&self, term: u64, voter: u64, candidate: u64) -> Result {
        match *self
            .0
            .borrow_mut()
            .entry((term, voter))
            .or_insert(candidate)
        {
            first if first == candidate => Ok(()),
            first => {
                let [first, second] = [first, candidate].map(|id| id - 1);
                Err(Error::violation(
                    "double-vote",
                    format!("in term {term} it voted for kv-{first}, and then for kv-{second}"),
                ))
            }
        }
    }
}
