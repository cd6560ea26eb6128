//! A guest's mappings. The real kernel provides them, at addresses that follow the seed.

use std::io;

use libc::{MAP_32BIT, MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_SHARED};
use seedbed_kernel::Errno;
use seedbed_linux::{Answer, PAGE, Shown};

use crate::instruction::UD0;
use crate::space::{Space, succeeded};
use crate::vdso;

pub(crate) const FIRST_MAPPING: usize = 0x3000_0000_0000;
/// Linux puts the executable above this.
const LAST_MAPPING: usize = 0x5000_0000_0000;
/// No request for more than this is granted, on any host.
const LARGEST_MAPPING: usize = 0x1000_0000_0000;
const NO_MEMORY: Errno = Errno(libc::ENOMEM);

fn answer(result: isize) -> Answer {
    usize::try_from(result).map_err(|_| Errno(-result as i32))
}

/// The outer error is the host's, which the program must not see.
pub(crate) fn change(
    space: &Space,
    number: i64,
    mut args: [usize; 6],
    file: Option<Shown>,
) -> io::Result<Answer> {
    match (number, args[2] as i32) {
        (libc::SYS_mmap, _) => return map(space, args, file),
        (libc::SYS_mremap, _) if args[3] as i32 == libc::MREMAP_MAYMOVE => {
            let Some(address) = place(space, args[2]) else {
                return Ok(Err(NO_MEMORY));
            };
            (args[3], args[4]) = (
                (libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED) as usize,
                address,
            );
        }
        // Whether Linux knows these depends on how it was built.
        (libc::SYS_madvise, libc::MADV_MERGEABLE..=libc::MADV_NOHUGEPAGE) => return Ok(Ok(0)),
        // Or else the host's need for memory would decide what the pages hold.
        (libc::SYS_madvise, libc::MADV_FREE) => args[2] = libc::MADV_DONTNEED as usize,
        _ => {}
    }
    space.call(number, args).map(answer)
}

/// An address for `len` bytes that nothing has had before.
fn place(space: &Space, len: usize) -> Option<usize> {
    let start = space.next_mapping.get();
    let end = start + (len <= LARGEST_MAPPING).then(|| len.next_multiple_of(PAGE))?;
    (end <= LAST_MAPPING).then(|| space.next_mapping.replace(end))
}

fn map(space: &Space, mut args: [usize; 6], file: Option<Shown>) -> io::Result<Answer> {
    // Neither the host's free memory nor its limit on locked pages has a say.
    let flags = args[3] as i32 & !libc::MAP_LOCKED | libc::MAP_NORESERVE;
    if flags & libc::MAP_HUGETLB != 0 || args[1] > LARGEST_MAPPING {
        return Ok(Err(NO_MEMORY));
    } else if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_32BIT) != 0 {
        return map_at(space, args, flags, file);
    }
    // A hint is taken unless it could be in the way of a later mapping.
    args[0] &= !(PAGE - 1);
    let is_clear = args[0].saturating_add(args[1]) <= vdso::CODE || args[0] >= LAST_MAPPING;
    if args[0] >= 1 << 16
        && is_clear
        && args[0].saturating_add(args[1]) < 1 << 47
        && let Ok(start) = map_at(space, args, flags | MAP_FIXED_NOREPLACE, file)?
    {
        return Ok(Ok(start));
    }
    loop {
        args[0] = place(space, args[1])
            .ok_or_else(|| io::Error::other("it has used up its addresses"))?;
        match map_at(space, args, flags | MAP_FIXED_NOREPLACE, file)? {
            Err(Errno::EEXIST) => {}
            Err(NO_MEMORY) => {
                return Err(io::Error::other(
                    "the host refused it; if `ulimit -v` is set, raise it",
                ));
            }
            answer => return Ok(answer),
        }
    }
}

fn map_at(
    space: &Space,
    mut args: [usize; 6],
    flags: i32,
    file: Option<Shown>,
) -> io::Result<Answer> {
    let (flags, access) = match file {
        None => {
            (args[3], args[4], args[5]) = ((flags | libc::MAP_ANONYMOUS) as usize, usize::MAX, 0);
            return space.call(libc::SYS_mmap, args).map(answer);
        }
        Some(Shown::Pages(descriptor)) => {
            let path = format!("/proc/{}/fd/{descriptor}", std::process::id());
            space.context.vdso.set_argument(path.as_bytes());
            (flags, libc::O_RDWR)
        }
        Some(Shown::Installed(path)) => {
            space.context.vdso.set_argument(path);
            (flags & !MAP_SHARED | libc::MAP_PRIVATE, libc::O_RDONLY)
        }
    };
    (args[3], args[4]) = (flags as usize, access as usize);
    let after = space.run_stub(vdso::map_file_stub(), libc::SYS_mmap, args)?;
    succeeded(after.r8 as isize)?;
    let start = answer(after.rax as isize);
    if let (Ok(start), Some(Shown::Installed(path))) = (start, file) {
        space.context.files_read.borrow_mut().insert(path.into());
        if args[2] as i32 & libc::PROT_EXEC != 0 {
            for (offset, _) in &space.context.facts(path)?.random_sites {
                if let Some(within) = offset.checked_sub(args[5]).filter(|it| *it < args[1]) {
                    space.tracee.patch(start + within, UD0)?;
                }
            }
        }
    }
    Ok(start)
}

/// `/proc/self/maps`, without what would differ from one host or run to the next.
pub(crate) fn describe(space: &Space) -> io::Result<Vec<u8>> {
    let describe = |line: &str| {
        let mut fields = line.splitn(6, ' ');
        let (addresses, access, offset) = (fields.next()?, fields.next()?, fields.next()?);
        let name = fields.nth(2).unwrap_or_default().trim_start();
        let name = if name.ends_with("(deleted)") {
            ""
        } else {
            name
        };
        (!name.starts_with("[v")).then(|| format!("{addresses} {access} {offset} 00:00 0 {name}\n"))
    };
    Ok(String::from_iter(space.tracee.proc_file("maps")?.lines().filter_map(describe)).into())
}
