//! A guest's thread, as a task of the kernel's and as the layer sees it.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::task::Poll;

use seedbed_kernel::{Errno, Halt, Origin, halt, spawn_thread, with};
use seedbed_linux::{Answer, Caller, End, Guest, Launch, PAGE, Program, Registers, Shown};

use crate::cache::as_path;
use crate::context::Context;
use crate::coroutine::{Exit, Stack};
use crate::embedder::Ending;
use crate::installed::Installed;
use crate::space::{SavedState, Space};
use crate::turn::Turns;
use crate::{load, memory};

const BAD_ADDRESS: Errno = Errno(libc::EFAULT);
/// Linux moves no more in one call.
const LARGEST_TRANSFER: usize = 0x7fff_f000;
/// Linux's limit on one argument of a program, which is the longest text that a call takes.
const LONGEST_TEXT: usize = 32 * PAGE;

pub(crate) struct Thread {
    context: &'static Context,
    installed: Rc<Installed>,
    linux: Rc<seedbed_linux::Thread>,
    /// `None` until a node's first thread has executed its program.
    place: RefCell<Option<(Rc<Space>, SavedState)>>,
    registers: Cell<Registers>,
    /// Whether its node has had a second thread or process since it started.
    is_threaded: Cell<bool>,
    exit: Exit,
}

impl AsRef<Exit> for Thread {
    fn as_ref(&self) -> &Exit {
        &self.exit
    }
}

impl Thread {
    pub(crate) fn new(
        context: &'static Context,
        installed: Rc<Installed>,
        linux: Rc<seedbed_linux::Thread>,
    ) -> Self {
        Self {
            context,
            installed,
            linux,
            place: RefCell::new(None),
            registers: Cell::default(),
            is_threaded: Cell::new(false),
            exit: Exit::new(),
        }
    }

    /// Makes it a task, which calls `first` before it runs any of the guest's code.
    pub(crate) fn spawn(self, first: impl FnOnce(&Caller) + 'static) {
        let (context, origin) = (self.context, Origin::Named(self.linux.describe().into()));
        let life = with(|kernel| kernel.process(self.linux.node()));
        let body = |thread: &Self| {
            first(&thread.caller());
            thread.turns().run()
        };
        let mut stack = Some(context.must("map a stack", || Stack::new(self, body)));
        let task = poll_fn(move |cx| {
            let (own, mut has_ended) = (stack.as_mut().expect("it has not ended"), false);
            own.owner.linux.set_waker(cx.waker());
            context.embedder.as_own(&mut || has_ended = own.resume());
            if !has_ended {
                return Poll::Pending;
            }
            // The layer's side of it is the run's own to drop.
            let _linux = own.owner.linux.clone();
            context.on_host(|| drop(stack.take()));
            Poll::Ready(())
        });
        spawn_thread(life, origin, task);
    }

    fn caller(&self) -> Caller<'_> {
        Caller {
            guest: self,
            thread: &self.linux,
            program: Some(self),
        }
    }

    fn turns(&self) -> Turns<'_> {
        Turns {
            context: self.context,
            caller: self.caller(),
            is_threaded: &self.is_threaded,
            registers: &self.registers,
            place: &self.place,
        }
    }

    /// Runs `work` with the real kernel in reach, and ends the run if it fails.
    #[inline]
    fn in_space<R>(
        &self,
        what: &str,
        work: impl FnOnce(&Space, &SavedState) -> io::Result<R>,
    ) -> R {
        let place = self.place.borrow();
        let (space, state) = place.as_ref().expect("it has executed its program");
        self.context.must(what, || work(space, state))
    }
}

impl Guest for Thread {
    fn read(&self, address: usize, len: usize) -> Answer<Cow<'_, [u8]>> {
        let is_mapped = |address| self.read(address, 1).is_ok();
        // A wild length must not exhaust the run's own memory.
        if len > LARGEST_TRANSFER || len > LONGEST_TEXT && !is_mapped(address.wrapping_add(len - 1))
        {
            return Err(BAD_ADDRESS);
        }
        let mut bytes = vec![0; len];
        let is_read = self.in_space("read a program's memory", |space, _| {
            Ok(space.tracee.read(address, &mut bytes))
        });
        is_read.then_some(bytes.into()).ok_or(BAD_ADDRESS)
    }

    fn read_text(&self, address: usize) -> Answer<Cow<'_, [u8]>> {
        const STEP: usize = 256;
        let mut text = Vec::new();
        while text.len() < LONGEST_TEXT {
            let next = address.wrapping_add(text.len());
            let part = self.read(next, STEP.min(PAGE - next % PAGE))?;
            let end = memchr::memchr(0, &part);
            text.extend_from_slice(&part[..end.unwrap_or(part.len())]);
            if end.is_some() {
                return Ok(text.into());
            }
        }
        Err(Errno::ENAMETOOLONG)
    }

    fn write(&self, address: usize, bytes: &[u8]) -> Answer<()> {
        let is_written = bytes.is_empty()
            || self.in_space("write to a program's memory", |space, _| {
                Ok(space.tracee.write(address, bytes))
            });
        is_written.then_some(()).ok_or(BAD_ADDRESS)
    }

    fn change_memory(&self, descriptor: Option<usize>) -> Answer {
        let call = self.registers.get();
        Program::change_memory(
            self,
            call.orig_rax as i64,
            call.args(),
            descriptor.map(Shown::Pages),
        )
    }

    fn block(&self) {
        self.exit.wait();
    }

    fn run_handler(&self, _: usize, _: i32) {
        unreachable!("a program's handlers get frames")
    }

    fn end(&self, end: End) -> ! {
        match end {
            End::Thread => {}
            End::Process(exit) => halt(Halt::Exit(with(|kernel| kernel.current_process()), exit)),
            End::Refused(what) => self.context.embedder.end_run(Ending::Refused(what)),
        }
        self.exit.end()
    }
}

impl Program for Thread {
    fn registers(&self) -> &Cell<Registers> {
        &self.registers
    }

    fn extended_state(&self) -> Vec<u8> {
        self.in_space("read a program's registers", |space, state| {
            space.state_of(state)
        })
    }

    fn set_extended_state(&self, bytes: &[u8]) -> Answer<()> {
        let is_valid = self.in_space("set a program's registers", |space, state| {
            Ok(space.load_state(state, bytes).is_ok())
        });
        is_valid.then_some(()).ok_or(Errno::EINVAL)
    }

    fn start(&self, linux: Rc<seedbed_linux::Thread>, registers: Registers, shares_memory: bool) {
        let child = Self::new(self.context, self.installed.clone(), linux);
        let state = self.extended_state();
        let own = || self.place.borrow().as_ref().map(|(space, _)| space.clone());
        let space = own().filter(|_| shares_memory).unwrap_or_else(|| {
            self.in_space("fork a program", |space, _| space.fork().map(Rc::new))
        });
        child.place.replace(Some((
            space,
            self.context.on_host(|| Rc::new(state.into())),
        )));
        child.registers.set(registers);
        child.is_threaded.set(true);
        child.spawn(|_| {});
        if !self.is_threaded.replace(true) {
            self.context.embedder.note_threads(self.linux.node());
        }
    }

    fn execute(&self, launch: &Launch) -> Answer<Vec<u8>> {
        let (node, mut entropy) = (self.linux.node(), [0u64; 3]);
        with(|kernel| kernel.entropy(node, bytemuck::bytes_of_mut(&mut entropy)));
        let name = as_path(launch.args.first().map_or(&[], |name| name)).display();
        self.context.must(format_args!("start {name}"), || {
            Ok(
                load::load(self.context, node, &self.installed, launch, entropy)?.map(|loaded| {
                    let state = loaded.space.take_state();
                    self.place.replace(Some((Rc::new(loaded.space), state)));
                    self.registers.set(loaded.registers);
                    loaded.auxiliary_vector
                }),
            )
        })
    }

    fn admit(&self, path: &[u8]) {
        self.context
            .on_host(|| self.installed.show_program(as_path(path)));
    }

    fn change_memory(&self, number: i64, args: [usize; 6], file: Option<Shown>) -> Answer {
        self.in_space("map memory for a program", |space, _| {
            memory::change(space, number, args, file)
        })
    }

    fn mappings(&self) -> Vec<u8> {
        self.in_space("read a program's mappings", |space, _| {
            memory::describe(space)
        })
    }
}
