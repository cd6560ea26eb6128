//! A copy of this executable that forks once for each run.
//!
//! It takes over before `main` and before every other constructor, while it has one thread and
//! untouched statics. A request is one line. The child answers on the same line as the worker's
//! newline, and the child's wait status follows on the next.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int, c_void};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

use crate::fatal::Fatal;
use crate::globals::GLOBALS;
use crate::host_limits;
use crate::image::{Constructor, Layout};
use crate::raw::{exit_now, write_all};
use crate::reclaim::NEEDS_IT_AGAIN;

const WORKER_NAME: &str = "seedbed-worker";

/// Serves one request in a fresh child, and ends with [`reply`].
type Serve = fn(&str) -> !;

#[used]
#[unsafe(link_section = ".init_array.00000")]
static TAKE_OVER: Constructor = take_over;

/// Why a request got no reply.
#[derive(Debug)]
pub enum WorkerError {
    /// The run's process ended like this without one.
    RunDied(ExitStatus),
    /// The run has touched the memory of an ended process, which had been given back. Make it again
    /// with [`Limits::keeps_ended_memory`](crate::Limits).
    NeedsEndedMemory,
    /// The worker itself is gone.
    Io(io::Error),
}

impl From<io::Error> for WorkerError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// A worker process. It ends when this is dropped, or when this process does.
pub struct Worker {
    process: Child,
    replies: BufReader<ChildStdout>,
    last_words: Option<Fatal>,
}

/// Code is found by its distance from here, which is the same in every copy of the executable.
fn anchor() -> usize {
    take_over as *const () as usize
}

/// The folders of `LD_LIBRARY_PATH` that a library has come from. The loader copies the list to
/// memory that lies among the libraries, so a folder that is not needed would move them.
fn library_path() -> Option<OsString> {
    unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: glibc gives a name that is a C string, and passes on the list below.
        let (name, all) = unsafe {
            (
                CStr::from_ptr((*info).dlpi_name),
                &mut *all.cast::<Vec<PathBuf>>(),
            )
        };
        if !name.is_empty() && name != c"linux-vdso.so.1" {
            all.push(OsStr::from_bytes(name.to_bytes()).into());
        }
        0
    }
    let mut loaded: Vec<PathBuf> = Vec::new();
    // SAFETY: `note` takes a list of this type.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut loaded).cast()) };
    let is_needed = |folder: &PathBuf| {
        let holds =
            |file: &PathBuf| file.is_absolute() == folder.is_absolute() && file.starts_with(folder);
        // Only the loader can tell what `$ORIGIN` and its like stand for.
        folder.as_os_str().as_bytes().contains(&b'$') || loaded.iter().any(holds)
    };
    let given = std::env::var_os("LD_LIBRARY_PATH")?;
    let needed: Vec<_> = std::env::split_paths(&given).filter(is_needed).collect();
    (!needed.is_empty()).then(|| std::env::join_paths(needed).unwrap_or(given))
}

impl Worker {
    /// Starts a worker whose children call `serve`.
    pub fn start(serve: Serve) -> io::Result<Self> {
        let (mut command, table) = (Command::new("/proc/self/exe"), crate::switch::table_file());
        command
            .arg0(WORKER_NAME)
            .arg((serve as usize).wrapping_sub(anchor()).to_string())
            // Of one length, so that the worker's stack is always in the same place.
            .arg(format!("{:011}", table.unwrap_or(-1)));
        command
            .env_clear()
            .envs(library_path().map(|path| ("LD_LIBRARY_PATH", path)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        // SAFETY: they only make system calls. If `personality` is refused, `uncontrolled` says so.
        unsafe {
            command.pre_exec(move || {
                if let Some(table) = table {
                    libc::fcntl(table, libc::F_SETFD, 0);
                }
                libc::personality(libc::ADDR_NO_RANDOMIZE as u64);
                host_limits::before_exec();
                Ok(())
            });
        }
        let mut process = command.spawn()?;
        let replies = BufReader::new(process.stdout.take().expect("it is piped"));
        Ok(Self {
            process,
            replies,
            last_words: None,
        })
    }

    /// Has a fresh child serve `request`, which is one line.
    pub fn request(&mut self, request: &str) -> Result<String, WorkerError> {
        let requests = self.process.stdin.as_mut().expect("it is piped");
        requests.write_all(format!("{request}\n").as_bytes())?;
        let (mut reply, mut status) = (String::new(), String::new());
        self.replies.read_line(&mut reply)?;
        self.replies.read_line(&mut status)?;
        self.last_words = Fatal::hear(&mut reply);
        match i32::from_str_radix(status.trim_end(), 16) {
            Ok(0) => Ok(reply),
            Ok(status) if ExitStatus::from_raw(status).code() == Some(NEEDS_IT_AGAIN) => {
                Err(WorkerError::NeedsEndedMemory)
            }
            Ok(status) => Err(WorkerError::RunDied(ExitStatus::from_raw(status))),
            Err(_) => {
                Err(io::Error::other(format!("it ended with {}", self.process.wait()?)).into())
            }
        }
    }

    /// Why the last run ended early, if it did. A run says so before it makes its report, so this
    /// is known even after [`WorkerError::RunDied`].
    pub fn last_words(&self) -> Option<&Fatal> {
        self.last_words.as_ref()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Waiting closes its input first, which is its signal to leave.
        let _ = self.process.wait();
    }
}

unsafe extern "C" fn take_over(count: c_int, args: *const *const c_char, _: *const *const c_char) {
    // SAFETY: glibc passes `main`'s arguments to constructors.
    let arg = |index| unsafe { CStr::from_ptr(*args.add(index)) }.to_str();
    if count != 3 || arg(0) != Ok(WORKER_NAME) || GLOBALS.in_worker.get() {
        return;
    }
    let Some(distance) = arg(1).ok().and_then(|text| text.parse::<usize>().ok()) else {
        return;
    };
    let table = arg(2).ok().and_then(|text| text.parse::<i32>().ok());
    GLOBALS.in_worker.set(true);
    crate::symbol::allocators::replace();
    Layout::capture();
    host_limits::prepare_worker();
    crate::switch::reserve(table.filter(|table| *table >= 0));
    GLOBALS.vdso_disarmed.set(crate::hardware::disarm_vdso());
    // SAFETY: `Worker::start` took the distance from a `Serve` in this same executable.
    fork_for_each_request(unsafe {
        std::mem::transmute::<usize, Serve>(anchor().wrapping_add(distance))
    })
}

/// Allocates nothing, so that every child starts from the same memory.
fn fork_for_each_request(serve: Serve) -> ! {
    loop {
        let mut input = libc::pollfd {
            fd: 0,
            events: libc::POLLIN,
            revents: 0,
        };
        let mut status = 0;
        // SAFETY: the pointers are to locals, and with one thread `fork` leaves nothing half done.
        unsafe {
            if libc::poll(&mut input, 1, -1) < 0 {
                continue;
            }
            if input.revents != libc::POLLIN {
                exit_now(0);
            }
            match libc::fork() {
                -1 => {
                    let error = io::Error::last_os_error();
                    read_request();
                    let words = format!(
                        "the host refused a process for the run ({error}); raise `ulimit -u`"
                    );
                    Fatal::OwnLimit(words).say();
                    write_all(b"\n100\n");
                    exit_now(libc::EXIT_FAILURE)
                }
                0 => {
                    libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                    serve(&read_request())
                }
                child => while libc::waitpid(child, &mut status, 0) != child {},
            }
        }
        let mut line = [0; 10];
        writeln!(&mut line[..], "\n{status:08x}").expect("eight digits fit");
        write_all(&line);
    }
}

fn read_request() -> String {
    // SAFETY: standard input is open, and `ManuallyDrop` leaves it so.
    let input = std::mem::ManuallyDrop::new(unsafe {
        <std::fs::File as std::os::fd::FromRawFd>::from_raw_fd(0)
    });
    let mut request = String::new();
    if BufReader::new(&*input).read_line(&mut request).is_err() {
        exit_now(libc::EXIT_FAILURE);
    }
    request
}

/// Answers the request with one line, without its newline, and ends the run's process.
pub fn reply(line: &str) -> ! {
    GLOBALS.ending.set(true);
    GLOBALS.stuck_for.take();
    write_all(line.as_bytes());
    exit_now(0)
}
