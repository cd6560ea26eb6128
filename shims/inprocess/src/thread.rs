//! Making threads, and running each as a task.
//!
//! glibc builds the stack and the thread-local block, as for a real thread. Its `clone` is answered
//! with a task that switches to that stack when polled, so one scheduler orders tasks and threads.

use std::arch::naked_asm;
use std::cell::Cell;
use std::ffi::c_void;
use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll};

use seedbed_kernel::{Errno, NodeId, Origin, with};
use seedbed_linux::{Answer, PAGE};

use crate::coroutine::{Thread, switch};
use crate::globals::is_isolated;
use crate::lock_holders::{LOCK_HOLDERS, Taker};
use crate::raw_call::RawCall;
use crate::state::isolation;
use crate::{arena, aside, raw, reclaim};

/// What Rust gives a spawned thread.
const DEFAULT_STACK: usize = 2 << 20;
/// The x87 control word and MXCSR that a process starts with, as `switch` keeps them.
const DEFAULT_FLOATS: usize = 0x037f << 32 | 0x1f80;

/// Where a new thread begins: it returns from `clone` with 0, as a real one would.
#[unsafe(naked)]
unsafe extern "C" fn begin() {
    naked_asm!(
        "mov rbx, rsp", "and rsp, -16", "call {adopt}", "mov rsp, rbx",
        "xor eax, eax", "jmp r12",
        adopt = sym adopt,
    )
}

/// Puts the kernel in reach of the new thread, so that its calls and wakers need no other door.
extern "C" fn adopt() {
    if let Some(kernel) = isolation().kernel.get() {
        kernel.clone().enter();
    }
}

pub(crate) fn is_for_a_thread(clone: &RawCall) -> bool {
    const THREAD: i32 = libc::CLONE_VM | libc::CLONE_THREAD | libc::CLONE_SETTLS;
    clone.int(0) & THREAD == THREAD
}

/// Answers a `clone` for a thread, whose caller goes on at `resume_at` and has `floats`.
pub(crate) fn clone(call: &RawCall, resume_at: usize, floats: &libc::_libc_fpstate) -> Answer {
    let state = isolation();
    let starting = state.starting.take();
    let inherited = usize::from(floats.cwd) << 32 | floats.mxcsr as usize;
    let frame = [
        starting.as_ref().map_or(inherited, |_| DEFAULT_FLOATS),
        call.word(4),
        0,
        0,
        0,
        resume_at,
        0,
        0,
        begin as *const () as usize,
    ];
    let stack = call.word(1) - size_of_val(&frame);
    // SAFETY: the caller gave this stack to the new thread, which has not used it yet.
    unsafe { (stack as *mut [usize; 9]).write(frame) };

    let Some(kernel_process) = state
        .kernel
        .get()
        .map(|_| with(|kernel| kernel.current_process()))
    else {
        state.scheduler_stack.set(stack);
        return Ok(tell_id(call, state.tasks.id()));
    };
    let (program, owner) =
        starting.unwrap_or_else(|| (state.running_program().clone(), kernel_process));
    let linux = program
        .process
        .new_thread(owner.node, state.caller(), call.word(3));
    let id = linux.id();
    program.threads_started.update(|count| count + 1);
    let origin = match program.threads_started.get() {
        1 if program.has_own_image() => "the main thread".to_owned(),
        count => format!("thread {count}"),
    };
    let thread: &Thread = Box::leak(Box::new(Thread {
        linux,
        program,
        task: Cell::new(None),
        panic_reported: Cell::new(false),
        spin: Cell::default(),
        other_stack: Cell::new(stack),
        is_running: Cell::new(false),
        finished: Cell::new(false),
    }));
    aside::on_side_heap(|| {
        let stacks = &state.stacks;
        stacks.lengths.borrow_mut().extend(stacks.newest.take());
        state.threads.borrow_mut().insert((owner.node, id), thread)
    });
    seedbed_kernel::spawn_thread(owner, Origin::Named(origin.into()), Coroutine(thread));
    if thread.program.threads_started.get() == 2 && thread.program.has_own_image() {
        crate::switch::note_second_thread(owner.node);
    }
    Ok(tell_id(call, id))
}

fn tell_id(clone: &RawCall, id: i32) -> usize {
    if clone.int(0) & libc::CLONE_PARENT_SETTID != 0 {
        // SAFETY: with that flag, the caller gives a place for the id.
        unsafe { (clone.word(2) as *mut i32).write(id) };
    }
    id as usize
}

struct Coroutine(&'static Thread);

impl Future for Coroutine {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let (state, thread) = (isolation(), self.0);
        if thread.task.get().is_none() {
            thread.task.set(with(|kernel| kernel.current_task_serial()));
            thread.linux.set_waker(cx.waker());
        }
        LOCK_HOLDERS.look(Taker::Task);
        state.running.set(Some(thread));
        state.swap_in(&thread.program);
        crate::switch::before_turn();
        thread.is_running.set(true);
        if thread.program.has_own_image() {
            thread.program.memory.enter();
        }
        // SAFETY: the thread is suspended in `switch`, or has the frame that `clone` built.
        unsafe { switch(thread.other_stack.as_ptr()) };
        arena::leave();
        thread.is_running.set(false);
        state.running.set(None);
        LOCK_HOLDERS.look(Taker::Thread(thread));
        if thread.finished.get() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}

/// Ends the running thread alone. glibc may then give its stack to another.
pub(crate) fn exit() -> ! {
    let state = isolation();
    let thread = state.running_thread().expect("only a thread can exit");
    state
        .threads
        .borrow_mut()
        .remove(&(thread.linux.node(), thread.linux.id()));
    thread.finish()
}

/// Forgets the threads of `node`, which never run again, and gives back the unused part of each
/// stack. The rest stays, as glibc and other nodes may point into it.
pub(crate) fn bury(node: NodeId) {
    let state = isolation();
    let (mut threads, stacks) = (state.threads.borrow_mut(), state.stacks.lengths.borrow());
    let is_running = |thread: &Thread| {
        state
            .running_thread()
            .is_some_and(|it| std::ptr::eq(it, thread))
    };
    let dead = threads.extract_if((node, 0)..=(node, i32::MAX), |_, thread| {
        !is_running(thread)
    });
    for (_, thread) in dead {
        thread.linux.forget();
        let unused_below = thread.other_stack.get() / PAGE * PAGE;
        if let Some((&start, &len)) = stacks.range(..unused_below).next_back()
            && unused_below < start + len
            && (start..start + len).contains(&thread.linux.exit_word())
        {
            reclaim::note_kept(start + len - unused_below);
            // SAFETY: the stack holds this thread's block, and nothing is below its pointer.
            unsafe { raw::syscall(libc::SYS_munmap, [start, unused_below - start]) };
        }
    }
}

/// Starts a detached thread, without touching any of std's statics.
pub(crate) fn create(stack_size: usize, body: Box<dyn FnOnce()>) -> Answer<()> {
    extern "C" fn start(body: *mut c_void) -> *mut c_void {
        // SAFETY: `create` passed a box of this type, and gave it up.
        (unsafe { Box::from_raw(body.cast::<Box<dyn FnOnce()>>()) })();
        std::ptr::null_mut()
    }
    // SAFETY: the attributes are initialized before use. `body` need not be `Send`, as the new
    // thread shares this OS thread and runs only when its creator is suspended.
    let errno = unsafe {
        let (mut attributes, mut handle) = (std::mem::zeroed(), 0);
        libc::pthread_attr_init(&mut attributes);
        libc::pthread_attr_setstacksize(&mut attributes, stack_size);
        libc::pthread_attr_setdetachstate(&mut attributes, libc::PTHREAD_CREATE_DETACHED);
        libc::pthread_create(
            &mut handle,
            &attributes,
            start,
            Box::into_raw(Box::new(body)).cast(),
        )
    };
    if errno == 0 {
        Ok(())
    } else {
        Err(Errno(errno))
    }
}

/// Runs `body` on a simulated thread of the current node, where it may block.
///
/// # Panics
/// Unless [`is_isolated`](crate::is_isolated).
pub fn spawn_thread(origin: Origin, body: impl FnOnce() + 'static) {
    assert!(is_isolated(), "simulated threads need a worker process");
    let named = move || {
        with(|kernel| kernel.rename_current_task(origin));
        body();
    };
    create(4 * DEFAULT_STACK, Box::new(named)).expect("there is room for another stack");
}

/// Leaves the process's first thread for good, for the scheduler's, which `clone` has prepared.
pub(crate) fn enter_scheduler() -> ! {
    // SAFETY: `clone` built a frame there.
    unsafe { switch(isolation().scheduler_stack.as_ptr()) };
    unreachable!("nothing switches back to the first thread")
}
