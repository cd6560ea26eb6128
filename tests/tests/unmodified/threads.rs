//! Threads: their order, their waits and their own variables.

use std::cell::{Cell, OnceCell};
use std::fs;
use std::sync::{Arc, Barrier, Condvar, Mutex, RwLock, mpsc};

use super::*;

on_both! {
    each_thread_has_its_own_thread_locals_and_drops_them,
    locks_and_condition_variables_hand_over,
    a_wait_times_out_no_sooner_than_it_should,
    a_loop_that_spins_still_sees_time_pass,
    a_thread_can_ask_for_a_lower_priority,
}

#[expect(unsafe_code, reason = "it stands for a C library's pool of threads")]
fn a_thread_can_ask_for_a_lower_priority(_: &Path) -> io::Result<()> {
    const IDLE_IO: i32 = 3 << 13;
    // SAFETY: the pointers are to locals, and all zeros is a valid `sched_param`.
    let lower = || unsafe {
        let (own, mut policy, mut setting) = (libc::pthread_self(), -1, std::mem::zeroed());
        assert_eq!(
            libc::pthread_getschedparam(own, &mut policy, &mut setting),
            0
        );
        assert_eq!(setting.sched_priority, libc::sched_get_priority_max(policy));
        assert_eq!(libc::sched_get_priority_max(libc::SCHED_FIFO), 99);
        assert!((-20..20).contains(&libc::getpriority(libc::PRIO_PROCESS, 0)));
        assert_eq!(libc::setpriority(libc::PRIO_PROCESS, 0, 19), 0);
        assert_eq!(libc::sched_setscheduler(0, libc::SCHED_BATCH, &setting), 0);
        assert_eq!(libc::syscall(libc::SYS_ioprio_set, 1, 0, IDLE_IO), 0);
    };
    thread::spawn(lower).join().unwrap();
    Ok(())
}

fn each_thread_has_its_own_thread_locals_and_drops_them(_: &Path) -> io::Result<()> {
    thread_local! {
        static NUMBER: Cell<u32> = const { Cell::new(0) };
        static HELD: OnceCell<Arc<()>> = const { OnceCell::new() };
    }
    let shared = Arc::new(());
    let threads = [1, 2, 3].map(|number| {
        let shared = shared.clone();
        thread::spawn(move || {
            NUMBER.set(number);
            HELD.with(|held| held.set(shared)).unwrap();
            thread::sleep(MOMENT);
            NUMBER.get()
        })
    });
    assert_eq!(threads.map(|thread| thread.join().unwrap()), [1, 2, 3]);
    assert_eq!((NUMBER.get(), Arc::strong_count(&shared)), (0, 1));
    Ok(())
}

fn locks_and_condition_variables_hand_over(_: &Path) -> io::Result<()> {
    let (turn, changed, start) = (Mutex::new(0), Condvar::new(), Barrier::new(4));
    let order = RwLock::new(Vec::new());
    let take_turn = |own| {
        start.wait();
        let turn = changed.wait_while(turn.lock().unwrap(), |turn| *turn != own);
        order.write().unwrap().push(own);
        thread::sleep(MOMENT);
        *turn.unwrap() += 1;
        changed.notify_all();
    };
    thread::scope(|threads| {
        for own in (0..4).rev() {
            threads.spawn(move || take_turn(own));
        }
    });
    assert_eq!(*order.read().unwrap(), [0, 1, 2, 3]);
    Ok(())
}

fn a_wait_times_out_no_sooner_than_it_should(_: &Path) -> io::Result<()> {
    let (began, (_sender, silent), lock) = (Instant::now(), mpsc::channel::<()>(), Mutex::new(()));
    assert!(silent.recv_timeout(MOMENT).is_err());
    let waited = Condvar::new().wait_timeout_while(lock.lock().unwrap(), MOMENT, |()| true);
    assert!(waited.unwrap().1.timed_out());
    assert!(began.elapsed() >= 2 * MOMENT);
    Ok(())
}

fn a_loop_that_spins_still_sees_time_pass(_: &Path) -> io::Result<()> {
    let (began, sleeper) = (Instant::now(), thread::spawn(|| thread::sleep(MOMENT)));
    while !sleeper.is_finished() {
        thread::yield_now();
    }
    assert!(began.elapsed() >= MOMENT);
    let sleeper = thread::spawn(|| thread::sleep(MOMENT));
    while !sleeper.is_finished() || began.elapsed() < 3 * MOMENT {
        std::hint::black_box(Instant::now());
    }
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn a_sleep_takes_simulated_time(sim: Sim) -> Result {
    run_to_end(&sim, || thread::sleep(3000 * SECOND)).await?;
    assert_eq!(sim.elapsed().as_secs(), 3000);
    Ok(())
}

/// Each thread reads, makes a system call that never waits, and writes.
fn count_twice(holds_the_lock: bool) {
    let (count, lock) = (Mutex::new(0), Mutex::new(()));
    let add_one = || {
        let _held = holds_the_lock.then(|| lock.lock());
        let read = *count.lock().unwrap();
        assert!(fs::exists("/tmp").unwrap());
        *count.lock().unwrap() = read + 1;
    };
    thread::scope(|threads| drop([threads.spawn(add_one), threads.spawn(add_one)]));
    assert_eq!(*count.lock().unwrap(), 2);
}

#[seedbed::test(expect = "panic")]
async fn a_switch_at_a_system_call_exposes_a_lost_update(sim: Sim) -> Result {
    run_to_end(&sim, || count_twice(false)).await.map(drop)
}

#[seedbed::test]
async fn a_lock_that_is_held_across_a_system_call_excludes(sim: Sim) -> Result {
    run_to_end(&sim, || count_twice(true)).await.map(drop)
}

#[seedbed::claim]
async fn takes_two_locks_in_both_orders(sim: Sim) -> Result {
    static LOCKS: [Mutex<()>; 2] = [const { Mutex::new(()) }; 2];
    let main = || {
        for (name, first) in [("payer", 0), ("payee", 1)] {
            thread::Builder::new().name(name.into()).spawn(move || {
                let _first = LOCKS[first].lock();
                thread::sleep(MOMENT);
                drop(LOCKS[1 - first].lock());
            })?;
        }
        std::net::TcpListener::bind("0.0.0.0:80")?
            .accept()
            .map(drop)
    };
    run_to_end(&sim, main).await.map(drop)
}

#[test]
fn a_deadlock_names_each_thread_and_what_it_waits_for() {
    let words = [
        "program: thread \"payer\" waits for a lock",
        "program: thread \"payee\" waits for a lock",
        "program: the main thread waits for a connection to accept",
    ];
    assert_fails(takes_two_locks_in_both_orders(), "deadlock", &words);
}

#[seedbed::test(expect = "endless-loop", cpu_limit = SECOND / 5)]
async fn a_thread_that_never_makes_a_call_is_reported(sim: Sim) -> Result {
    let main = || while std::hint::black_box(true) {};
    run_to_end(&sim, main).await.map(drop)
}
