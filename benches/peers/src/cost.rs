//! What a command costs, with every process that it starts.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// User and system time, in seconds.
    pub cpu: f64,
    /// The most that any one process had resident.
    pub peak_bytes: f64,
}

/// Seedbed's workers outlive the test by a moment, and their time must count.
pub fn adopt_orphans() -> Result<()> {
    // SAFETY: the call takes no pointer.
    let result = unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
    ensure!(result == 0, std::io::Error::last_os_error());
    Ok(())
}

/// Gives `None` if the command needs more than `seconds` of CPU time.
pub fn of(command: &mut Command, seconds: u64) -> Result<Option<Cost>> {
    let limit = libc::rlimit {
        rlim_cur: seconds,
        rlim_max: seconds,
    };
    // SAFETY: `setrlimit` is a bare system call, and the pointer is to the closure's own copy.
    unsafe {
        command.pre_exec(move || match libc::setrlimit(libc::RLIMIT_CPU, &limit) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        })
    };
    command.stdout(Stdio::null()).spawn()?;
    let (mut cost, mut was_killed) = (Cost::default(), false);
    while let Some((status, usage)) = next_to_end() {
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        cost.cpu += seconds(usage.ru_utime) + seconds(usage.ru_stime);
        cost.peak_bytes = cost.peak_bytes.max(usage.ru_maxrss as f64 * 1024.0);
        was_killed |= status == libc::SIGKILL;
        ensure!(status == 0 || was_killed, "{command:?} failed");
    }
    Ok((!was_killed).then_some(cost))
}

fn next_to_end() -> Option<(i32, libc::rusage)> {
    // SAFETY: `rusage` is a struct of integers, and both pointers are to locals.
    unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed());
        (libc::wait4(-1, &mut status, 0, &mut usage) > 0).then_some((status, usage))
    }
}
