//! The one table from a call's number to its handler. A call that is not in it is refused.

use libc::*;
use seedbed_kernel::Errno;

use super::name::Start::{Argument, Here};
use super::{
    child, clone, descriptor, entropy, exec, file, futex, identity, io, limit, memory, message,
    netlink, path, poll, priority, segment, signal, socket, socket_option, status, thread, time,
    timer,
};
use crate::abi::USER;
use crate::call::Call;
use crate::guest::Answer;
use crate::{delivery, frame};

type Handler = fn(&Call) -> Answer;

const UNKNOWN: Handler = |call| call.refuse("at all");

const TABLE: &[Handler; 512] = &{
    let (mut table, mut number) = ([UNKNOWN; _], 0);
    while number < table.len() {
        table[number] = handler(number as i64);
        number += 1;
    }
    table
};

/// Answers `call`, and then has its thread act on any signal that is due.
#[inline]
pub fn serve(call: &Call) -> Answer {
    let handler = TABLE.get(call.number as usize).unwrap_or(&UNKNOWN);
    loop {
        let answer = handler(call);
        if !call.thread.signals.are_due() || is_on_memory(call.number) {
            return answer;
        } else if let Some(answer) = delivery::after_call(call, answer) {
            return answer;
        }
    }
}

/// An allocator makes these calls in the middle of anything, so no other code may run at them.
#[inline]
#[expect(non_upper_case_globals, reason = "the names are libc's")]
pub fn is_on_memory(number: i64) -> bool {
    matches!(
        number,
        SYS_mmap..=SYS_brk | SYS_mremap | SYS_msync | SYS_madvise
    ) || matches!(number, SYS_mlock..=SYS_munlockall | SYS_mlock2)
}

#[expect(non_upper_case_globals, reason = "the names are libc's")]
const fn handler(number: i64) -> Handler {
    match number {
        SYS_read | SYS_pread64 => io::read,
        SYS_readv | SYS_preadv => io::read_vectored,
        SYS_write | SYS_pwrite64 => io::write,
        SYS_writev | SYS_pwritev => io::write_vectored,
        SYS_sendfile => io::send_file,

        SYS_close => descriptor::close,
        SYS_close_range => descriptor::close_range,
        SYS_dup => descriptor::dup,
        SYS_dup2 => descriptor::dup2,
        SYS_dup3 => descriptor::dup3,
        SYS_fcntl => descriptor::fcntl,
        SYS_ioctl => descriptor::ioctl,

        SYS_fsync | SYS_fdatasync => file::sync,
        SYS_sync_file_range => file::sync_range,
        SYS_syncfs => file::sync_its_disk,
        SYS_sync => file::sync_disk,
        SYS_lseek => file::seek,
        SYS_ftruncate => file::truncate,
        SYS_fallocate => file::allocate,
        SYS_flock => file::lock,
        SYS_getdents64 => file::list,
        SYS_fchmod => file::set_mode,
        SYS_fchown => file::set_owner,
        SYS_fadvise64 => file::advise,
        SYS_readahead => file::read_ahead,

        SYS_open => |call| path::open(call, Here, call.int(1), call.int(2)),
        SYS_openat => |call| path::open(call, Argument, call.int(2), call.int(3)),
        SYS_creat => |call| path::open(call, Here, O_CREAT | O_WRONLY | O_TRUNC, call.int(1)),
        SYS_mkdir => |call| path::make_directory(call, Here),
        SYS_mkdirat => |call| path::make_directory(call, Argument),
        SYS_rmdir => |call| path::remove(call, Here, AT_REMOVEDIR),
        SYS_unlink => |call| path::remove(call, Here, 0),
        SYS_unlinkat => |call| path::remove(call, Argument, call.flags(2, AT_REMOVEDIR)?),
        SYS_rename => |call| path::rename(call, Here, 0),
        SYS_renameat => |call| path::rename(call, Argument, 0),
        SYS_renameat2 => |call| path::rename(call, Argument, call.int(4)),
        SYS_link => |call| path::link(call, Here, 0),
        SYS_linkat => path::link_at,
        SYS_symlink => |call| path::symlink(call, Here),
        SYS_symlinkat => |call| path::symlink(call, Argument),
        SYS_readlink => |call| path::read_link(call, Here),
        SYS_readlinkat => |call| path::read_link(call, Argument),
        SYS_truncate => path::truncate,
        SYS_chmod => |call| path::set_mode(call, Here),
        SYS_fchmodat => |call| path::set_mode(call, Argument),
        SYS_utimensat => path::set_times,
        SYS_chdir => path::enter,
        SYS_fchdir => path::enter_open,
        SYS_getcwd => path::working_directory,
        SYS_umask => path::umask,
        SYS_setxattr..=SYS_fremovexattr => |_| Err(Errno::EOPNOTSUPP),

        SYS_stat => |call| status::stat(call, Here, 0),
        SYS_lstat => |call| status::stat(call, Here, AT_SYMLINK_NOFOLLOW),
        SYS_newfstatat => |call| status::stat(call, Argument, call.int(3)),
        SYS_fstat => status::fstat,
        SYS_statx => status::statx,
        SYS_access => |call| status::access(call, Here, 0),
        SYS_faccessat => |call| status::access(call, Argument, 0),
        SYS_faccessat2 => |call| status::access(call, Argument, call.int(3)),
        SYS_chown => |call| status::set_owner(call, Here, 0),
        SYS_lchown => |call| status::set_owner(call, Here, AT_SYMLINK_NOFOLLOW),
        SYS_fchownat => |call| status::set_owner(call, Argument, call.int(4)),
        SYS_statfs => status::statfs,
        SYS_fstatfs => status::fstatfs,

        SYS_socket => socket::open,
        SYS_socketpair => socket::open_pair,
        SYS_bind => |call| netlink::or(call, socket::bind),
        SYS_listen => socket::listen,
        SYS_connect => socket::connect,
        SYS_accept => |call| socket::accept(call, 0),
        SYS_accept4 => |call| socket::accept(call, call.flags(3, O_NONBLOCK | O_CLOEXEC)?),
        SYS_shutdown => socket::shutdown,
        SYS_getsockname => |call| netlink::or(call, socket::local_address),
        SYS_getpeername => socket::peer_address,
        SYS_setsockopt => |call| netlink::or(call, socket_option::set),
        SYS_getsockopt => socket_option::get,
        SYS_sendto => |call| netlink::or(call, message::send_to),
        SYS_recvfrom => |call| netlink::or(call, message::receive_from),
        SYS_sendmsg => |call| netlink::or(call, message::send_one),
        SYS_recvmsg => |call| netlink::or(call, message::receive_one),
        SYS_sendmmsg => message::send_several,
        SYS_recvmmsg => message::receive_several,

        SYS_epoll_create => poll::epoll_create,
        SYS_epoll_create1 => poll::epoll_create1,
        SYS_epoll_ctl => poll::epoll_ctl,
        SYS_epoll_wait => poll::epoll_wait,
        SYS_epoll_pwait => poll::epoll_pwait,
        SYS_epoll_pwait2 => poll::epoll_pwait2,
        SYS_poll => poll::poll,
        SYS_ppoll => poll::ppoll,
        SYS_select => poll::select,
        SYS_pselect6 => poll::pselect,
        SYS_eventfd => |call| poll::eventfd(call, 0),
        SYS_eventfd2 => |call| poll::eventfd(call, call.int(1)),
        SYS_pipe => |call| poll::pipe(call, 0),
        SYS_pipe2 => |call| poll::pipe(call, call.int(1)),
        SYS_timerfd_create => poll::timerfd_create,
        SYS_timerfd_settime => poll::timerfd_settime,
        SYS_timerfd_gettime => poll::timerfd_gettime,

        SYS_mmap => memory::map,
        SYS_munmap => memory::unmap,
        SYS_mremap => memory::remap,
        SYS_msync => memory::sync,
        SYS_mprotect => memory::protect,
        SYS_madvise | SYS_brk => |call| call.guest.change_memory(None),
        // Nothing is ever swapped out.
        SYS_mincore => memory::residence,
        SYS_mlock..=SYS_munlockall | SYS_mlock2 => |_| Ok(0),
        SYS_shmget => segment::get,
        SYS_shmat => segment::attach,
        SYS_shmdt => segment::detach,
        SYS_shmctl => segment::control,

        SYS_clock_gettime => time::clock_gettime,
        SYS_clock_getres => time::clock_getres,
        SYS_gettimeofday => time::gettimeofday,
        SYS_time => time::time,
        SYS_nanosleep => time::nanosleep,
        SYS_clock_nanosleep => time::clock_nanosleep,

        SYS_rt_sigaction => signal::set_action,
        SYS_rt_sigprocmask => signal::change_mask,
        SYS_rt_sigpending => signal::pending,
        SYS_rt_sigtimedwait => signal::take,
        SYS_rt_sigsuspend => signal::suspend,
        SYS_pause => signal::pause,
        SYS_sigaltstack => signal::alternate_stack,
        SYS_kill => signal::kill,
        SYS_tgkill => |call| signal::kill_thread(call, call.int(0), call.int(1), call.int(2)),
        SYS_tkill => |call| signal::kill_thread(call, call.process().id, call.int(0), call.int(1)),
        SYS_rt_sigreturn => |call| frame::pop(call, call.program()),
        SYS_signalfd => |call| signal::open_descriptor(call, 0),
        SYS_signalfd4 => {
            |call| signal::open_descriptor(call, call.flags(3, O_NONBLOCK | O_CLOEXEC)?)
        }
        SYS_alarm => signal::alarm,
        SYS_setitimer => signal::set_timer,
        SYS_getitimer => signal::get_timer,
        SYS_timer_create => timer::create,
        SYS_timer_settime => timer::set,
        SYS_timer_gettime => timer::get,
        SYS_timer_getoverrun => timer::overruns,
        SYS_timer_delete => timer::delete,

        SYS_futex => futex::futex,
        SYS_exit => thread::exit,
        SYS_exit_group => thread::exit_group,
        SYS_sched_yield => thread::give_way,
        SYS_prctl => thread::control,
        SYS_arch_prctl => thread::segment_base,
        SYS_set_tid_address => thread::set_exit_word,
        SYS_set_robust_list => thread::set_robust_list,
        // No thread of a linked `main` is preempted inside a sequence.
        SYS_rseq => |call| call.program.map_or(Ok(0), |_| Err(Errno(ENOSYS))),

        SYS_clone => clone::clone,
        SYS_fork => clone::fork,
        SYS_vfork => clone::vfork,
        SYS_execve => exec::execve,
        SYS_wait4 => child::wait,
        SYS_waitid => child::wait_for_id,
        SYS_getpgrp => |call| Ok(call.process().family.group.get() as usize),
        SYS_getpgid => child::group,
        SYS_setpgid => child::set_group,
        SYS_getsid => child::session,
        SYS_setsid => child::new_session,

        SYS_getrandom => entropy::getrandom,
        SYS_getpid => |call| Ok(call.process().id as usize),
        SYS_gettid => |call| Ok(call.thread.id() as usize),
        SYS_getppid => |call| Ok(call.process().family.parent.get().unwrap_or(1) as usize),
        SYS_getuid | SYS_geteuid | SYS_getgid | SYS_getegid => |_| Ok(USER as usize),
        SYS_getresuid | SYS_getresgid => identity::ids,
        SYS_setuid | SYS_setgid => |call| identity::set_ids(call, 1),
        SYS_setreuid | SYS_setregid => |call| identity::set_ids(call, 2),
        SYS_setresuid | SYS_setresgid => |call| identity::set_ids(call, 3),
        SYS_setgroups | SYS_capset => |_| Err(Errno::EPERM),
        SYS_capget => identity::capabilities,
        SYS_getgroups => identity::groups,
        SYS_times => identity::times,
        SYS_getrusage => identity::usage,
        SYS_getcpu => identity::cpu,
        SYS_sched_getaffinity => identity::affinity,
        SYS_uname => identity::uname,
        SYS_sysinfo => identity::sysinfo,
        SYS_getrlimit => limit::get,
        SYS_setrlimit => limit::set,
        SYS_prlimit64 => limit::exchange,

        SYS_setpriority
        | SYS_sched_setaffinity
        | SYS_sched_setscheduler
        | SYS_sched_setparam
        | SYS_ioprio_set
        | SYS_ioprio_get
        | SYS_mbind
        | SYS_set_mempolicy => |_| Ok(0),
        SYS_getpriority => priority::nice,
        SYS_sched_getscheduler => |_| Ok(SCHED_OTHER as usize),
        SYS_sched_getparam => priority::parameters,
        SYS_sched_get_priority_min => |call| priority::bound(call, 1),
        SYS_sched_get_priority_max => |call| priority::bound(call, 99),

        // glibc, std and the usual crates do the same work with an older call.
        SYS_clone3
        | SYS_membarrier
        | SYS_openat2
        | SYS_preadv2
        | SYS_pwritev2
        | SYS_copy_file_range
        | SYS_pidfd_open
        | SYS_fchmodat2
        | SYS_get_mempolicy
        | SYS_pkey_alloc
        | SYS_futex_waitv
        | SYS_sched_getattr
        | SYS_sched_setattr
        | SYS_process_madvise
        | SYS_mseal
        | SYS_move_pages
        | SYS_name_to_handle_at => |_| Err(Errno(ENOSYS)),
        // As for files that cannot splice. Go and grep copy instead only after this error.
        SYS_splice | SYS_tee | SYS_vmsplice => |_| Err(Errno::EINVAL),
        SYS_mount | SYS_umount2 | SYS_chroot | SYS_pivot_root | SYS_setns | SYS_unshare
        | SYS_sethostname | SYS_settimeofday | SYS_clock_settime | SYS_syslog | SYS_bpf => {
            |call| call.lack("the privileges of root", EPERM)
        }
        SYS_seccomp | SYS_landlock_create_ruleset => |call| call.lack("sandboxes", ENOSYS),
        SYS_perf_event_open => |call| call.lack("performance counters", ENOSYS),
        SYS_userfaultfd => |call| call.lack("userfaultfd", ENOSYS),
        SYS_keyctl | SYS_add_key | SYS_request_key => |call| call.lack("keyrings", ENOSYS),
        SYS_process_vm_readv => |call| call.lack("process_vm_readv", ENOSYS),
        SYS_io_uring_setup => |call| call.lack("io_uring", ENOSYS),
        SYS_io_setup => |call| call.lack("asynchronous I/O (`io_setup`)", ENOSYS),
        SYS_inotify_init | SYS_inotify_init1 => |call| call.lack("inotify", ENOSYS),
        SYS_memfd_create => |call| call.lack("memfd_create", ENOSYS),
        _ => UNKNOWN,
    }
}
