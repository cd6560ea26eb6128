//! Applies the planner's plans to the DNS service.

use std::time::Duration;

use datagram_rpc::call;
use seedbed::Result;
use seedbed::time::sleep;

use crate::Check;
use crate::dns::{ENDPOINTS, Request};

const POLL_EVERY: Duration = Duration::from_millis(300);
/// The service limits the rate of updates.
const BETWEEN_UPDATES: Duration = Duration::from_millis(30);
const OLDER_PLANS_KEPT: u64 = 2;

pub(crate) async fn run(check: Check) -> Result {
    loop {
        let plan: u64 = call("planner", &()).await?;
        if plan > call("dns", &Request::Read).await? {
            for endpoint in 0..ENDPOINTS {
                let only_if_newer = check == Check::WithEachUpdate;
                call::<u64>(
                    "dns",
                    &Request::Apply {
                        endpoint,
                        plan,
                        only_if_newer,
                    },
                )
                .await?;
                sleep(BETWEEN_UPDATES).await;
            }
            call::<u64>(
                "dns",
                &Request::DeleteBelow(plan.saturating_sub(OLDER_PLANS_KEPT)),
            )
            .await?;
        }
        sleep(POLL_EVERY).await;
    }
}
