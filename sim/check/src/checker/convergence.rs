//! Replicas agree in the end.

use std::fmt::Debug;

use super::NO_FINAL_STATE;
use crate::report::{Findings, brief};
use crate::{Checker, History, Replica, Report, Tally, Verdict};

/// All replicas hold equal final states. Reports `diverged`. It does not ask whether the state
/// that they agree on is right.
#[derive(Clone, Copy, Debug)]
pub struct Convergence;

impl<Op, Ret, State: PartialEq + Debug> Checker<Op, Ret, State> for Convergence {
    fn check(&self, _: &History<Op, Ret>, replicas: &[Replica<State>]) -> Vec<Report> {
        let mut findings = Findings::default();
        for [one, other] in replicas.array_windows() {
            if one.state != other.state {
                findings.add("diverged", || {
                    let (left, right) = (brief(&one.state), brief(&other.state));
                    let witness = format!(
                        "{} holds {left}, but {} holds {right}",
                        one.node, other.node
                    );
                    (witness, Vec::new())
                });
            }
        }
        let verdict = match replicas {
            [] => Verdict::Unknown(NO_FINAL_STATE.into()),
            _ => findings.into_verdict(),
        };
        let examined = Tally::new(replicas.len().saturating_sub(1), "pairs of replicas");
        vec![Report::new("convergence", verdict, examined)]
    }
}
