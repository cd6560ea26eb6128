//! A fault that waits for a rare moment passes over routine ones.

use std::task::Waker;

use super::*;

const ROUTINE: usize = 100;

/// After a warm-up, the node overwrites a block `ROUTINE` times and then does `unusual`. Counts the
/// seeds on which the fault comes during each.
fn taken(context: Context, unusual: impl Fn(&mut Kernel, FileId)) -> [u64; 2] {
    let mut counts = [0; 2];
    for seed in 0..100 {
        let _run = boot(0);
        with(|kernel| {
            kernel.learn_moments(NODE);
            let (file, fault) = (given(kernel, "/log-1", &[0; 1024]), kernel.new_fault());
            let routine = |kernel: &mut Kernel| {
                for _ in 0..ROUTINE {
                    kernel.write_file(file, Some(512), b"x").unwrap();
                    kernel.sync_now(file).unwrap();
                }
            };
            let rare = Rare {
                context,
                odds: 1,
                falloff: 2,
                seed,
            };
            let has_come = |kernel: &mut Kernel| kernel.poll_rare(NODE, fault, rare, Waker::noop());
            routine(kernel);
            assert!(!has_come(kernel));
            routine(kernel);
            let is_early = has_come(kernel);
            unusual(kernel, file);
            counts[usize::from(!is_early)] += u64::from(has_come(kernel));
        });
    }
    counts
}

#[test]
fn a_file_that_grows_for_once_draws_the_fault() {
    for context in [Context::Alone, Context::Pair, Context::Disk] {
        let grow = |kernel: &mut Kernel, file| {
            kernel.write_file(file, Some(1024), b"x").unwrap();
        };
        let [routine, unusual] = taken(context, grow);
        assert!(
            routine <= 5 && routine + unusual == 100,
            "{routine} and {unusual}"
        );
    }
}

#[test]
fn the_next_segment_of_a_log_is_routine_and_another_file_is_not() {
    let overwrite = |path: &'static str| {
        move |kernel: &mut Kernel, _| {
            let file = given(kernel, path, &[0; 1024]);
            kernel.write_file(file, Some(512), b"x").unwrap();
        }
    };
    assert!(taken(Context::Alone, overwrite("/log-2"))[1] <= 5);
    assert!(taken(Context::Alone, overwrite("/index"))[1] >= 95);
}

#[test]
fn a_sync_is_unusual_if_any_write_since_the_last_one_was() {
    let _run = boot(0);
    with(|kernel| {
        kernel.learn_moments(NODE);
        let (file, fault) = (given(kernel, "/pages", &[0; 1024]), kernel.new_fault());
        let rare = Rare {
            context: Context::Unsynced,
            odds: 1,
            falloff: 64,
            seed: 0,
        };
        let has_come = |kernel: &mut Kernel| kernel.poll_rare(NODE, fault, rare, Waker::noop());
        let commit = |kernel: &mut Kernel| {
            for _ in 0..3 {
                kernel.write_file(file, Some(512), b"x").unwrap();
            }
            kernel.begin_sync(file).unwrap();
            kernel.sync_now(file).unwrap();
        };
        commit(kernel);
        assert!(!has_come(kernel));
        commit(kernel);
        kernel.truncate(file, 2048).unwrap();
        assert!(!has_come(kernel));
        commit(kernel);
        assert!(has_come(kernel));
    });
}
