//! Shared libraries have locks that all nodes share, so no thread is switched while it may hold one.

#![expect(unsafe_code, reason = "it stands for C code")]

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use super::*;

/// Calls `look` at every chance that it gets, while another thread calls `work` again and again.
fn beside(work: impl Fn() + Sync, look: impl Fn()) {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            (0..20).for_each(|_| work());
            is_done.store(true, SeqCst);
        });
        while !is_done.load(SeqCst) {
            look();
            thread::yield_now();
        }
    });
}

#[seedbed::test(runs = 10)]
async fn a_library_that_calls_a_wrapper_is_not_switched_under_its_lock(sim: Sim) -> Result {
    #[repr(C)]
    struct Functions([*const c_void; 4]);
    unsafe extern "C" {
        fn fopencookie(cookie: usize, mode: *const c_char, all: Functions) -> usize;
        fn ftrylockfile(stream: usize) -> i32;
        fn funlockfile(stream: usize);
    }
    // SAFETY: `write` takes the cookie for its descriptor, and the stream is never closed.
    let main = || unsafe {
        let mut functions = Functions([std::ptr::null(); 4]);
        functions.0[1] = libc::write as *const c_void;
        let stream = fopencookie(1, c"w".as_ptr(), functions);
        let write = || {
            libc::fputs(c".".as_ptr(), stream as _);
            libc::fflush(stream as _);
        };
        beside(write, || {
            assert_eq!(ftrylockfile(stream), 0);
            funlockfile(stream);
        });
    };
    assert_eq!(run_to_end(&sim, main).await?.trim_end(), ".".repeat(20));
    Ok(())
}

#[seedbed::test(runs = 10)]
async fn code_that_the_loader_calls_back_is_not_switched(sim: Sim) -> Result {
    static STEPS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn visit(_: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> i32 {
        STEPS.fetch_add(1, SeqCst);
        std::hint::black_box(Instant::now());
        STEPS.fetch_add(1, SeqCst);
        1
    }
    let main = || {
        // SAFETY: `visit` reads none of its arguments.
        let walk = || assert_eq!(unsafe { libc::dl_iterate_phdr(Some(visit), 0 as _) }, 1);
        beside(walk, || assert_eq!(STEPS.load(SeqCst) % 2, 0));
    };
    run_to_end(&sim, main).await.map(drop)
}

#[seedbed::test(runs = 1)]
async fn a_call_that_is_not_wrapped_is_still_the_programs_own(sim: Sim) -> Result {
    let main = || {
        thread::sleep(SECOND);
        // `abort` offers no switch, so it is reached if the strike is late.
        // SAFETY: it takes no pointer.
        unsafe { libc::sync() };
        std::process::abort()
    };
    let node = sim.node("node").process::<()>(main);
    let node = node.start().await?;
    sim.inject(Fault::kill(node).after(seedbed::Moment::Sync))
        .await?;
    sim.stopped(node).await;
    Ok(())
}
