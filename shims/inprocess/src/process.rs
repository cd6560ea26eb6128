//! Starting and stopping the program of a process node.

use std::ffi::{CString, OsString, c_char};
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;

use seedbed_kernel::{Exit, NodeId, Process, panic_message, report_panic, with};

use crate::globals::unswitched;
use crate::host::InProcess;
use crate::host_limits::MAIN_STACK;
use crate::image::{self, Layout};
use crate::program::{Program, environ};
use crate::state::isolation;
use crate::symbol::life;
use crate::symbol::streams::stdout;
use crate::{exit, thread};

/// What a Rust program exits with when its main thread panics.
const PANIC_STATUS: i32 = 101;

/// How to start a process.
pub struct Launch {
    /// Its arguments, the program's name first.
    pub args: Vec<OsString>,
    /// Its environment, beyond what every program gets.
    pub env: Vec<(OsString, OsString)>,
    /// Its entry point.
    pub main: Rc<dyn Fn() -> Exit>,
}

/// A C list of strings, which lives as long as the run.
fn c_list(strings: impl IntoIterator<Item = OsString>) -> Result<&'static [*const c_char], String> {
    let to_c = |text: OsString| match CString::new(text.into_vec()) {
        Ok(text) => Ok(text.into_raw().cast_const()),
        Err(error) => Err(format!(
            "{:?} contains a NUL byte",
            String::from_utf8_lossy(&error.into_vec())
        )),
    };
    let list: Result<Vec<_>, _> = strings
        .into_iter()
        .map(to_c)
        .chain([Ok(std::ptr::null())])
        .collect();
    Ok(list?.leak())
}

fn environment(
    host: &str,
    own: Vec<(OsString, OsString)>,
) -> Result<&'static [*const c_char], String> {
    let mut all = seedbed_linux::environment(host);
    all.extend(own);
    c_list(
        all.into_iter()
            .map(|(name, value)| [name, value].join("=".as_ref())),
    )
}

/// Does what the C runtime and std do before `main`. The statics must be fresh.
fn prepare(args: &'static [*const c_char], environment: &'static [*const c_char]) {
    // SAFETY: both lists come from `c_list`, and this runs first in each program.
    unsafe {
        environ = environment.as_ptr();
        image::construct(args, environment.as_ptr());
    }
    panic::set_hook(Box::new(|panic| {
        crate::crash::claim_panic(panic);
        if let Some(thread) = isolation().running_thread() {
            thread.panic_reported.set(true);
        }
        unswitched(|| {
            let place = panic.location().map(ToString::to_string);
            report_panic(panic_message(panic.payload()), place);
        });
    }));
}

pub(crate) fn prepare_test_program() {
    let lists =
        c_list(["test".into()]).and_then(|args| Ok((args, environment("test", Vec::new())?)));
    let (args, environment) = lists.expect("there is no NUL");
    prepare(args, environment);
    // All nodes share C's standard output, so it must not keep what one of them wrote.
    // SAFETY: nothing has used the stream yet, and no buffer is given.
    unsafe { libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IONBF, 0) };
}

/// Starts the main thread of `owner`, with fresh statics.
///
/// # Errors
/// Says why the program cannot run as a process node, and what to do.
pub fn start_process(owner: Process, launch: Launch) -> Result<(), String> {
    let state = isolation();
    if state.foreign_allocator.get() {
        return Err(
            "a process node cannot use this global allocator, whose state all nodes would \
             share; mimalloc, jemalloc and snmalloc work. Put `#[cfg(not(test))]` on the `#[global_allocator]`"
                .into(),
        );
    }
    let args = c_list(launch.args)?;
    let environment = environment(&with(|kernel| kernel.name(owner.node).clone()), launch.env)?;
    let program = Rc::new(Program::new(state.system.new_process(&InProcess)));
    Layout::get().make_room(&mut program.image.borrow_mut());
    Layout::get().make_room(&mut state.test_program.image.borrow_mut());
    let main = move || {
        prepare(args, environment);
        let ended = panic::catch_unwind(AssertUnwindSafe(&*launch.main));
        // As for a real program, there is nowhere to report that this failed.
        let _ = std::io::stdout().flush();
        life::clean_up();
        exit::end(ended.unwrap_or(Exit::Code(PANIC_STATUS)))
    };
    state
        .programs
        .borrow_mut()
        .insert(owner.node, program.clone());
    state.starting.set(Some((program, owner)));
    thread::create(MAIN_STACK, Box::new(main))
        .map_err(|errno| format!("no room for a main thread (errno {})", errno.0))
}

/// Puts what `node` has stored to mapped files in its page cache, for the test to read.
pub fn before_reading(node: NodeId) {
    isolation().system.write_back(node);
}

/// Call this before the process on `node` is killed or loses power. Its stores to mapped files
/// are in the page cache by then.
pub fn before_stop(node: NodeId) {
    isolation().system.before_stop(node);
    thread::bury(node);
    if let Some(program) = isolation().programs.borrow_mut().remove(&node) {
        program.image.take();
        program.memory.give_back();
    }
}
