//! The calls on memory. The host carries them out, and this keeps track of the files that show.

use seedbed_kernel::{Errno, FileKind, with};

use crate::abi::PAGE;
use crate::call::Call;
use crate::descriptor::open::{Device, Object};
use crate::guest::Answer;
use crate::io;
use crate::mapping::Span;
use crate::program::Shown;
use crate::shared_memory::Shared;

fn span(call: &Call, start: usize, len: usize) -> Span {
    Span::new(call.process().id, start, len)
}

fn forget(call: &Call, gone: &Span) {
    call.system().mapped.unmap(gone);
    call.process().shared_memory.unmap(&gone.addresses);
}

pub(super) fn map(call: &Call) -> Answer {
    if call.int(3) & libc::MAP_FIXED != 0 {
        forget(call, &span(call, call.word(0), call.word(1)));
    }
    let (start, inode) = match call.int(3) & libc::MAP_ANONYMOUS {
        0 => map_file(call)?,
        _ => (call.guest.change_memory(None)?, None),
    };
    if call.int(3) & libc::MAP_SHARED != 0 && call.process().is_program {
        let shared = match inode {
            Some(inode) => Shared::File(call.thread.node(), inode),
            None => Shared::Anonymous(call.process().id, start),
        };
        let shown = span(call, start, call.word(1)).addresses;
        (call.process().shared_memory).map(shown, shared, call.word(5));
    }
    Ok(start)
}

/// Gives the address, and the inode if the descriptor has one.
fn map_file(call: &Call) -> Answer<(usize, Option<u64>)> {
    let open = call.open(call.int(4))?;
    let is_shared = call.int(3) & libc::MAP_SHARED != 0;
    let needs_write = is_shared && call.int(2) & libc::PROT_WRITE != 0;
    let file = match &open.object {
        _ if open.is_only_a_path() => return Err(Errno::EBADF),
        _ if !open.can_read() || needs_write && !open.can_write() => return Err(Errno::EACCES),
        Object::Device(Device::Zero) => return Ok((call.guest.change_memory(None)?, None)),
        Object::File(file) if file.kind == FileKind::File => file,
        _ => return Err(Errno(libc::ENODEV)),
    };
    // Even if it is not writable yet, `mprotect` can make it so.
    let may_write = is_shared && open.can_write();
    if let Some(program) = call.program.filter(|_| !may_write)
        && let Some(original) = with(|kernel| kernel.off_disk(file.id))
        && let Some(path) = original.host_path()
    {
        let start = program.change_memory(call.number, call.args, Some(Shown::Installed(path)))?;
        return Ok((start, Some(file.inode)));
    }
    let show = |pages| {
        Ok(span(
            call,
            call.guest.change_memory(Some(pages))?,
            call.word(1),
        ))
    };
    let (files, host) = (&call.system().mapped, call.process().host);
    let start = files.map(host, &open, (may_write, needs_write), call.word(5), show)?;
    Ok((start, Some(file.inode)))
}

pub(super) fn unmap(call: &Call) -> Answer {
    let done = call.guest.change_memory(None)?;
    forget(call, &span(call, call.word(0), call.word(1)));
    Ok(done)
}

pub(super) fn protect(call: &Call) -> Answer {
    if call.int(2) & libc::PROT_WRITE != 0 {
        (call.system().mapped).allow_stores(&span(call, call.word(0), call.word(1)));
    }
    call.guest.change_memory(None)
}

pub(super) fn remap(call: &Call) -> Answer {
    let start = call.guest.change_memory(None)?;
    let (from, to) = (
        span(call, call.word(0), call.word(1)),
        span(call, start, call.word(2)),
    );
    (call.process().shared_memory).moved(&from.addresses, to.addresses.clone());
    call.system().mapped.moved(&from, to);
    Ok(start)
}

pub(super) fn residence(call: &Call) -> Answer {
    // This fails for the same ranges, and does nothing else.
    let args = [call.word(0), call.word(1), libc::MS_ASYNC as usize, 0, 0, 0];
    call.program().change_memory(libc::SYS_msync, args, None)?;
    let pages = vec![1; call.word(1).div_ceil(PAGE)];
    call.guest.write(call.word(2), &pages).map(|()| 0)
}

pub(super) fn sync(call: &Call) -> Answer {
    const CONTRARY: i32 = libc::MS_SYNC | libc::MS_ASYNC;
    let flags = call.flags(2, CONTRARY | libc::MS_INVALIDATE)?;
    if flags & CONTRARY == CONTRARY || !call.word(0).is_multiple_of(PAGE) {
        return Err(Errno::EINVAL);
    } else if flags & libc::MS_SYNC != 0 {
        let range = span(call, call.word(0), call.word(1));
        for (open, part) in call.system().mapped.write_back_range(&range)? {
            io::file::sync_page_cache(call, open.file()?, Some(part))?;
        }
    }
    Ok(0)
}
