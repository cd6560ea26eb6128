//! `/proc/self` of a program, which is made up anew at each `open`.

use crate::abi::USER;
use crate::call::Caller;
use crate::pending::find_thread;

/// What every process is said to have in memory, in KiB. The truth would differ from run to run.
const RESIDENT: usize = 16 << 10;

/// What follows the caller's own folder of `/proc` in `path`.
pub(crate) fn own_entry<'path>(caller: &Caller, path: &'path [u8]) -> Option<&'path [u8]> {
    let rest = caller.program.and(path.strip_prefix(b"/proc/"))?;
    let by_id = || rest.strip_prefix(format!("{}/", caller.process().id).as_bytes());
    rest.strip_prefix(b"self/").or_else(by_id)
}

/// The descriptor that `path` stands for.
pub(crate) fn descriptor(caller: &Caller, path: &[u8]) -> Option<i32> {
    let entry = caller.program.and(path.strip_prefix(b"/dev/"));
    match entry.or_else(|| own_entry(caller, path))? {
        b"stdin" => Some(0),
        b"stdout" => Some(1),
        b"stderr" => Some(2),
        other => str::from_utf8(other.strip_prefix(b"fd/")?)
            .ok()?
            .parse()
            .ok(),
    }
}

pub(crate) fn text(caller: &Caller, path: &[u8]) -> Option<Vec<u8>> {
    let (entry, process) = (own_entry(caller, path)?, caller.process());
    let (id, family, executed) = (process.id, &process.family, process.executed.borrow());
    let (parent, group, session) = (
        family.parent.get().unwrap_or(1),
        family.group.get(),
        family.session.get(),
    );
    let name = String::from_utf8_lossy(&caller.thread.name.borrow()).into_owned();
    let (pages, mut threads) = (RESIDENT / 4, 0);
    find_thread(process, |_| {
        threads += 1;
        false
    });
    Some(match entry {
        b"auxv" => executed.auxiliary_vector.clone(),
        b"cmdline" => executed
            .args
            .iter()
            .flat_map(|arg| [arg, &b"\0"[..]].concat())
            .collect(),
        b"comm" => format!("{name}\n").into(),
        b"maps" => caller.program?.mappings(),
        b"stat" => format!(
            "{id} ({name}) R {parent} {group} {session} 0 -1 0 0 0 0 0 0 0 0 0 20 0 {threads} 0 0 \
             {} {pages} {}{}\n",
            RESIDENT << 10,
            u64::MAX,
            " 0".repeat(27)
        )
        .into(),
        b"statm" => format!("{pages} {pages} 0 0 0 {pages} 0\n").into(),
        b"status" => format!(
            "Name:\t{name}\nState:\tR (running)\nTgid:\t{id}\nPid:\t{id}\nPPid:\t{parent}\n\
             Uid:\t{USER}\t{USER}\t{USER}\t{USER}\nGid:\t{USER}\t{USER}\t{USER}\t{USER}\n\
             VmSize:\t{RESIDENT} kB\nVmRSS:\t{RESIDENT} kB\nThreads:\t{threads}\n"
        )
        .into(),
        _ => return None,
    })
}
