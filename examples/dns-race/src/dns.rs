//! The DNS service: the stored plans, and which of them each endpoint uses.

use std::collections::BTreeSet;

use seedbed::Result;
use seedbed_probe::{sometimes, state};
use serde::{Deserialize, Serialize};

pub(crate) const ENDPOINTS: usize = 3;
pub(crate) const EMPTY: &str = "endpoints whose plan is deleted";
pub(crate) const STALE_UPDATE: &str = "an update comes after a newer one";

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Read,
    Apply {
        endpoint: usize,
        plan: u64,
        only_if_newer: bool,
    },
    DeleteBelow(u64),
}

/// Each request is answered with the oldest plan in force.
pub(crate) async fn serve() -> Result {
    let (mut plans, mut in_force) = (BTreeSet::from([0]), [0; ENDPOINTS]);
    datagram_rpc::serve(async |request| {
        match request {
            Request::Read => {}
            Request::Apply {
                endpoint,
                plan,
                only_if_newer,
            } => {
                sometimes!(plan < in_force[endpoint], STALE_UPDATE);
                if plan > in_force[endpoint] || !only_if_newer {
                    plans.insert(plan);
                    in_force[endpoint] = plan;
                }
            }
            Request::DeleteBelow(oldest_kept) => plans.retain(|plan| *plan >= oldest_kept),
        }
        state!("plans in force", format_args!("{in_force:?}"));
        state!(
            EMPTY,
            in_force.iter().filter(|plan| !plans.contains(plan)).count()
        );
        Ok(in_force.into_iter().min())
    })
    .await
}
