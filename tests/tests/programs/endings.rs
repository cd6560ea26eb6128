//! How a program's run can go wrong, what the verdict then says, and that nothing is left behind.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use seedbed::{Blame, Policy, Result, Sim};

use crate::{HABITS, STORE, assert_fails, node, output, output_of, test_alone};

macro_rules! endings {
    ($($test:ident: $command:expr => $name:literal, $blame:ident, $words:expr;)*) => {$(
        #[test]
        fn $test() {
            #[seedbed::claim]
            async fn claim(sim: Sim) -> Result {
                output(&sim, &$command).await.map(drop)
            }
            let claim = claim().cpu_limit(Duration::from_millis(300)).step_limit(40_000);
            let blame = assert_fails(claim.memory_limit(64 << 20), $name, &$words);
            assert_eq!(blame, Some(Blame::$blame));
        }
    )*};
}

endings! {
    an_exit_status_fails_the_run: ["sh", "-c", "echo sorry; exit 3"] => "exit", System, ["status 3", "sorry"];
    a_crash_names_its_function: [HABITS, "crashes"] => "crash", System, ["in crashes, at 0x"];
    a_parent_cannot_hide_a_crash: [HABITS, "has_a_child_that_crashes"] => "panic", System, ["crashed with SIGSEGV"];
    an_endless_loop_names_its_function: [HABITS, "counts_for_ever"] => "endless-loop", System, ["in counts_for_ever"];
    so_does_a_spin_that_nothing_can_end: [HABITS, "spins_alone"] => "endless-loop", System, ["is spinning in main"];
    endless_calls_are_a_livelock: [HABITS, "calls_for_ever"] => "livelock", System, ["(habits)"];
    a_leak_meets_the_limit: [HABITS, "leaks"] => "out-of-memory", System, ["64 MiB"];
    a_call_that_is_not_simulated_is_named: [HABITS, "queues"] => "not-simulated", Environment, ["msgget"];
    a_missing_program_is_named: ["no-such-server"] => "environment", Environment, ["\"no-such-server\" on the test's `PATH`"];
    so_is_a_missing_path: ["/opt/no/server"] => "environment", Environment, ["cannot run /opt/no/server"];
    so_is_a_file_that_cannot_run: ["./Cargo.toml"] => "environment", Environment, ["not a file that may be executed"];
    so_is_a_nul_byte: ["sh", "a\0b"] => "environment", Environment, ["NUL"];
}

#[seedbed::test(runs = 1)]
async fn a_policy_can_allow_a_child_to_crash(sim: Sim) -> Result {
    let parent = node(&sim, "parent", &[HABITS, "has_a_child_that_crashes"]);
    let output = output_of(&sim, parent.on_panic(Policy::Allow)).await?;
    assert!(output.contains("gets signal 11"), "{output}");
    Ok(())
}

#[test]
fn a_claim_cannot_end_beside_a_spinning_child() {
    #[seedbed::claim]
    async fn claim(sim: Sim) -> Result {
        node(&sim, "parent", &[HABITS, "has_a_child_that_spins"])
            .start()
            .await?;
        seedbed::time::sleep(Duration::from_millis(100)).await;
        Ok(())
    }
    assert_fails(claim(), "endless-loop", &["is spinning in main"]);
}

#[test]
fn a_panic_of_one_thread_fails_the_run() {
    #[seedbed::claim]
    async fn claim(sim: Sim) -> Result {
        node(&sim, "store", &[STORE])
            .ready_on_port(80)
            .start()
            .await?;
        let _closed = crate::faults::ask("store", "panic").await;
        Ok(())
    }
    assert_fails(claim(), "panic", &["it was asked to", "guests/store.rs:"]);
}

#[test]
fn a_linked_main_that_spawns_is_pointed_to_programs() {
    #[seedbed::claim]
    async fn claim(sim: Sim) -> Result {
        let main = || std::process::Command::new("true").status().map(drop);
        output_of(&sim, sim.node("linked").process(main))
            .await
            .map(drop)
    }
    assert_fails(claim(), "not-simulated", &["`.program(path)`"]);
}

#[seedbed::test(runs = 1)]
#[ignore = "another test runs it, and kills it"]
async fn lingers(sim: Sim) -> Result {
    output(&sim, &[HABITS, "lingers"]).await.map(drop)
}

/// Those that are not zombies.
fn lingering_guests() -> usize {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let commands = processes.filter_map(|it| std::fs::read(it.path().join("cmdline")).ok());
    commands
        .filter(|it| *it == format!("{HABITS}\0lingers\0").as_bytes())
        .count()
}

#[test]
fn no_guest_outlives_a_test_that_is_killed() {
    let wait_for = |is_done: fn(usize) -> bool| {
        let look = |_| {
            std::thread::sleep(Duration::from_millis(10));
            is_done(lingering_guests())
        };
        assert!((0..6_000).any(look));
    };
    let mut test = test_alone("endings::lingers")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_for(|count| count >= 2);
    test.kill().unwrap();
    test.wait().unwrap();
    wait_for(|count| count == 0);
}

#[seedbed::test(runs = 1)]
#[ignore = "another test runs it, in a sandbox"]
async fn runs_a_program(sim: Sim) -> Result {
    output(&sim, &["true"]).await.map(drop)
}

#[test]
#[expect(unsafe_code, reason = "it stands for a container's runtime")]
fn a_sandbox_without_ptrace_is_named_with_the_remedy() {
    let step = |code: u32, skip, k| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip,
        k,
    };
    let mut filter = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_ptrace as u32),
        step(
            libc::BPF_RET,
            0,
            libc::SECCOMP_RET_ERRNO | libc::EPERM as u32,
        ),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let mut test = test_alone("endings::runs_a_program");
    // SAFETY: it only makes system calls, with a filter that outlives them.
    unsafe {
        test.pre_exec(move || {
            let program = libc::sock_fprog {
                len: 4,
                filter: filter.as_mut_ptr(),
            };
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program);
            Ok(())
        });
    }
    let output = test.output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        !output.status.success() && said.contains("SYS_PTRACE"),
        "{said}"
    );
    assert!(said.contains("CANNOT RUN"), "{said}");
}
