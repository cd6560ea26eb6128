//! Describing files: the `stat` family, `access` and `statfs`.

use std::time::Duration;

use bytemuck::Zeroable;
use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW};
use seedbed_kernel::{Errno, FileKind, Stat, hash_bytes, with};

use super::name::{Name, Start, follow};
use super::time::timespec;
use crate::abi::{self, USER};
use crate::call::Call;
use crate::descriptor::open::{Device, Object};
use crate::guest::Answer;
use crate::{process_files, system_files};

const BLOCK: u64 = 4096;
/// Each kind of file that is not on the disk has so many inodes, above all of the disk's.
const OFF_DISK: u64 = 1 << 46;

/// With one file system, and that a local one, these change nothing.
const ON_MOUNTS: i32 = libc::AT_NO_AUTOMOUNT | libc::AT_STATX_SYNC_TYPE;

pub(super) fn stat(call: &Call, start: Start, flags: i32) -> Answer {
    let found = describe(call, start, flags & !ON_MOUNTS)?;
    call.ptr(start.width()).write(as_stat(found)).map(|()| 0)
}

pub(super) fn fstat(call: &Call) -> Answer {
    call.ptr(1)
        .write(as_stat(describe_open(call, call.int(0))?))
        .map(|()| 0)
}

pub(super) fn statx(call: &Call) -> Answer {
    let found = describe(call, Start::Argument, call.int(2) & !ON_MOUNTS)?;
    call.ptr(4).write(as_statx(found)).map(|()| 0)
}

/// The user may do what root may, which is all but to run a file that nobody can.
pub(super) fn access(call: &Call, start: Start, flags: i32) -> Answer {
    let wanted = call.flags(start.width(), libc::R_OK | libc::W_OK | libc::X_OK)?;
    let found = describe(call, start, flags & !libc::AT_EACCESS)?;
    if wanted & libc::X_OK != 0 && found.kind != FileKind::Directory && found.mode & 0o111 == 0 {
        return Err(Errno::EACCES);
    }
    Ok(0)
}

/// Owners are not kept.
pub(super) fn set_owner(call: &Call, start: Start, flags: i32) -> Answer {
    describe(call, start, flags).map(|_| 0)
}

pub(super) fn statfs(call: &Call) -> Answer {
    describe(call, Start::Here, 0)?;
    call.ptr(1).write(space()).map(|()| 0)
}

pub(super) fn fstatfs(call: &Call) -> Answer {
    call.open(call.int(0))?;
    call.ptr(1).write(space()).map(|()| 0)
}

pub(super) fn type_bits(kind: FileKind) -> u32 {
    match kind {
        FileKind::File => libc::S_IFREG,
        FileKind::Directory => libc::S_IFDIR,
        FileKind::Symlink => libc::S_IFLNK,
        FileKind::Socket => libc::S_IFSOCK,
    }
}

/// Gives `mode` the bits of the file's type.
fn on_disk(found: Stat) -> Stat {
    Stat {
        mode: found.mode | type_bits(found.kind),
        ..found
    }
}

/// Programs tell files apart by their inodes, as `cmp` does, and `grep` when it writes to `/dev/null`.
fn special(type_bits: u32, number: u64) -> Stat {
    let (mode, never) = (type_bits | 0o666, Duration::ZERO);
    Stat {
        inode: OFF_DISK * u64::from(type_bits >> 12 | 16) + number % OFF_DISK,
        kind: FileKind::File,
        mode,
        links: 1,
        size: 0,
        blocks: 0,
        created: never,
        accessed: never,
        modified: never,
        changed: never,
    }
}

/// Its inode ends in Linux's number for it.
fn describe_device(device: Device) -> Stat {
    let (major, minor) = match device {
        Device::Null => (1, 3),
        Device::Zero => (1, 5),
        Device::Random => (1, 9),
        Device::Output => (5, 1),
    };
    special(libc::S_IFCHR, libc::makedev(major, minor))
}

fn describe_open(call: &Call, fd: i32) -> Answer<Stat> {
    let (open, given) = (call.open(fd)?, &call.system().inodes_given);
    let type_bits = match &open.object {
        Object::File(file) => return with(|kernel| kernel.stat_file(file.id)).map(on_disk),
        Object::Device(device) => return Ok(describe_device(*device)),
        Object::Socket(_) | Object::Netlink(_) => libc::S_IFSOCK,
        Object::Pipe(_) => libc::S_IFIFO,
        Object::Epoll(_) | Object::Event(_) | Object::Timer(_) | Object::Signals(_) => 0,
    };
    let number = open.inode.get_or_init(|| given.replace(given.get() + 1));
    Ok(special(type_bits, *number))
}

fn describe(call: &Call, start: Start, flags: i32) -> Answer<Stat> {
    if flags & !(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) != 0 {
        return Err(Errno::EINVAL);
    }
    let (directory, path) = start.parts(call, 0);
    let is_itself =
        flags & AT_EMPTY_PATH != 0 && path.as_ref().ok().is_none_or(|path| path.is_empty());
    let entry = (path.iter()).find_map(|path| process_files::own_entry(call, path));
    if flags & AT_SYMLINK_NOFOLLOW != 0 && entry == Some(b"exe") {
        return Ok(special(libc::S_IFLNK, 0));
    }
    let name = match (is_itself, directory) {
        (true, AT_FDCWD) => Name::of(call, directory)?,
        (true, fd) => return describe_open(call, fd),
        (false, _) => Name::new(call, directory, path?)?,
    };
    if let Some(fd) = process_files::descriptor(call, &name.path) {
        return describe_open(call, fd).or(Err(Errno::ENOENT));
    }
    match system_files::device(&name.path) {
        Some(device) => Ok(describe_device(device)),
        None if process_files::text(call, &name.path).is_some() => {
            Ok(special(libc::S_IFREG, hash_bytes(&name.path)))
        }
        None => with(|kernel| kernel.stat(name.place(), follow(flags))).map(on_disk),
    }
}

/// Task nodes share statics, and a library there may know a file by its device and inode.
fn device_number() -> u32 {
    with(|kernel| kernel.current_node()).index() as u32
}

/// What [`describe_device`] has put in the inode.
fn special_device(found: &Stat) -> u64 {
    match found.mode & libc::S_IFMT {
        libc::S_IFCHR => found.inode % OFF_DISK,
        _ => 0,
    }
}

fn as_stat(found: Stat) -> abi::Stat {
    abi::Stat {
        device: libc::makedev(8, device_number()),
        special_device: special_device(&found),
        inode: found.inode,
        links: found.links,
        mode: found.mode,
        user: USER,
        group: USER,
        size: found.size,
        block_size: BLOCK,
        blocks: found.blocks,
        accessed: timespec(found.accessed),
        modified: timespec(found.modified),
        changed: timespec(found.changed),
        ..Zeroable::zeroed()
    }
}

fn as_statx(found: Stat) -> abi::Statx {
    abi::Statx {
        mask: libc::STATX_BASIC_STATS | libc::STATX_BTIME,
        device: [8, device_number()],
        special_device: [libc::major, libc::minor].map(|part| part(special_device(&found))),
        inode: found.inode,
        links: found.links as u32,
        mode: found.mode as u16,
        user: USER,
        group: USER,
        size: found.size,
        block_size: BLOCK as u32,
        blocks: found.blocks,
        created: timespec(found.created),
        accessed: timespec(found.accessed),
        modified: timespec(found.modified),
        changed: timespec(found.changed),
        ..Zeroable::zeroed()
    }
}

fn space() -> abi::Statfs {
    let (size, free) = with(|kernel| kernel.disk_space(kernel.current_node()));
    abi::Statfs {
        kind: libc::EXT4_SUPER_MAGIC as u64,
        block_size: BLOCK,
        fragment_size: BLOCK,
        longest_name: 255,
        blocks: size / BLOCK,
        free: free / BLOCK,
        available: free / BLOCK,
        files: size / BLOCK,
        free_files: free / BLOCK,
        ..Zeroable::zeroed()
    }
}
