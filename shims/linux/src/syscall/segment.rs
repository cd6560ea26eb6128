//! System V shared memory.

use std::cell::Cell;
use std::rc::Rc;

use libc::{IPC_CREAT, IPC_EXCL, IPC_PRIVATE};
use seedbed_kernel::Errno;

use crate::abi::{PAGE, USER};
use crate::call::Call;
use crate::guest::Answer;
use crate::mapping::Span;
use crate::program::Shown;
use crate::shared_memory::{Segment, Shared};
use crate::system_files::MEMORY;

pub(super) fn get(call: &Call) -> Answer {
    call.program();
    let (key, size, flags, node) = (call.int(0), call.word(1), call.int(2), call.thread.node());
    let segments = &call.system().segments;
    let mut all = segments.by_id.borrow_mut();
    let mut own = all.range((node, 0)..=(node, i32::MAX)).map(|(_, it)| it);
    match own.find(|it| key != IPC_PRIVATE && it.key.get() == key) {
        Some(_) if flags & (IPC_CREAT | IPC_EXCL) == IPC_CREAT | IPC_EXCL => Err(Errno::EEXIST),
        Some(found) if size > found.size => Err(Errno::EINVAL),
        Some(found) => Ok(found.id as usize),
        None if key != IPC_PRIVATE && flags & IPC_CREAT == 0 => Err(Errno::ENOENT),
        None if size == 0 => Err(Errno::EINVAL),
        None if size as u64 > MEMORY || flags & libc::SHM_HUGETLB != 0 => Err(Errno(libc::ENOMEM)),
        None => {
            segments.made.update(|made| made + 1);
            let (id, pages) = (segments.made.get(), call.process().host.new_pages()?);
            pages.resize(size.next_multiple_of(PAGE))?;
            let segment = Segment {
                id,
                key: Cell::new(key),
                size,
                mode: flags as u32 & 0o777,
                creator: call.process().id,
                pages,
            };
            all.insert((node, id), Rc::new(segment));
            Ok(id as usize)
        }
    }
}

/// Each attachment, on the caller's node, of the segment that the first argument names.
fn attachments(call: &Call) -> Vec<Rc<Segment>> {
    let processes = call.system().neighbours().into_iter();
    let all = processes.flat_map(|process| process.shared_memory.segments());
    all.map(|(segment, _)| segment)
        .filter(|it| it.id == call.int(0))
        .collect()
}

/// One that has been removed can be found by its id for as long as it is attached.
fn named(call: &Call) -> Answer<Rc<Segment>> {
    let listed = call.system().segments.by_id.borrow();
    let listed = listed.get(&(call.thread.node(), call.int(0))).cloned();
    listed
        .or_else(|| attachments(call).pop())
        .ok_or(Errno::EINVAL)
}

pub(super) fn attach(call: &Call) -> Answer {
    let (program, segment) = (call.program(), named(call)?);
    let flags = call.flags(2, libc::SHM_RDONLY | libc::SHM_RND)?;
    let address = call.word(1) & !(usize::from(flags & libc::SHM_RND != 0) * (PAGE - 1));
    let protection = match flags & libc::SHM_RDONLY {
        0 => libc::PROT_READ | libc::PROT_WRITE,
        _ => libc::PROT_READ,
    };
    let sharing = libc::MAP_SHARED
        | if address == 0 {
            0
        } else {
            libc::MAP_FIXED_NOREPLACE
        };
    let args = [
        address,
        segment.size,
        protection as usize,
        sharing as usize,
        0,
        0,
    ];
    let pages = Some(Shown::Pages(segment.pages.descriptor()));
    let start = (program.change_memory(libc::SYS_mmap, args, pages)).or(Err(Errno::EINVAL))?;
    let shown = Span::new(call.process().id, start, segment.size).addresses;
    call.process()
        .shared_memory
        .map(shown, Shared::Segment(segment), 0);
    Ok(start)
}

pub(super) fn detach(call: &Call) -> Answer {
    let (program, memory) = (call.program(), &call.process().shared_memory);
    let mut places = memory.segments().into_iter().map(|(_, place)| place);
    let place = places
        .find(|place| place.start == call.word(0))
        .ok_or(Errno::EINVAL)?;
    memory.unmap(&place);
    program.change_memory(
        libc::SYS_munmap,
        [place.start, place.len(), 0, 0, 0, 0],
        None,
    )
}

pub(super) fn control(call: &Call) -> Answer {
    call.program();
    let segment = named(call)?;
    match call.int(1) {
        libc::IPC_RMID => {
            segment.key.set(IPC_PRIVATE);
            let mut listed = call.system().segments.by_id.borrow_mut();
            listed.remove(&(call.thread.node(), segment.id));
        }
        libc::IPC_STAT => {
            // A `shmid_ds`: the key, four owners, the mode, the size, the creator, the attachments.
            let mut fields = [0u32; size_of::<libc::shmid_ds>() / 4];
            fields[..6].copy_from_slice(&[
                segment.key.get() as u32,
                USER,
                USER,
                USER,
                USER,
                segment.mode,
            ]);
            (fields[12], fields[13]) = (segment.size as u32, (segment.size >> 32) as u32);
            (fields[20], fields[22]) = (segment.creator as u32, attachments(call).len() as u32);
            call.ptr(2).write(fields)?;
        }
        command => call.refuse(&format!("for command {command}")),
    }
    Ok(0)
}
