//! Does the named work on Seedbed, as an ordinary claim.

mod memory;
mod simulated;
mod unmodified;
#[path = "../../shared/work.rs"]
mod work;

use std::cell::OnceCell;
use std::net::IpAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use seedbed::{Claim, Node, Policy, Result, Sim, Verdict};
use work::{LATENCY, Program, Work};

/// By then the cluster has started, and its addresses are known.
const START: Duration = Duration::from_secs(1);

async fn carry_out(sim: Sim, name: &str) -> Result {
    let work = Work::named(name);
    match work.program {
        Program::Overwrite => return memory::overwrite(sim, work.rounds).await,
        Program::Restart => return memory::restart(sim, work.rounds).await,
        _ => {}
    }
    sim.set_latency(LATENCY)?;
    let addresses = Rc::new(OnceCell::<Arc<[IpAddr]>>::new());
    let known = addresses.clone();
    let nodes = move || known.get().expect("all have started").clone();
    let builder = sim.cluster("node", work.nodes).on_exit(Policy::Allow);
    let builder = if name == "tcp-unmodified" || name.starts_with("processes") {
        let main = move || -> Result {
            std::thread::sleep(START);
            let index = std::env::args().nth(1).unwrap_or_default().parse()?;
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            let program = unmodified::programs::run(work, index, nodes());
            Ok(runtime.enable_all().build()?.block_on(program)?)
        };
        let index = |node: Node| [node.index().to_string()];
        builder.process(main).args(index)
    } else {
        builder.task(async move |node| {
            seedbed::time::sleep(START).await;
            simulated::programs::run(work, node.index(), nodes()).await
        })
    };
    let cluster = builder.start().await?;
    addresses.get_or_init(|| {
        cluster
            .nodes()
            .iter()
            .map(|node| IpAddr::from(node.ip()))
            .collect()
    });
    for node in &cluster {
        sim.stopped(node).await;
    }
    Ok(())
}

/// A run takes no arguments, so each piece of work is a claim of its own.
macro_rules! claims {
    ($($name:literal)*) => {
        fn claim(name: &str) -> Claim {
            match name {
                $($name => {
                    #[seedbed::claim]
                    async fn the_work_gets_done(sim: Sim) -> Result {
                        carry_out(sim, $name).await
                    }
                    the_work_gets_done()
                })*
                _ => panic!("no work is called {name:?}"),
            }
        }
    };
}

claims! {
    "polls" "timers" "tcp" "tcp-unmodified" "gossip-5" "gossip-1000" "gossip-10000" "processes-20"
    "processes-200" "idle" "idle-10-days" "disk" "disk-200000" "seeds" "nothing" "idle-tasks"
    "idle-nodes" "gossip-2000" "gossip-20000" "overwrites" "overwrites-1000000" "restarts"
    "restarts-1000"
}

fn main() -> Verdict {
    let name = std::env::args().nth(1).unwrap_or_default();
    let claim = claim(&name).time_limit(Duration::from_secs(1_000_000));
    claim.runs(Work::named(&name).runs).run()
}
