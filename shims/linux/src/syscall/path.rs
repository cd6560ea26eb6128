//! Calls that name a file, and the working directory that relative names start from.

use std::rc::Rc;
use std::time::Duration;

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW};
use seedbed_kernel::{Errno, Follow, Kernel, OpenFlags, Place, Replace, with};

use super::name::{Name, Start};
use super::{file, time};
use crate::abi::Timespec;
use crate::call::Call;
use crate::descriptor::file::File;
use crate::descriptor::open::{Object, Open};
use crate::guest::Answer;
use crate::{process_files, system_files};

fn change(
    call: &Call,
    name: &Name,
    act: impl FnOnce(&mut Kernel, Place<'_>) -> Answer<()>,
) -> Answer {
    call.wait_for_disk();
    with(|kernel| act(kernel, name.place())).map(|()| 0)
}

fn masked(call: &Call, mode: i32) -> u32 {
    mode as u32 & 0o7777 & !call.process().umask.get()
}

pub(super) fn open(call: &Call, start: Start, mut bits: i32, mode: i32) -> Answer {
    if bits & libc::O_PATH != 0 {
        bits &= libc::O_PATH | libc::O_CLOEXEC | libc::O_DIRECTORY | libc::O_NOFOLLOW;
    }
    let has = |bit: i32| bits & bit == bit;
    // Since Linux 6.4. Before, it could create a file and still fail.
    if has(libc::O_CREAT | libc::O_DIRECTORY) {
        return Err(Errno::EINVAL);
    }
    // Nothing is created or cut short for a process that has no number left.
    call.process().descriptors.lowest_free(0)?;
    let name = start.name(call, 0)?;
    if let Some(fd) = process_files::descriptor(call, &name.path) {
        let open = call.open(fd).or(Err(Errno::ENOENT))?;
        return (call.process().descriptors).insert(open, 0, has(libc::O_CLOEXEC));
    } else if let Some(text) = process_files::text(call, &name.path) {
        let file = with(|kernel| kernel.open_original(name.place(), Rc::new(text)));
        return call.install(Object::File(File::new(file)?), bits);
    } else if let Some(device) = system_files::device(&name.path) {
        return call.install(Object::Device(device), bits);
    }
    let access = (!has(libc::O_PATH)).then_some(bits & libc::O_ACCMODE);
    let flags = OpenFlags {
        read: matches!(access, Some(libc::O_RDONLY | libc::O_RDWR)),
        write: matches!(access, Some(libc::O_WRONLY | libc::O_RDWR)),
        append: has(libc::O_APPEND),
        truncate: has(libc::O_TRUNC),
        create: (has(libc::O_CREAT) || has(libc::O_TMPFILE)).then(|| masked(call, mode)),
        exclusive: has(libc::O_EXCL),
        directory: has(libc::O_DIRECTORY),
        no_follow: has(libc::O_NOFOLLOW),
        sync: has(libc::O_DSYNC),
        direct: has(libc::O_DIRECT),
    };
    if flags.write {
        call.wait_for_disk();
    }
    let file = match has(libc::O_TMPFILE) {
        true => File::new(with(|kernel| kernel.open_unnamed(name.place(), flags))?)?,
        false => name.open(flags)?,
    };
    if flags.truncate {
        call.system().mapped.follow_size(&file)?;
    }
    call.install(Object::File(file), bits)
}

pub(super) fn make_directory(call: &Call, start: Start) -> Answer {
    let mode = masked(call, call.int(start.width()) & 0o1777);
    change(call, &start.name(call, 0)?, |kernel, place| {
        kernel.make_directory(place, mode)
    })
}

pub(super) fn remove(call: &Call, start: Start, flags: i32) -> Answer {
    match flags {
        0 => change(call, &start.name(call, 0)?, Kernel::unlink),
        _ => change(call, &start.name(call, 0)?, Kernel::remove_directory),
    }
}

pub(super) fn rename(call: &Call, start: Start, flags: i32) -> Answer {
    let replace = match flags as u32 {
        0 => Replace::Yes,
        libc::RENAME_NOREPLACE => Replace::No,
        libc::RENAME_EXCHANGE => Replace::Exchange,
        _ => return Err(Errno::EINVAL),
    };
    let (from, to) = (start.name(call, 0)?, start.name(call, start.width())?);
    change(call, &from, |kernel, from| {
        kernel.rename(from, to.place(), replace)
    })
}

pub(super) fn link(call: &Call, start: Start, flags: i32) -> Answer {
    let follow = if flags & AT_SYMLINK_FOLLOW == 0 {
        Follow::No
    } else {
        Follow::Yes
    };
    let (from, to) = (start.name(call, 0)?, start.name(call, start.width())?);
    change(call, &from, |kernel, from| {
        kernel.link(from, to.place(), follow)
    })
}

pub(super) fn link_at(call: &Call) -> Answer {
    let flags = call.flags(4, AT_EMPTY_PATH | AT_SYMLINK_FOLLOW)?;
    let Some(fd) = linked_descriptor(call, flags) else {
        return link(call, Start::Argument, flags);
    };
    let (open, to) = (call.open(fd)?, Start::Argument.name(call, 2)?);
    change(call, &to, |kernel, to| {
        kernel.link_open_file(open.file()?.id, to)
    })
}

/// The descriptor that `linkat` names in place of a path, if it does.
fn linked_descriptor(call: &Call, flags: i32) -> Option<i32> {
    let path = call.ptr(1).text().ok()?;
    if path.is_empty() {
        return (flags & AT_EMPTY_PATH != 0).then(|| call.int(0));
    }
    let number = str::from_utf8(path.strip_prefix(b"/proc/self/fd/")?).ok()?;
    number
        .parse()
        .ok()
        .filter(|_| flags & AT_SYMLINK_FOLLOW != 0)
}

pub(super) fn symlink(call: &Call, start: Start) -> Answer {
    let target = call.ptr(0).text()?;
    if target.is_empty() {
        return Err(Errno::ENOENT);
    }
    change(call, &start.name(call, 1)?, |kernel, place| {
        kernel.symlink(&target, place)
    })
}

pub(super) fn read_link(call: &Call, start: Start) -> Answer {
    let room @ 1.. = call.int(start.width() + 1) else {
        return Err(Errno::EINVAL);
    };
    if let (fd, Ok(path)) = start.parts(call, 0)
        && path.is_empty()
        && fd != AT_FDCWD
    {
        let link = call.open(fd)?.file().or(Err(Errno::ENOENT))?.id;
        return call
            .ptr(2)
            .put(&with(|kernel| kernel.read_open_link(link))?, room as usize);
    }
    let (name, given) = (start.name(call, 0)?, start.parts(call, 0).1?);
    let target = match &*name.path {
        path if process_files::own_entry(call, &given) == Some(b"exe") => path.into(),
        b"/proc/self/exe" => {
            format!("/usr/bin/{}", with(|kernel| kernel.name(name.node).clone())).into()
        }
        _ => with(|kernel| kernel.read_link(name.place()))?,
    };
    call.ptr(start.width()).put(&target, room as usize)
}

pub(super) fn truncate(call: &Call) -> Answer {
    let size = u64::try_from(call.word(1) as i64).or(Err(Errno::EINVAL))?;
    let flags = OpenFlags {
        write: true,
        ..OpenFlags::default()
    };
    match Start::Here.name(call, 0)?.open(flags) {
        Err(Errno::ENXIO) => Err(Errno::EINVAL),
        opened => file::resize(call, &opened?, size),
    }
}

pub(super) fn set_mode(call: &Call, start: Start) -> Answer {
    let file = start.name(call, 0)?.open(OpenFlags::default())?;
    with(|kernel| kernel.set_mode(file.id, call.int(start.width()) as u32)).map(|()| 0)
}

pub(super) fn set_times(call: &Call) -> Answer {
    let time = |place| -> Answer<Option<Duration>> {
        let given = call.ptr::<Timespec>(2).at(place);
        match given.read_if_given()?.map(|time| time.nanos) {
            Some(libc::UTIME_OMIT) => Ok(None),
            Some(libc::UTIME_NOW) | None => Ok(Some(time::wall())),
            Some(_) => time::duration(given).map(Some),
        }
    };
    let (accessed, modified) = (time(0)?, time(1)?);
    let set =
        |file: &File| with(|kernel| kernel.set_times(file.id, accessed, modified)).map(|()| 0);
    let flags = call.flags(3, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)?;
    let is_empty = || call.ptr(1).text().is_ok_and(|path| path.is_empty());
    if call.word(1) == 0 || flags & AT_EMPTY_PATH != 0 && is_empty() {
        return set(call.open(call.int(0))?.file()?);
    }
    let no_follow = flags & AT_SYMLINK_NOFOLLOW != 0;
    set(&Start::Argument.name(call, 0)?.open(OpenFlags {
        no_follow,
        ..OpenFlags::default()
    })?)
}

pub(super) fn enter(call: &Call) -> Answer {
    work_in(call, &Start::Here.name(call, 0)?)
}

pub(super) fn enter_open(call: &Call) -> Answer {
    call.open(call.int(0))?;
    work_in(call, &Name::of(call, call.int(0))?)
}

fn work_in(call: &Call, name: &Name) -> Answer {
    let directory = name.open(OpenFlags {
        directory: true,
        ..OpenFlags::default()
    })?;
    let (life, open) = (
        with(|kernel| kernel.current_process()),
        Open::new(Object::File(directory), false),
    );
    call.process()
        .working_directories
        .borrow_mut()
        .insert(life, open);
    Ok(0)
}

pub(super) fn working_directory(call: &Call) -> Answer {
    let name = Name::of(call, AT_FDCWD)?;
    let mut path = with(|kernel| kernel.canonical_path(name.place()))?;
    path.push(0);
    if path.len() > call.word(1) {
        return Err(Errno(libc::ERANGE));
    }
    call.ptr(0).put(&path, path.len())
}

pub(super) fn umask(call: &Call) -> Answer {
    Ok(call.process().umask.replace(call.int(0) as u32 & 0o777) as usize)
}
