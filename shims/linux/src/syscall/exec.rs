//! `execve`: finding what to run, and what a process keeps across it.

use std::rc::Rc;
use std::time::Duration;

use seedbed_kernel::{Errno, FileKind, OpenFlags, Origin, Original, Purpose, with};

use super::name::Name;
use crate::call::{Call, Caller, NO_PROCESSES, after};
use crate::guest::{Answer, Ptr};
use crate::pending::find_thread;
use crate::process::Executed;
use crate::program::{Launch, Program};
use crate::signal::Action;
use crate::wait::Wait;
use crate::{delivery, family};

/// A start takes time. Otherwise nodes that start together would read the same nanosecond, and many
/// programs seed their random numbers with that.
const START: Purpose = Purpose::named("exec");
const QUICKEST_START: Duration = Duration::from_micros(100);
const SLOWEST_START: Duration = Duration::from_millis(2);
const NOT_EXECUTABLE: Errno = Errno(libc::ENOEXEC);
/// Linux's limits on a script's first line, on scripts that run scripts, and on a thread's name.
const FIRST_LINE: u64 = 256;
const MOST_SCRIPTS: usize = 4;
const NAME_BYTES: usize = 15;

fn strings(call: &Call, list: Ptr<'_, usize>) -> Answer<Vec<Vec<u8>>> {
    let mut strings = Vec::new();
    while let Some(text @ 1..) = list.at(strings.len()).read_if_given()? {
        strings.push(call.follow(text).text()?.into());
    }
    Ok(strings)
}

pub(super) fn execve(call: &Call) -> Answer {
    if call.program.is_none() {
        call.refuse(NO_PROCESSES)
    }
    let (args, env) = (strings(call, call.ptr(1))?, strings(call, call.ptr(2))?);
    execute(call, &call.ptr(0).text()?, args, env).map(|()| 0)
}

/// The bytes of the executable file at `path`, and where it really is.
fn open(caller: &Caller, path: &[u8]) -> Answer<(Rc<dyn Original>, Vec<u8>)> {
    let name = Name::new(caller, libc::AT_FDCWD, path.into())?;
    let file = name.open(OpenFlags {
        read: true,
        ..OpenFlags::default()
    })?;
    let found = with(|kernel| kernel.stat_file(file.id))?;
    if found.kind != FileKind::File || found.mode & 0o111 == 0 {
        return Err(Errno::EACCES);
    }
    let real = with(|kernel| kernel.canonical_path(name.place()))?;
    if let Some(installed) = with(|kernel| kernel.off_disk(file.id)) {
        return Ok((installed, real));
    }
    let mut bytes = vec![0; found.size as usize];
    caller.system().mapped.write_back(&file)?;
    with(|kernel| kernel.read_file(file.id, Some(0), &mut bytes))?;
    Ok((Rc::new(bytes), real))
}

/// The interpreter that a script names, and its one argument if it has any.
fn interpreter(head: &[u8]) -> Option<Vec<Vec<u8>>> {
    let line = head
        .strip_prefix(b"#!")?
        .split(|byte| *byte == b'\n')
        .next()?;
    let is_blank = |byte: &u8| b" \t".contains(byte);
    let start = line.iter().position(|byte| !is_blank(byte))?;
    let words = line[start..].splitn(2, is_blank).enumerate();
    let words = words.map(|(place, word)| if place == 0 { word } else { word.trim_ascii() });
    Some(
        words
            .filter(|word| !word.is_empty())
            .map(Into::into)
            .collect(),
    )
}

/// Has the calling thread of a program go on at the start of the file at `path`.
pub fn execute(
    caller: &Caller,
    path: &[u8],
    mut args: Vec<Vec<u8>>,
    env: Vec<Vec<u8>>,
) -> Answer<()> {
    let program = caller.program.expect("only a program executes");
    let name = path.rsplit(|byte| *byte == b'/').next().unwrap_or(path);
    let mut path = path.to_vec();
    for _ in 0..=MOST_SCRIPTS {
        let (file, real) = open(caller, &path)?;
        let mut head = vec![0; file.size().min(FIRST_LINE) as usize];
        file.read(0, &mut head);
        if head.starts_with(b"\x7fELF") {
            return begin(caller, program, Launch { file, args, env }, real, name);
        }
        let mut first = interpreter(&head).ok_or(NOT_EXECUTABLE)?;
        let next = first[0].clone();
        if file.host_path().is_some() {
            program.admit(&next);
        }
        first.push(std::mem::replace(&mut path, next));
        args.splice(..args.len().min(1), first);
    }
    Err(Errno::ELOOP)
}

fn begin(
    caller: &Caller,
    program: &dyn Program,
    launch: Launch,
    path: Vec<u8>,
    name: &[u8],
) -> Answer<()> {
    let (own, process) = (caller.thread, &caller.thread.process);
    let delay = with(|kernel| kernel.between(own.node(), START, QUICKEST_START, SLOWEST_START));
    caller.until(Wait::Exec, Some(after(delay)), |_| None::<()>);
    if own.is_doomed.get() {
        return Err(Errno(libc::EINTR));
    }
    let auxiliary_vector = program.execute(&launch)?;
    // These point into the old memory.
    own.robust_list.take();
    own.exit_word.take();
    own.signals.alternate_stack.take();
    family::doom_threads(process, Some(own));
    caller.until(Wait::Exec, None, |waker| {
        with(|_| process.family.waiters.borrow_mut().add(waker));
        find_thread(process, |other| other.id() != own.id()).map_or(Some(()), |_| None)
    });
    own.become_leader();
    process.unmap_all();
    process.close_where(|_, close_on_exec| close_on_exec);
    process.signals.timers.take();
    for signal in 1..=64 {
        if process.signals.action(signal).is_handler() {
            delivery::set_action(process, signal, Action::default());
        }
    }
    own.name.replace(name[..name.len().min(NAME_BYTES)].into());
    process.executed.replace(Rc::new(Executed {
        path,
        args: launch.args,
        auxiliary_vector,
    }));
    with(|kernel| kernel.rename_current_task(Origin::Named(own.describe().into())));
    family::release_parent(process);
    Ok(())
}
