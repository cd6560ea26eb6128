//! Runs that meet a limit: the claim's, the host's, or Seedbed's own.

use std::hint::black_box;
use std::process::Command;
use std::time::Duration;

use seedbed::time::sleep;
use seedbed::{Blame, Result, Sim, Status};

use crate::{assert_says, assert_verdict, judge};

const MIB: usize = 1 << 20;

async fn beside(sim: &Sim, main: fn()) -> Result {
    sim.node("server").process(main).start().await?;
    sleep(Duration::from_secs(600)).await;
    Ok(())
}

fn takes_memory(keeps: bool) {
    let mut kept = Vec::new();
    loop {
        kept.truncate(if keeps { usize::MAX } else { 0 });
        kept.push(black_box(vec![1u8; MIB]));
        std::thread::sleep(Duration::from_millis(if keeps { 1 } else { 2_000 }));
    }
}

#[test]
fn unbounded_memory_gets_a_verdict() {
    #[seedbed::claim(runs = 1, memory_limit = 64 << 20, each = [true, false])]
    async fn server(sim: Sim, leaks: bool) -> Result {
        let mains: [fn(); 2] = [|| takes_memory(false), || takes_memory(true)];
        beside(&sim, mains[usize::from(leaks)]).await
    }
    let [leaking, sound] = server();
    let words = ["out-of-memory on server", "64 MiB", "takes_memory"];
    assert_verdict(leaking, Status::Failed, &words);
    assert_verdict(sound, Status::Passed, &[]);
}

#[test]
fn unbounded_memory_gets_a_verdict_under_a_lower_limit_of_the_hosts() {
    const TEST: &str = "limits::unbounded_memory_gets_a_verdict_under_a_lower_limit_of_the_hosts";
    #[seedbed::claim(runs = 1)]
    async fn server(sim: Sim) -> Result {
        beside(&sim, || takes_memory(true)).await
    }
    if std::env::var_os("IS_LIMITED").is_some() {
        return assert_verdict(server(), Status::Failed, &["out-of-memory on server"]);
    }
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -v 1000000 && exec "$0" --exact "$1""#]);
    limited.arg(std::env::current_exe().unwrap()).arg(TEST);
    let output = limited.env("IS_LIMITED", "1").output().unwrap();
    assert_says(String::from_utf8_lossy(&output.stdout), &[" 1 passed"]);
}

async fn restart_often(sim: &Sim, main: impl Fn() + 'static) -> Result {
    let server = sim.node("server").process(main).start().await?;
    for _ in 0..40 {
        sleep(Duration::from_secs(1)).await;
        sim.inject(seedbed::Fault::kill(server)).await?.heal().await;
    }
    Ok(())
}

/// In one block, in small ones, and on a thread whose stack the next process gets.
fn hold_six_mebibytes() {
    let small = || Vec::from_iter((0..2048).map(|_| vec![1u8; 1000]));
    let _held = black_box((vec![1u8; 2 * MIB], small()));
    let _more = black_box(std::thread::spawn(small).join());
    seedbed_probe::state!("held", "all");
    std::thread::sleep(Duration::MAX);
}

#[test]
fn the_memory_of_killed_processes_is_given_back() {
    #[seedbed::claim(runs = 1, memory_limit = 64 << 20)]
    async fn restarted(sim: Sim) -> Result {
        restart_often(&sim, hold_six_mebibytes).await
    }
    assert_verdict(restarted(), Status::Passed, &[]);
}

/// Keeps and checks something that each process has allocated.
async fn restart_and_keep_a_block(sim: Sim) -> Result {
    let (give, given) = std::sync::mpsc::channel();
    restart_often(&sim, move || {
        give.send(vec![7u8; MIB / 4]).unwrap();
        hold_six_mebibytes();
    })
    .await?;
    let blocks = Vec::from_iter(given.try_iter());
    assert!(blocks.len() >= 40 && blocks.iter().all(|it| *it == [7; MIB / 4]));
    Ok(())
}

#[test]
fn what_a_killed_process_gave_to_the_test_stays_whole() {
    #[seedbed::claim(runs = 1)]
    async fn restarted(sim: Sim) -> Result {
        restart_and_keep_a_block(sim).await
    }
    assert_verdict(restarted(), Status::Passed, &[]);
}

#[test]
fn a_limit_of_seedbeds_own_is_named_and_blames_nobody_else() {
    #[seedbed::claim(runs = 1, memory_limit = 64 << 20)]
    async fn restarted(sim: Sim) -> Result {
        restart_and_keep_a_block(sim).await
    }
    let (verdict, folder) = judge(restarted());
    let answer = (verdict.status(), verdict.blame());
    assert_eq!(
        answer,
        (Status::Inconclusive, Some(Blame::Seedbed)),
        "{verdict}"
    );
    assert_says(verdict, &["a process that has ended", "raise the limit"]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn more_tokio_nodes_than_glibc_has_keys_for() {
    #[seedbed::claim(runs = 1)]
    async fn many(sim: Sim) -> Result {
        #[tokio::main(flavor = "current_thread")]
        async fn main() {
            std::future::pending().await
        }
        sim.cluster("node", 1_100).process(main).start().await?;
        sleep(Duration::from_secs(1)).await;
        Ok(())
    }
    assert_verdict(many(), Status::Passed, &[]);
}
