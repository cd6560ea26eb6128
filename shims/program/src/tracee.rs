//! One real process under ptrace. All of this needs the real kernel in reach.

use std::cell::Cell;
use std::ffi::{c_int, c_long, c_uint};
use std::io::{self, Error};

use seedbed_linux::Registers;

/// The note that `PTRACE_GETREGSET` knows the `xsave` area by.
const NT_X86_XSTATE: usize = 0x202;
/// More than any processor's `xsave` area.
const LARGEST_STATE: usize = 32 << 10;
/// What a stop at a system call adds to `SIGTRAP`.
const AT_CALL: c_int = 0x80;

/// It is stopped whenever the simulator runs, and is killed when this is dropped.
pub(crate) struct Tracee {
    id: i32,
    has_ended: Cell<bool>,
    /// The core that it is pinned to.
    pub(crate) core: Cell<Option<usize>>,
    state_size: Cell<usize>,
}

/// Why a tracee has stopped.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stop {
    /// At a system call, which Linux will not carry out.
    Call,
    /// An instruction raised this signal, with `si_code` and `si_addr`.
    Fault {
        signal: i32,
        code: i32,
        address: usize,
    },
    /// A signal came from anywhere else. It is never delivered.
    Signal(i32),
}

/// How far a tracee is to run, if no signal stops it first.
#[derive(Clone, Copy)]
pub(crate) enum Resume {
    ToCall,
    /// One instruction, which may be a call.
    Step,
    /// Through its calls, which Linux carries out.
    Stub,
}

fn checked(result: c_long) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| Error::last_os_error())
}

impl Tracee {
    /// Takes charge of a child that is traced, and waits for its first stop.
    pub(crate) fn adopt(id: i32) -> io::Result<Self> {
        let tracee = Self {
            id,
            has_ended: Cell::new(false),
            core: Cell::new(None),
            state_size: Cell::new(LARGEST_STATE),
        };
        tracee.wait()?;
        let options = libc::PTRACE_O_EXITKILL | libc::PTRACE_O_TRACESYSGOOD;
        // SAFETY: it takes no pointer.
        unsafe { tracee.request(libc::PTRACE_SETOPTIONS, 0, options as usize)? };
        Ok(tracee)
    }

    pub(crate) fn id(&self) -> i32 {
        self.id
    }

    /// # Safety
    /// `data` must be valid for that request.
    unsafe fn request(&self, request: c_uint, address: usize, data: usize) -> io::Result<usize> {
        // SAFETY: the caller vouches for `data`, and `address` is never one of ours.
        checked(unsafe { libc::ptrace(request, self.id, address, data) })
    }

    fn wait(&self) -> io::Result<Stop> {
        let mut status = 0;
        // SAFETY: `status` is valid for the call.
        let mut wait = || unsafe { libc::waitpid(self.id, &mut status, libc::__WALL) };
        while let Err(error) = checked(wait().into()) {
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        if !libc::WIFSTOPPED(status) {
            self.has_ended.set(true);
            let status: std::process::ExitStatus =
                std::os::unix::process::ExitStatusExt::from_raw(status);
            return Err(Error::other(format!("it ended with {status}")));
        }
        match libc::WSTOPSIG(status) {
            signal if signal == libc::SIGTRAP | AT_CALL => Ok(Stop::Call),
            signal @ (libc::SIGSEGV
            | libc::SIGBUS
            | libc::SIGFPE
            | libc::SIGILL
            | libc::SIGTRAP) => self.fault(signal),
            signal => Ok(Stop::Signal(signal)),
        }
    }

    fn fault(&self, signal: i32) -> io::Result<Stop> {
        // SAFETY: all zeros is a valid `siginfo_t`, and any has room for an address.
        let (code, address) = unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            self.request(libc::PTRACE_GETSIGINFO, 0, &raw mut info as usize)?;
            (info.si_code, info.si_addr() as usize)
        };
        Ok(match code {
            1.. => Stop::Fault {
                signal,
                code,
                address,
            },
            _ => Stop::Signal(signal),
        })
    }

    /// Lets it run until it stops.
    pub(crate) fn resume(&self, how: Resume) -> io::Result<Stop> {
        let request = match how {
            Resume::ToCall => libc::PTRACE_SYSEMU,
            Resume::Step => libc::PTRACE_SYSEMU_SINGLESTEP,
            Resume::Stub => libc::PTRACE_CONT,
        };
        // SAFETY: it takes no pointer.
        unsafe { self.request(request, 0, 0)? };
        self.wait()
    }

    pub(crate) fn registers(&self) -> io::Result<Registers> {
        let mut registers = Registers::default();
        // SAFETY: it has the layout of `user_regs_struct`.
        unsafe { self.request(libc::PTRACE_GETREGS, 0, &raw mut registers as usize)? };
        Ok(registers)
    }

    pub(crate) fn set_registers(&self, mut registers: Registers) -> io::Result<()> {
        // Otherwise Linux might take `rax` for a request to make the call again.
        registers.orig_rax = usize::MAX;
        // SAFETY: it has the layout of `user_regs_struct`.
        unsafe { self.request(libc::PTRACE_SETREGS, 0, &raw const registers as usize) }.map(drop)
    }

    /// Runs code of ours, which makes real calls and ends in `int3`.
    pub(crate) fn run_stub(&self, registers: Registers) -> io::Result<Registers> {
        self.set_registers(registers)?;
        loop {
            match self.resume(Resume::Stub)? {
                Stop::Fault {
                    signal: libc::SIGTRAP,
                    ..
                } => return self.registers(),
                Stop::Signal(_) => {}
                _ => return Err(Error::other("it has overwritten or unmapped its vDSO")),
            }
        }
    }

    pub(crate) fn save_state(&self, state: &mut Vec<u8>) -> io::Result<()> {
        state.resize(self.state_size.get(), 0);
        let mut buffer = libc::iovec {
            iov_base: state.as_mut_ptr().cast(),
            iov_len: state.len(),
        };
        // SAFETY: the buffer is valid for its length.
        unsafe {
            self.request(
                libc::PTRACE_GETREGSET,
                NT_X86_XSTATE,
                &raw mut buffer as usize,
            )?
        };
        self.state_size.set(buffer.iov_len);
        state.truncate(buffer.iov_len);
        Ok(())
    }

    pub(crate) fn load_state(&self, state: &[u8]) -> io::Result<()> {
        let mut buffer = libc::iovec {
            iov_base: state.as_ptr().cast_mut().cast(),
            iov_len: state.len(),
        };
        // SAFETY: the buffer is valid for its length, and is only read.
        unsafe {
            self.request(
                libc::PTRACE_SETREGSET,
                NT_X86_XSTATE,
                &raw mut buffer as usize,
            )
        }
        .map(drop)
    }

    fn peek(&self, address: usize) -> io::Result<[u8; 8]> {
        let mut word = [0u8; 8];
        let request = libc::PTRACE_PEEKDATA;
        // SAFETY: the system call, unlike libc's function, stores the word that it reads.
        checked(unsafe {
            libc::syscall(libc::SYS_ptrace, request, self.id, address, &raw mut word)
        })?;
        Ok(word)
    }

    /// Changes a byte of code in its own copy of the page, and gives the old one.
    pub(crate) fn patch(&self, address: usize, byte: u8) -> io::Result<u8> {
        let (start, mut word) = (address & !7, self.peek(address & !7)?);
        let old = std::mem::replace(&mut word[address - start], byte);
        // SAFETY: the data is the word itself.
        unsafe { self.request(libc::PTRACE_POKEDATA, start, usize::from_ne_bytes(word))? };
        Ok(old)
    }

    /// Says whether all of it could be moved.
    ///
    /// # Safety
    /// `own` must be valid for `len` bytes, and writable if the call reads.
    unsafe fn transfer(&self, number: c_long, address: usize, own: *const u8, len: usize) -> bool {
        let [own, remote] = [[own as usize, len], [address, len]];
        // SAFETY: both have the layout of an `iovec`, and the caller vouches for ours.
        let attempt = || unsafe { libc::syscall(number, self.id, &own, 1usize, &remote, 1usize, 0usize) } == len as c_long;
        // These calls do not grow the main stack, as a touch would. A peek does.
        attempt() || self.peek(address).is_ok() && attempt()
    }

    pub(crate) fn read(&self, address: usize, buffer: &mut [u8]) -> bool {
        // SAFETY: the buffer is valid for its length.
        unsafe {
            self.transfer(
                libc::SYS_process_vm_readv,
                address,
                buffer.as_mut_ptr(),
                buffer.len(),
            )
        }
    }

    pub(crate) fn write(&self, address: usize, bytes: &[u8]) -> bool {
        // SAFETY: the buffer is valid for its length, and is only read.
        unsafe {
            self.transfer(
                libc::SYS_process_vm_writev,
                address,
                bytes.as_ptr(),
                bytes.len(),
            )
        }
    }

    pub(crate) fn proc_file(&self, name: &str) -> io::Result<String> {
        let bytes = std::fs::read(format!("/proc/{}/{name}", self.id))?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    pub(crate) fn kill(&self) {
        if !self.has_ended.get() {
            // SAFETY: it takes no pointer, and the id is that of a child which has not been reaped.
            unsafe { libc::kill(self.id, libc::SIGKILL) };
            while self.wait().is_ok() {}
            self.has_ended.set(true);
        }
    }
}

impl Drop for Tracee {
    fn drop(&mut self) {
        self.kill();
    }
}
