//! The structs of x86-64 Linux. libc's have padding and pointers, so safe code cannot make them
//! from bytes.

use bytemuck::{Pod, Zeroable};

/// The size of a page of memory.
pub const PAGE: usize = 4096;
/// The id of the one user, and of its group.
pub const USER: u32 = 1000;

/// A thread's general registers: `struct user_regs_struct`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
#[expect(missing_docs, reason = "they have the processor's names")]
pub struct Registers {
    pub r15: usize,
    pub r14: usize,
    pub r13: usize,
    pub r12: usize,
    pub rbp: usize,
    pub rbx: usize,
    pub r11: usize,
    pub r10: usize,
    pub r9: usize,
    pub r8: usize,
    pub rax: usize,
    pub rcx: usize,
    pub rdx: usize,
    pub rsi: usize,
    pub rdi: usize,
    pub orig_rax: usize,
    pub rip: usize,
    pub cs: usize,
    pub eflags: usize,
    pub rsp: usize,
    pub ss: usize,
    pub fs_base: usize,
    pub gs_base: usize,
    pub ds: usize,
    pub es: usize,
    pub fs: usize,
    pub gs: usize,
}

impl Registers {
    /// The arguments of the system call that it has stopped at.
    pub fn args(&self) -> [usize; 6] {
        [self.rdi, self.rsi, self.rdx, self.r10, self.r8, self.r9]
    }
}

macro_rules! structs {
    ($($(#[$more:meta])* $name:ident = $libc:ident { $($($field:ident),+: $type:ty;)* })*) => {$(
        #[derive(Clone, Copy, Pod, Zeroable)]
        #[repr(C)]
        $(#[$more])*
        pub(crate) struct $name {
            $($(pub(crate) $field: $type,)+)*
        }

        const _: () = assert!(size_of::<$name>() == size_of::<libc::$libc>());
    )*};
}

structs! {
    Timespec = timespec { seconds, nanos: i64; }
    Timeval = timeval { seconds, micros: i64; }
    IoVec = iovec { base, len: usize; }
    PollFd = pollfd { fd: i32; events, revents: i16; }
    #[repr(packed)]
    EpollEvent = epoll_event { events: u32; data: u64; }
    Limit = rlimit { soft, hard: u64; }
    Flock = flock { kind, whence: i16; _gap: u32; start, len: i64; pid, _end: i32; }
    Message = msghdr {
        name: usize; name_len, _gap: u32; pieces, count, control, control_len: usize;
        flags, _end: i32;
    }
    Messages = mmsghdr { message: Message; len, _end: u32; }
    Stat = stat {
        device, inode, links: u64; mode, user, group, _gap: u32;
        special_device, size, block_size, blocks: u64;
        accessed, modified, changed: Timespec; _end: [u64; 3];
    }
    // Its times have 32 bits of nanoseconds and 32 of zeros, which is a `Timespec`'s layout.
    Statx = statx {
        mask, block_size: u32; attributes: u64; links, user, group: u32; mode, _gap: u16;
        inode, size, blocks, known_attributes: u64;
        accessed, created, changed, modified: Timespec;
        special_device, device: [u32; 2]; _end: [u64; 14];
    }
    Statfs = statfs {
        kind, block_size, blocks, free, available, files, free_files, id, longest_name,
        fragment_size, flags: u64; _end: [u64; 4];
    }
    Sysinfo = sysinfo {
        uptime: u64; loads: [u64; 3]; memory, free: u64; _shared_and_swap: [u64; 4];
        processes: u64; _high: [u64; 2]; unit: u64;
    }
}
