//! Programs that know nothing of the simulator, run as process nodes.

#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]

/// Runs each case on the real machine and in a process node. It gets an empty folder.
///
/// The real side also shows that the hooks pass through outside a run.
macro_rules! on_both {
    ($($case:ident,)*) => {$(
        mod $case {
            #[test]
            fn on_linux() -> std::io::Result<()> {
                super::$case(tempfile::tempdir()?.path())
            }

            #[seedbed::test(runs = 4)]
            async fn in_a_process_node(sim: seedbed::Sim) -> seedbed::Result {
                crate::run_to_end(&sim, || super::$case("/tmp".as_ref())).await.map(drop)
            }
        }
    )*};
}

/// Like `on_both`, for cases that need a whole process. Each must print `$printed`, and then end
/// well or by `$signal`.
macro_rules! in_a_process_on_both {
    ($($case:ident prints $printed:literal $(and dies of $signal:path)?,)*) => {$(
        mod $case {
            const SIGNAL: Option<i32> = [$(Some($signal),)? None][0];

            #[test]
            fn on_linux() {
                crate::assert_on_linux(super::$case, $printed, SIGNAL);
            }

            #[seedbed::test(runs = 10)]
            async fn in_a_process_node(sim: seedbed::Sim) -> seedbed::Result {
                crate::assert_in_a_node(&sim, super::$case, $printed, SIGNAL).await
            }
        }
    )*};
}

mod c_runtime;
mod date;
mod determinism;
mod endings;
mod escapes;
mod files;
mod grpc;
mod identity;
mod libraries;
mod manual_pages;
mod mapped;
mod object_store;
mod readiness;
mod signals;
mod socket_options;
mod sockets;
mod std_server;
mod threads;
mod tls;

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Termination;
use std::thread;
use std::time::{Duration, Instant};

use seedbed::time::sleep;
use seedbed::{Claim, Error, Fault, Faults, Node, Outcome, Policy, Result, Sim, Status};

const SECOND: Duration = Duration::from_secs(1);
const MOMENT: Duration = Duration::from_millis(5);

/// Runs `main` on a new node until it ends successfully, and gives its output.
async fn run_to_end<R: Termination>(sim: &Sim, main: impl Fn() -> R + 'static) -> Result<String> {
    let builder = sim.node("program").process(main);
    let node = builder.on_exit(Policy::Allow).start().await?;
    sim.stopped(node).await;
    Ok(sim.output(node))
}

/// Runs the calling test again, in a process that forks to give `main` its only thread.
#[expect(
    unsafe_code,
    reason = "a signal goes to any thread, so libtest's must be left behind"
)]
fn assert_on_linux(main: fn(), printed: &str, signal: Option<i32>) {
    if std::env::var_os("AS_A_PROCESS").is_some() {
        let mut status = 0;
        // SAFETY: libtest's other thread only waits, and `status` is valid for the call.
        unsafe {
            print!("<");
            io::stdout().flush().unwrap();
            if libc::fork() == 0 {
                std::process::exit(std::panic::catch_unwind(main).map_or(101, |()| 0));
            }
            libc::wait(&mut status);
        }
        return println!("> status {}", status & !0x80);
    }
    let folder = tempfile::tempdir().unwrap();
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
    let output = again
        .env("AS_A_PROCESS", "")
        .current_dir(&folder)
        .output()
        .unwrap();
    let expected = format!("<{printed}> status {}\n", signal.unwrap_or(0));
    assert!(
        String::from_utf8_lossy(&output.stdout).contains(&expected),
        "{output:?}"
    );
}

async fn assert_in_a_node(sim: &Sim, main: fn(), printed: &str, signal: Option<i32>) -> Result {
    let on_error = signal.map_or(Policy::Fail, |_| Policy::Allow);
    let builder = sim.node("program").process(main).on_error(on_error);
    let node = builder
        .on_exit(signal.map_or(Policy::Allow, |_| Policy::Fail))
        .start()
        .await?;
    sim.stopped(node).await;
    assert_eq!(sim.output(node).trim_end(), printed.trim_end());
    Ok(())
}

fn wait_for_good() -> ! {
    loop {
        thread::park();
    }
}

/// The claim must fail with that violation, in a report that has all of `words`.
#[track_caller]
fn assert_fails(claim: Claim, violation: &str, words: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let verdict = claim.regressions(&folder).run();
    assert_eq!(verdict.status(), Status::Failed);
    assert_eq!(verdict.violations(), [violation]);
    for word in words {
        assert!(verdict.to_string().contains(word), "it lacks {word:?}");
    }
}
