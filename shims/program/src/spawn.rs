//! Starting a real process, which is stopped before its first instruction.

use std::ffi::{CString, c_char, c_int, c_void};
use std::io::{self, Error};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null;

use crate::tracee::Tracee;

/// The descriptor under which the process has the vDSO's file, and the next one its executable.
pub(crate) const VDSO_DESCRIPTOR: c_int = 0;
const STACK: usize = 256 << 10;

/// An executable on the host.
pub(crate) enum Source<'a> {
    Path(&'a [u8]),
    Open(BorrowedFd<'a>),
}

pub(crate) enum Refusal {
    Trace(Error),
    Execute(Error),
    Other(Error),
}

/// The child shares the parent's memory until it has executed, and leaves its answer here.
struct Orders {
    parent: i32,
    path: CString,
    descriptors: [c_int; 2],
    args: *const *const c_char,
    env: *const *const c_char,
    refusal: Option<Refusal>,
}

extern "C" fn child(orders: *mut c_void) -> c_int {
    // SAFETY: the parent is suspended, and gave a pointer to these. The lists end in null.
    unsafe {
        let orders = &mut *orders.cast::<Orders>();
        // This covers the moment before `PTRACE_O_EXITKILL` is set.
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        if libc::getppid() != orders.parent {
            return libc::EXIT_FAILURE;
        }
        // A terminal's signals are for the test alone.
        libc::setpgid(0, 0);
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        libc::prctl(libc::PR_SET_TSC, libc::PR_TSC_SIGSEGV);
        if libc::ptrace(libc::PTRACE_TRACEME, 0, 0, 0) != 0 {
            orders.refusal = Some(Refusal::Trace(Error::last_os_error()));
            return libc::EXIT_FAILURE;
        }
        let executable = VDSO_DESCRIPTOR + 1;
        libc::dup2(orders.descriptors[0], VDSO_DESCRIPTOR);
        libc::dup2(orders.descriptors[1], executable);
        libc::syscall(libc::SYS_close_range, executable + 1, c_int::MAX, 0);
        let (path, flags) = (orders.path.as_ptr(), libc::AT_EMPTY_PATH);
        libc::syscall(
            libc::SYS_execveat,
            executable,
            path,
            orders.args,
            orders.env,
            flags,
        );
        orders.refusal = Some(Refusal::Execute(Error::last_os_error()));
    }
    libc::EXIT_FAILURE
}

fn c_strings(strings: &[Vec<u8>]) -> io::Result<(Vec<CString>, Vec<*const c_char>)> {
    let owned = (strings.iter().cloned().map(CString::new)).collect::<Result<Vec<_>, _>>()?;
    let list = owned
        .iter()
        .map(|text| text.as_ptr())
        .chain([null()])
        .collect();
    Ok((owned, list))
}

/// It does not fork, which would have the run copy each of its pages when it next writes to it.
pub(crate) fn spawn(
    source: Source,
    args: &[Vec<u8>],
    env: &[Vec<u8>],
    vdso: BorrowedFd,
) -> Result<Tracee, Refusal> {
    let (args, env) = (
        c_strings(args).map_err(Refusal::Other)?,
        c_strings(env).map_err(Refusal::Other)?,
    );
    let (path, executable) = match source {
        Source::Path(path) => (path, vdso),
        Source::Open(file) => (&[][..], file),
    };
    let mut orders = Orders {
        parent: std::process::id() as i32,
        path: CString::new(path).map_err(|error| Refusal::Other(error.into()))?,
        descriptors: [vdso, executable].map(|file| file.as_raw_fd()),
        args: args.1.as_ptr(),
        env: env.1.as_ptr(),
        refusal: None,
    };
    let mut stack = Vec::<u128>::with_capacity(STACK / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the call returns only once the child is done with the stack and the orders.
    let id = unsafe { libc::clone(child, top.cast(), flags, (&raw mut orders).cast()) };
    if id < 0 {
        return Err(Refusal::Other(Error::last_os_error()));
    }
    let tracee = Tracee::adopt(id);
    orders
        .refusal
        .map_or_else(|| tracee.map_err(Refusal::Trace), Err)
}
