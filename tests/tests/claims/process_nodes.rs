//! Nodes that run real multi-threaded tokio, each with statics of its own.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use seedbed::{Fault, Result, Sim};

static TICKS: AtomicU32 = AtomicU32::new(0);

#[tokio::main(worker_threads = 2)]
async fn count_seconds() {
    tracing_subscriber::fmt().init();
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let tick = tokio::spawn(async { TICKS.fetch_add(1, Ordering::Relaxed) });
        tracing::info!("tick {}", tick.await.unwrap());
    }
}

#[seedbed::test(runs = 20)]
async fn a_killed_node_counts_again_from_zero_and_the_others_go_on(sim: Sim) -> Result {
    let counters = sim
        .cluster("counter", 3)
        .process(count_seconds)
        .start()
        .await?;
    seedbed::time::sleep(Duration::from_millis(3500)).await;
    sim.inject(Fault::kill(counters.node(1)))
        .await?
        .heal()
        .await;
    seedbed::time::sleep(Duration::from_millis(2200)).await;

    let ticks = |index| -> String {
        let output = sim.output(counters.node(index));
        output
            .lines()
            .filter_map(|line| Some(line.split_once("tick ")?.1))
            .collect()
    };
    assert_eq!([0, 1, 2].map(ticks), ["01234", "01201", "01234"]);
    assert_eq!(TICKS.load(Ordering::Relaxed), 0);
    Ok(())
}
