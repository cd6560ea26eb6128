//! Windows in places where a site is easy to overlook.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;

use super::*;

fn on_two_threads(work: impl Fn() + Sync) {
    thread::scope(|scope| {
        scope.spawn(&work);
        scope.spawn(&work);
    });
}

/// What an optimized build makes of `store(load() + 1)`, and with `LOCKED` of `fetch_add`.
#[expect(unsafe_code, reason = "a debug build would not emit it")]
fn increments<const LOCKED: bool>() {
    let count = AtomicU32::new(0);
    // SAFETY: it changes only the atomic.
    on_two_threads(|| unsafe {
        match LOCKED {
            true => std::arch::asm!("lock inc dword ptr [{}]", in(reg) count.as_ptr()),
            false => std::arch::asm!("inc dword ptr [{}]", in(reg) count.as_ptr()),
        }
    });
    assert_eq!(count.load(SeqCst), 2);
}

#[seedbed::test(expect = "panic", runs = 300)]
async fn an_update_is_lost_within_one_instruction(sim: Sim) -> Result {
    run_to_end(&sim, increments::<false>).await
}

#[seedbed::test]
async fn a_locked_instruction_is_never_split(sim: Sim) -> Result {
    run_to_end(&sim, increments::<true>).await
}

trait Count {
    fn add_one(&self);
}

impl Count for Mutex<u32> {
    #[inline(never)]
    fn add_one(&self) {
        let before = *self.lock().unwrap();
        *self.lock().unwrap() = before + 1;
    }
}

#[seedbed::test(expect = "panic", runs = 100)]
async fn an_update_is_lost_in_the_programs_trait_on_a_type_of_stds(sim: Sim) -> Result {
    run_to_end(&sim, || {
        let count = Mutex::new(0);
        on_two_threads(|| count.add_one());
        assert_eq!(count.into_inner().unwrap(), 2);
    })
    .await
}
