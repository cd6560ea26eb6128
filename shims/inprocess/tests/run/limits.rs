//! A run that meets a limit says which, and whose it is.

use std::hint::black_box;
use std::io::Write;
use std::os::fd::AsRawFd;

use super::*;

const SMALL: u64 = 64 * MIB;

fn run_small(run: &mut Run, main: fn()) -> String {
    seedbed_inprocess::set_limits(Limits {
        memory: SMALL,
        ..LIMITS
    });
    run_node(run, main)
}

#[track_caller]
fn assert_own_limit(ending: Ending, words: &str) {
    let is_named = matches!(&ending.fatal, Some(Fatal::OwnLimit(limit)) if limit.contains(words));
    assert!(is_named && ending.reply.is_some(), "{ending:?}");
}

#[track_caller]
fn assert_ends_well(ending: Ending) {
    assert_eq!((ending.fatal, ending.reply), (None, Some("Code(0)".into())));
}

/// Each round is in the trace, so equal traces end in the same round.
#[inline(never)]
fn grow(mut round: impl FnMut()) {
    loop {
        round();
        println!();
    }
}

fn leak_small_blocks() {
    grow(|| std::mem::forget(black_box(vec![1u8; 20_000])));
}

fn leak_large_blocks() {
    grow(|| std::mem::forget(black_box(vec![1u8; 300_000])));
}

fn leak_untouched_blocks() {
    grow(|| std::mem::forget(black_box(vec![0u8; 16 << 20])));
}

fn fill_a_vector() {
    let mut all = Vec::new();
    grow(|| black_box(&mut all).extend_from_slice(&[1u8; 50_000]));
}

/// This memory is allocated inside the kernel.
fn fill_a_file() {
    let mut file = std::fs::File::create("/tmp/log").unwrap();
    grow(|| file.write_all(&[1; 50_000]).unwrap());
}

#[test]
fn unbounded_memory_ends_at_the_same_point_and_names_its_caller() {
    let scripts: [(Script, &str); 5] = [
        (|run| run_small(run, leak_small_blocks), "leak_small_blocks"),
        (|run| run_small(run, leak_large_blocks), "leak_large_blocks"),
        (
            |run| run_small(run, leak_untouched_blocks),
            "leak_untouched",
        ),
        (|run| run_small(run, fill_a_vector), "fill_a_vector"),
        (|run| run_small(run, fill_a_file), "fill_a_file"),
    ];
    for (script, caller) in scripts {
        let ending = run(script);
        assert_eq!(ending.fatal, Some(Fatal::OutOfMemory(SMALL)), "{caller}");
        assert_eq!(run(script), ending);
        assert!(
            ending.reply.as_ref().unwrap().contains(caller) || !cfg!(debug_assertions),
            "{ending:?}"
        );
    }
}

fn map(len: usize, flags: i32, fd: i32) -> *mut u8 {
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: no address is given.
    let start = unsafe { libc::mmap(std::ptr::null_mut(), len, protection, flags, fd, 0) };
    assert_ne!(start, libc::MAP_FAILED);
    start.cast()
}

fn leak_mappings() {
    const LEN: usize = 4 << 20;
    // SAFETY: the mapping is that long.
    grow(|| unsafe { map(LEN, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1).write_bytes(1, LEN) });
}

#[test]
fn mappings_count_too() {
    let ending = run(|run| run_small(run, leak_mappings));
    assert_eq!(ending.fatal, Some(Fatal::OutOfMemory(SMALL)));
}

#[test]
fn untouched_and_freed_memory_does_not_count() {
    fn main() {
        let _sparse = black_box(vec![0u8; 1 << 30]);
        (0..200).for_each(|_| drop(black_box(vec![1u8; 1 << 20])));
        assert!(Vec::<u8>::new().try_reserve(1 << 40).is_err());
    }
    assert_ends_well(run(|run| run_small(run, main)));
}

#[test]
fn the_memory_of_dead_processes_is_not_blamed_on_the_system() {
    let script: Script = |run| loop {
        seedbed_inprocess::set_limits(Limits {
            memory: SMALL,
            keeps_ended_memory: true,
            ..LIMITS
        });
        run_node(run, || std::mem::forget(black_box(vec![1u8; 4 << 20])));
    };
    assert_own_limit(run(script), "a process that has ended");
}

#[test]
fn the_mappings_of_dead_processes_are_given_back() {
    fn main() {
        let (len, flags) = (8 << 20, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new, and that long.
        unsafe {
            let start = libc::mmap(std::ptr::null_mut(), len, libc::PROT_WRITE, flags, -1, 0);
            start.write_bytes(1, len);
        }
    }
    let script: Script = |run| (0..40).fold(String::new(), |_, _| run_small(run, main));
    assert_ends_well(run(script));
}

#[test]
fn an_allocation_that_the_host_refuses_is_out_of_memory() {
    if is_under("-v 409600") | is_under("-d 409600") {
        let scripts: [Script; 6] = [
            |run| run_node(run, leak_small_blocks),
            |run| run_node(run, leak_large_blocks),
            |run| run_node(run, leak_untouched_blocks),
            |run| run_node(run, fill_a_vector),
            |run| run_node(run, fill_a_file),
            |run| run_node(run, leak_mappings),
        ];
        for script in scripts {
            let ending = run(script);
            assert_eq!(ending.fatal, Some(Fatal::OutOfMemory(400 * MIB)));
            assert!(ending.reply.is_some());
        }
    }
}

#[test]
fn stacks_that_the_host_refuses_name_its_limit() {
    if is_under("-v 1048576") {
        assert_own_limit(
            run(|run| {
                run_node(run, || {
                    (0..1000).for_each(|_| drop(thread::spawn(|| wait_for_good())))
                })
            }),
            "`ulimit -v`",
        );
        // The stacks of the dead do not add up.
        assert_ends_well(run(|run| {
            (0..500).map(|_| run_node(run, || {})).last().unwrap()
        }));
    }
}

#[test]
fn a_mapped_file_that_the_host_refuses_names_its_limit() {
    fn map_files() {
        for name in 0..100 {
            let mut options = std::fs::File::options();
            let options = options.create(true).read(true).write(true);
            let file = options.open(format!("/tmp/{name}")).unwrap();
            file.set_len(1 << 16).unwrap();
            map(1 << 16, libc::MAP_SHARED, file.as_raw_fd());
        }
    }
    let script: Script = |run| run_node(run, map_files);
    if is_under("-n 50") {
        assert_own_limit(run(script), "`ulimit -n`");
    } else if is_under("-f 8") {
        assert_own_limit(run(script), "`ulimit -f`");
    } else if is_under("-Sn 50") {
        assert_ends_well(run(script));
    }
}

#[test]
fn the_hosts_limit_on_cpu_time_is_named() {
    if is_under("-t 2") {
        let spin: Script = |run| run_node(run, || while black_box(true) {});
        assert_own_limit(run(spin), "`ulimit -t`");
    }
}

#[test]
fn a_run_that_keeps_busy_for_too_long_is_a_hang() {
    const SHORT: Duration = Duration::from_millis(50);
    let ending = run(|run| {
        seedbed_inprocess::set_limits(Limits {
            real_time: SHORT,
            ..LIMITS
        });
        run_node(run, || {
            loop {
                thread::sleep(SHORT);
            }
        })
    });
    assert_eq!(ending.fatal, Some(Fatal::Hang(SHORT)));
    assert!(ending.reply.is_some());
}

#[test]
fn keys_of_thread_specific_data_run_out_only_as_on_linux() {
    fn take_all_keys() {
        let (mut key, _std_has_its_own) = (0, thread::current());
        // SAFETY: `key` is valid for the call.
        let mut create = || unsafe { libc::pthread_key_create(&mut key, None) };
        let taken = (0..).take_while(|_| create() == 0).count();
        assert!((1000..=1024).contains(&taken));
        assert_eq!(create(), libc::EAGAIN);
        wait_for_good()
    }
    let ending = run(|run| {
        start("greedy", take_all_keys);
        for name in 0..1100 {
            start(&name.to_string(), || {
                thread::spawn(thread::current).join().unwrap();
                wait_for_good()
            });
        }
        format!("{:?}", run.resume())
    });
    assert_eq!(
        (ending.fatal, ending.reply),
        (None, Some("Deadlock".into()))
    );
}

#[test]
fn seedbeds_own_panic_or_crash_is_not_blamed_on_the_system() {
    let in_the_kernel: Script = |_| with(|_| with(|_| String::new()));
    assert_own_limit(run(in_the_kernel), "Seedbed panicked at");
    let in_a_call: Script = |run| run_node(run, || println!("break the hook"));
    assert_own_limit(run(in_a_call), "while it served `write`");
    fn pass_a_bad_address() {
        // SAFETY: Linux answers this with `EFAULT`.
        unsafe { libc::syscall(libc::SYS_uname, 8) };
    }
    assert_own_limit(
        run(|run| run_node(run, pass_a_bad_address)),
        "served `uname`",
    );
}

#[test]
fn a_recursion_that_overflows_inside_a_call_is_still_the_systems() {
    fn descend() {
        let _ = std::fs::metadata("/tmp/a/b");
        black_box(descend as fn())();
        black_box(());
    }
    let ending = run(|run| run_node(run, || thread::spawn(descend).join().unwrap()));
    assert_eq!(ending.fatal, Some(Fatal::Exit(Exit::Signal(libc::SIGSEGV))));
}
