//! Spin loops without a `pause`, such as `while !ready.load(Acquire) {}`.
//!
//! A timer notices a thread that has been silent for a while, and single-steps it. If its registers
//! go round in a cycle, the loop changes nothing, so it cannot matter when the timer came. The
//! thread gives way at the state of the cycle with the least hash, which is the same in every run.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;
use std::time::Duration;

use seedbed_kernel::hash_bytes;

use super::breakpoint::{BREAKPOINTS, RIP};
use super::pause;
use super::running::{ACTIVITY, holdable, note_activity};
use crate::globals::unswapped;
use crate::{raw, watchdog};

const TICK: Duration = Duration::from_millis(2);
const TRAP_FLAG: i64 = 0x100;
const FLAGS: usize = libc::REG_EFL as usize;
/// The longest cycle that is looked for after so many silent ticks. Each step costs a signal, and
/// most silent threads are only computing.
const CYCLES: [(u32, usize); 4] = [(1, 96), (8, 512), (32, 2_048), (128, 8_192)];
/// Flags that follow a counter in memory never repeat this often.
const REPEATS: usize = 3;

#[derive(Clone, Copy)]
struct Cycle {
    length: usize,
    /// The hash of the state at which to give way, and the sum of those of all its states.
    stop: u64,
    sum: u64,
}

#[derive(Clone, Copy)]
enum Stage {
    Idle,
    /// Looks for a cycle of up to this length.
    Recording(usize),
    Seeking(Cycle),
    /// It has given way, and has since taken so many steps, with this sum.
    Checking(Cycle, usize, u64),
}

struct Stepping {
    stage: Cell<Stage>,
    /// A tick must leave the handler of a step alone.
    is_in_step: Cell<bool>,
    /// The activity that was last seen, and for how many ticks.
    silence: Cell<(u64, u32)>,
    /// The hash of each state, and whether a thread may be held in it. It never has to grow.
    states: RefCell<Vec<(u64, bool)>>,
}

unswapped! {
    static STEPPING: Stepping = Stepping {
        stage: Cell::new(Stage::Idle),
        is_in_step: Cell::new(false),
        silence: Cell::new((0, 0)),
        states: RefCell::new(Vec::new()),
    };
}

/// Call it on the side, and have each step go to [`stepped`].
pub(super) fn install() -> io::Result<()> {
    let room = REPEATS * CYCLES[CYCLES.len() - 1].1;
    STEPPING.states.borrow_mut().reserve(room);
    raw::handle(libc::SIGVTALRM, tick, libc::SA_ONSTACK | libc::SA_RESTART)?;
    watchdog::start_timer(libc::ITIMER_VIRTUAL, TICK)
}

extern "C" fn tick(_: c_int, _: &libc::siginfo_t, context: *mut c_void) {
    let (state, activity) = (&STEPPING, ACTIVITY.get());
    if state.is_in_step.get() {
        return;
    }
    let (seen, ticks) = state.silence.get();
    if seen != activity {
        state.stage.set(Stage::Idle);
        return state.silence.set((activity, 0));
    }
    if !matches!(state.stage.get(), Stage::Idle) || holdable().is_none() {
        return;
    }
    state.silence.set((seen, ticks + 1));
    let ticks = ticks % CYCLES[CYCLES.len() - 1].0 + 1;
    if let Some((_, longest)) = CYCLES.iter().find(|(due, _)| *due == ticks) {
        state.states.borrow_mut().clear();
        state.stage.set(Stage::Recording(*longest));
        // SAFETY: a handler installed with `SA_SIGINFO` is given the interrupted context.
        unsafe { (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[FLAGS] |= TRAP_FLAG };
    }
}

fn hash_of(machine: &libc::mcontext_t) -> u64 {
    const VECTORS: usize = std::mem::offset_of!(libc::_libc_fpstate, _st);
    const END: usize = std::mem::offset_of!(libc::_libc_fpstate, _xmm) + 16 * 16;
    // SAFETY: both are integers, and Linux always saves the floating-point state in the frame.
    let (general, vectors) = unsafe {
        (
            std::slice::from_raw_parts(machine.gregs.as_ptr().cast(), 8 * (FLAGS + 1)),
            std::slice::from_raw_parts(machine.fpregs.cast::<u8>().add(VECTORS), END - VECTORS),
        )
    };
    hash_bytes(general) ^ hash_bytes(vectors)
}

pub(super) fn stepped(context: *mut c_void) {
    // SAFETY: a handler installed with `SA_SIGINFO` is given the interrupted context.
    let machine = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext };
    let (state, hash) = (&STEPPING, hash_of(machine));
    state.is_in_step.set(true);
    compiler_fence(SeqCst);
    let next = match state.stage.get() {
        _ if state.silence.get().0 != ACTIVITY.get() => Stage::Idle,
        Stage::Idle => Stage::Idle,
        Stage::Recording(longest) => record(hash, machine.gregs[RIP], longest),
        Stage::Seeking(cycle) if hash == cycle.stop => give_way(cycle),
        Stage::Seeking(cycle) => Stage::Seeking(cycle),
        Stage::Checking(cycle, steps, sum) => match (steps + 1, sum.wrapping_add(hash)) {
            (steps, sum) if steps < cycle.length => Stage::Checking(cycle, steps, sum),
            (_, sum) if sum == cycle.sum => give_way(cycle),
            _ => Stage::Idle,
        },
    };
    state.stage.set(next);
    compiler_fence(SeqCst);
    state.is_in_step.set(false);
    if let Stage::Idle = next {
        machine.gregs[FLAGS] &= !TRAP_FLAG;
    }
}

fn record(hash: u64, address: i64, longest: usize) -> Stage {
    let is_in_program = BREAKPOINTS.get().is_some_and(|breakpoints| {
        let offset = breakpoints.offset(address);
        offset.is_some_and(|offset| breakpoints.sites.function_at(offset).is_some())
    });
    let mut states = STEPPING.states.borrow_mut();
    states.push((hash, is_in_program && holdable().is_some()));
    if states.len() == longest + 1 && !states[1..].contains(&states[0]) {
        return Stage::Idle;
    }
    if states.len() < REPEATS * longest {
        return Stage::Recording(longest);
    }
    let is_period = |length: &usize| states[*length..] == states[..states.len() - length];
    let cycle = (1..=longest).find(is_period).and_then(|length| {
        let cycle = &states[..length];
        Some(Cycle {
            length,
            stop: cycle.iter().filter(|it| it.1).map(|it| it.0).min()?,
            sum: cycle.iter().fold(0, |sum, it| it.0.wrapping_add(sum)),
        })
    });
    cycle.map_or(Stage::Idle, Stage::Seeking)
}

fn give_way(cycle: Cycle) -> Stage {
    let Some(thread) = holdable() else {
        return Stage::Idle;
    };
    note_activity();
    STEPPING.is_in_step.set(false);
    pause::give_way(thread);
    STEPPING.is_in_step.set(true);
    compiler_fence(SeqCst);
    STEPPING.silence.set((ACTIVITY.get(), 0));
    Stage::Checking(cycle, 0, 0)
}
