//! Priorities and placement. They are only advice, so a change succeeds and the defaults stay.

use crate::guest::{Answer, Call};

/// The system call gives 20 less the nice value.
const DEFAULT_PRIORITY: usize = 20;

pub(super) fn serve(call: &Call) -> Option<Answer> {
    let is_real_time = || matches!(call.int(0), libc::SCHED_FIFO | libc::SCHED_RR);
    Some(match call.number {
        libc::SYS_setpriority
        | libc::SYS_sched_setaffinity
        | libc::SYS_sched_setscheduler
        | libc::SYS_sched_setparam
        | libc::SYS_ioprio_set
        | libc::SYS_ioprio_get
        | libc::SYS_mbind
        | libc::SYS_set_mempolicy => Ok(0),
        libc::SYS_getpriority => Ok(DEFAULT_PRIORITY),
        libc::SYS_sched_getscheduler => Ok(libc::SCHED_OTHER as usize),
        libc::SYS_sched_getparam => call.ptr(1).write(0i32).map(|()| 0),
        libc::SYS_sched_get_priority_min => Ok(is_real_time().into()),
        libc::SYS_sched_get_priority_max => Ok(if is_real_time() { 99 } else { 0 }),
        _ => return None,
    })
}
