//! A program sees the same in a node as on the real kernel.

use std::process::Command;

use crate::{BARE, CASES, output};

macro_rules! on_both {
    ($($case:ident,)*) => {$(
        #[test]
        fn $case() {
            #[seedbed::claim(runs = 10)]
            async fn in_a_node(sim: seedbed::Sim) -> seedbed::Result {
                let real = concat!(env!("CARGO_TARGET_TMPDIR"), "/", stringify!($case));
                sim.copy_from_host(real)?;
                let simulated = output(&sim, &[CASES, stringify!($case)]).await?;
                assert_eq!(simulated, std::fs::read_to_string(real)?);
                Ok(())
            }
            record_real_output(stringify!($case));
            let verdict = crate::verdict(in_a_node());
            assert_eq!(verdict.status(), seedbed::Status::Passed, "{verdict}");
        }
    )*};
}

fn record_real_output(case: &str) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut command = Command::new(CASES);
    command
        .arg(case)
        .current_dir(&folder)
        .env_clear()
        .env("PATH", "/usr/bin:/bin");
    let real = command.output().unwrap();
    assert!(real.status.success() && !real.stdout.is_empty(), "{real:?}");
    std::fs::write(folder.path().with_file_name(case), real.stdout).unwrap();
}

on_both! {
    children_are_waited_for_once,
    a_killed_process_closes_what_its_threads_wait_on,
    groups_and_sessions_take_signals,
    exec_keeps_what_linux_keeps,
    commands_are_spawned,
    handlers_have_frames,
    signals_interrupt_and_restart,
    timers_and_signalfd_deliver,
    memory_is_shared,
    locks_end_with_their_process,
    a_circle_of_record_locks_is_refused,
    what_is_not_on_the_disk_has_an_identity,
    descriptors_are_passed,
    spin_loops_give_way,
    probes_get_plain_answers,
}

#[seedbed::test(runs = 1)]
async fn a_static_executable_needs_no_library(sim: seedbed::Sim) -> seedbed::Result {
    assert_eq!(output(&sim, &[BARE]).await?, "bare\n");
    Ok(())
}
