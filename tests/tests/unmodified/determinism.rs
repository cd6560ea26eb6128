//! Each claim holds, and each seed gives the same trace in a batch, alone and with logging on.
//!
//! `SEEDBED_RUNS=100` checks that many seeds of each.

use std::collections::BTreeSet;
use std::process::Command;

use super::*;

macro_rules! replays {
    ($($test:ident: $claim:path,)*) => {$(
        #[test]
        fn $test() {
            assert_replays($claim(), stringify!($test));
        }
    )*};
}

replays! {
    every_source_of_entropy_follows_the_seed: prints_all_kinds_of_entropy,
    tonic_holds_and_replays: grpc::calls_and_streams_cross_a_lossy_network_and_a_restart,
    rustls_holds_and_replays: tls::a_handshake_notices_a_wrong_clock_and_a_flipped_bit,
    a_threaded_server_holds_and_replays: std_server::a_threaded_server_stays_linearizable,
    an_object_stores_client_holds_and_replays: object_store::a_careful_writer_logs_each_event_once,
}

fn assert_replays(claim: Claim, test: &str) {
    let batch = claim.run();
    assert_eq!(batch.status(), Status::Passed);
    if std::env::var_os("SEEDBED_SEED").is_some() {
        return;
    }
    assert_eq!(
        BTreeSet::from_iter(batch.traces()).len(),
        batch.traces().len()
    );
    for (seed, trace) in batch.traces().iter().enumerate() {
        for log in ["", "trace"] {
            let mut alone = Command::new(std::env::current_exe().unwrap());
            alone.args(["--exact", &format!("determinism::{test}")]);
            alone
                .env("SEEDBED_SEED", seed.to_string())
                .env("RUST_LOG", log);
            let printed = String::from_utf8(alone.output().unwrap().stdout).unwrap();
            let line = format!("seed={seed} trace={trace:016x}");
            assert!(
                printed.contains(&line),
                "not {line} with RUST_LOG={log}:\n{printed}"
            );
        }
    }
}

/// One line for each source. Output is part of the trace.
fn entropy() -> [String; 7] {
    let mut raw = [0; 8];
    rustix::rand::getrandom(&mut raw, rustix::rand::GetRandomFlags::empty()).unwrap();
    [
        format!("{:?}", hashbrown::HashSet::<u8>::from_iter(0..32)),
        format!("{:?}", std::collections::HashSet::<u8>::from_iter(0..32)),
        uuid::Uuid::new_v4().to_string(),
        uuid::Uuid::now_v7().to_string(),
        format!("{raw:?}"),
        format!("{:p} {:p}", &raw, Box::new(0)),
        format!(
            "{:?}",
            rustix::time::clock_gettime(rustix::time::ClockId::Realtime)
        ),
    ]
}

#[seedbed::claim(runs = 20)]
async fn prints_all_kinds_of_entropy(sim: Sim) -> Result {
    #[tokio::main]
    async fn main() {
        let tasks = (0..4).map(|_| async {
            tokio::fs::write("/tmp/file", "").await.unwrap();
            println!("{:?} {:?}", thread::current().id(), entropy());
        });
        tasks.collect::<tokio::task::JoinSet<_>>().join_all().await;
    }
    assert_eq!(run_to_end(&sim, main).await?.lines().count(), 4);
    println!("{:?}", entropy());
    Ok(())
}

/// An order that only some seeds give is found.
#[seedbed::test(expect = "order")]
async fn the_order_of_hashbrown_changes_with_the_seed(sim: Sim) -> Result {
    match run_to_end(&sim, || print!("{}", entropy()[0])).await? {
        order if order.starts_with("{0, ") => Err(Error::violation("order", order)),
        _ => Ok(()),
    }
}
