//! Reading and writing, whatever the descriptor stands for.

use std::borrow::Cow;
use std::io::{IoSlice, SeekFrom};
use std::rc::Rc;

use seedbed_kernel::{Errno, EventKind, SocketType, hash_bytes, with};

use super::{entropy, signal};
use crate::abi::IoVec;
use crate::call::Call;
use crate::descriptor::open::{Device, Object, Open};
use crate::guest::{Answer, Buffers};
use crate::io::ready::{signal_if_broken, when_ready, write_all};
use crate::io::{file, socket};
use crate::wait::Wait;

/// What the call is on, and its offset if it is a positional one.
#[inline]
fn target(call: &Call) -> Answer<(Rc<Open>, Option<u64>)> {
    let offset = match call.number {
        libc::SYS_read | libc::SYS_readv | libc::SYS_write | libc::SYS_writev => None,
        _ => Some(u64::try_from(call.word(3) as i64).or(Err(Errno::EINVAL))?),
    };
    let open = call.open(call.int(0))?;
    match open.object {
        // Installed files are as good as always in the page cache.
        Object::File(ref file)
            if call.program.is_some() && !open.can_write() && file.is_off_disk() => {}
        Object::File(_) => call.wait_for_disk(),
        Object::Device(_) => {}
        _ if offset.is_some() => return Err(Errno(libc::ESPIPE)),
        _ => {}
    }
    Ok((open, offset))
}

fn buffer(call: &Call) -> [IoVec; 1] {
    [IoVec {
        base: call.word(1),
        len: call.word(2),
    }]
}

fn vector(call: &Call, open: &Open, is_allowed: bool) -> Answer<Vec<IoVec>> {
    match open.object {
        _ if !is_allowed => Err(Errno::EBADF),
        Object::Epoll(_) => Err(Errno::EINVAL),
        _ => call.ptr(1).pieces(call.word(2)),
    }
}

pub(super) fn read(call: &Call) -> Answer {
    let (open, offset) = target(call)?;
    read_into(call, &open, &mut buffer(call), offset)
}

pub(super) fn read_vectored(call: &Call) -> Answer {
    let (open, offset) = target(call)?;
    let mut pieces = vector(call, &open, open.can_read())?;
    if pieces.iter().all(|piece| piece.len == 0) {
        return Ok(0);
    }
    read_into(call, &open, &mut pieces, offset)
}

#[inline]
fn read_into(call: &Call, open: &Open, pieces: &mut [IoVec], offset: Option<u64>) -> Answer {
    let mut buffers = Buffers::new(call.guest, pieces);
    let room = buffers.room();
    let mut count = |take: &dyn Fn() -> Answer<u64>| match room {
        ..8 => Err(Errno::EINVAL),
        _ => buffers.put(&when_ready(call, open, Wait::EventRead, None, take)?.to_ne_bytes()),
    };
    match &open.object {
        Object::Socket(_) if room == 0 => Ok(0),
        Object::Socket(stream) if stream.kind == SocketType::Stream => {
            socket::read_stream(call, open, stream, &mut buffers)
        }
        Object::Socket(_) => socket::receive(call, open, &mut buffers, 0).map(|got| got.len),
        Object::File(found) => file::read(call, found, &mut buffers, offset),
        Object::Event(event) => count(&|| event.take()),
        Object::Timer(timer) => count(&|| timer.take()),
        Object::Pipe(pipe) => {
            when_ready(call, open, Wait::PipeRead, None, || pipe.read(&mut buffers))
        }
        Object::Signals(signals) => when_ready(call, open, Wait::EventRead, None, || {
            signal::read_descriptor(call, signals.set.get(), &mut buffers)
        }),
        Object::Device(Device::Null) => Ok(0),
        Object::Device(Device::Zero) => buffers.put(&vec![0; room]),
        Object::Device(Device::Random) => {
            let mut bytes = vec![0; room];
            entropy::fill(call, &mut bytes);
            buffers.put(&bytes)
        }
        Object::Device(Device::Output) => Err(Errno::EBADF),
        Object::Epoll(_) => Err(Errno::EINVAL),
        Object::Netlink(_) => call.refuse("for netlink"),
    }
}

pub(super) fn write(call: &Call) -> Answer {
    let (open, offset) = target(call)?;
    write_from(call, &open, &buffer(call), offset)
}

pub(super) fn write_vectored(call: &Call) -> Answer {
    let (open, offset) = target(call)?;
    let pieces = vector(call, &open, open.can_write())?;
    match open.object {
        Object::Timer(_) => return Err(Errno::EINVAL),
        _ if pieces.iter().all(|piece| piece.len == 0) => return Ok(0),
        _ => {}
    }
    write_from(call, &open, &pieces, offset)
}

#[inline]
fn write_from(call: &Call, open: &Open, pieces: &[IoVec], offset: Option<u64>) -> Answer {
    let bytes = |piece: &IoVec| call.follow(piece.base).bytes(piece.len);
    let data = || match pieces {
        [piece] => bytes(piece),
        _ => Ok(Cow::Owned(
            pieces
                .iter()
                .map(bytes)
                .collect::<Answer<Vec<_>>>()?
                .concat(),
        )),
    };
    match &open.object {
        Object::Socket(_) => socket::send_pieces(call, open, pieces, None, 0),
        _ if !open.can_write() => Err(Errno::EBADF),
        Object::File(found) => {
            pieces
                .iter()
                .try_for_each(|piece| found.check_buffer(*piece))?;
            file::write(call, found, &data()?, offset)
        }
        Object::Event(event) => {
            let amount = u64::from_ne_bytes(*data()?.first_chunk().ok_or(Errno::EINVAL)?);
            when_ready(call, open, Wait::EventWrite, None, || event.add(amount)).map(|()| 8)
        }
        Object::Pipe(pipe) => {
            let data = data()?;
            write_all(call, open, Wait::PipeWrite, None, data.len(), |done| {
                signal_if_broken(call, pipe.write(&data[done..]))
            })
        }
        Object::Device(Device::Output) => Ok(output(call, &data()?)),
        Object::Device(_) => Ok(data()?.len()),
        Object::Netlink(_) => call.refuse("for netlink"),
        Object::Epoll(_) | Object::Timer(_) | Object::Signals(_) => Err(Errno::EINVAL),
    }
}

/// Any other output than a socket is refused as by Linux before 2.6.33, and callers then copy.
pub(super) fn send_file(call: &Call) -> Answer {
    /// More than a socket takes at once.
    const MOST: usize = 256 << 10;
    let (to, from) = (call.open(call.int(0))?, call.open(call.int(1))?);
    let (Ok(_), Ok(file)) = (to.socket(), from.file()) else {
        return Err(Errno::EINVAL);
    };
    call.wait_for_disk();
    call.system().mapped.write_back(file)?;
    let seek = |to| with(|kernel| kernel.seek(file.id, to));
    let given = call.ptr::<u64>(2).read_if_given()?;
    let offset = given.map_or_else(|| seek(SeekFrom::Current(0)), Ok)?;
    let mut bytes = vec![0; call.word(3).min(MOST)];
    let len @ 1.. = with(|kernel| kernel.read_file(file.id, Some(offset), &mut bytes))? else {
        return Ok(0);
    };
    let sent = socket::send(call, &to, &mut [IoSlice::new(&bytes[..len])], None, 0)?;
    match given {
        Some(_) => call.ptr(2).write(offset + sent as u64)?,
        None => drop(seek(SeekFrom::Start(offset + sent as u64))?),
    }
    Ok(sent)
}

/// Standard output and error are hashed into the trace, and kept for the report.
fn output(call: &Call, bytes: &[u8]) -> usize {
    let words = format_args!("wrote {} bytes of output", bytes.len());
    with(|kernel| {
        kernel.record(
            kernel.current_node(),
            EventKind::Output,
            hash_bytes(bytes),
            words,
        )
    });
    call.process().host.print(bytes);
    bytes.len()
}
