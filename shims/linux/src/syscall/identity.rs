//! Who and where a program is: ids, host name, cores and memory. None of it comes from the host.

use std::time::Duration;

use bytemuck::Zeroable;
use seedbed_kernel::{Errno, with};

use crate::abi::{Sysinfo, USER};
use crate::call::{Call, after};
use crate::guest::Answer;
use crate::system_files::MEMORY;

pub(super) fn cpu(call: &Call) -> Answer {
    call.ptr(0).write_if_given(0u32)?;
    call.ptr(1).write_if_given(0u32).map(|()| 0)
}

pub(super) fn usage(call: &Call) -> Answer {
    match call.int(0) {
        libc::RUSAGE_CHILDREN..=libc::RUSAGE_THREAD => call
            .ptr(1)
            .write([0u8; size_of::<libc::rusage>()])
            .map(|()| 0),
        _ => Err(Errno::EINVAL),
    }
}

/// `getresuid` and `getresgid`.
pub(super) fn ids(call: &Call) -> Answer {
    (0..3)
        .try_for_each(|index| call.ptr(index).write(USER))
        .map(|()| 0)
}

/// `setuid` and its like, which take `count` ids. The user can become no other.
pub(super) fn set_ids(call: &Call, count: usize) -> Answer {
    let keeps = |index| [-1, USER as i32].contains(&call.int(index));
    (0..count).all(keeps).then_some(0).ok_or(Errno::EPERM)
}

/// `capget`. The user has none.
pub(super) fn capabilities(call: &Call) -> Answer {
    const FIRST_VERSION: u32 = 0x1998_0330;
    const VERSIONS: [u32; 2] = [0x2008_0522, 0x2007_1026];
    match call.ptr::<u32>(0).read()? {
        FIRST_VERSION => call.ptr(1).write_if_given([0u32; 3]),
        known if VERSIONS.contains(&known) => call.ptr(1).write_if_given([0u32; 6]),
        _ if call.word(1) == 0 => call.ptr(0).write(VERSIONS[0]),
        _ => call.ptr(0).write(VERSIONS[0]).and(Err(Errno::EINVAL)),
    }
    .map(|()| 0)
}

pub(super) fn groups(call: &Call) -> Answer {
    match call.int(0) {
        ..0 => Err(Errno::EINVAL),
        0 => Ok(1),
        _ => call.ptr(1).write(USER).map(|()| 1),
    }
}

/// In hundredths of a second. As for the CPU-time clocks, the process has run since the run began.
pub(super) fn times(call: &Call) -> Answer {
    let uptime = after(Duration::ZERO);
    let used = with(|kernel| kernel.now().since_start()).as_millis() as i64 / 10;
    call.ptr(0).write_if_given([used, 0, 0, 0])?;
    Ok(uptime.as_millis() as usize / 10)
}

pub(super) fn affinity(call: &Call) -> Answer {
    let cores = with(|kernel| kernel.cores(kernel.current_node()));
    let (mut mask, room) = (vec![0; cores.div_ceil(64) * 8], call.int(1) as u32 as usize);
    if room < mask.len() || !room.is_multiple_of(8) {
        return Err(Errno::EINVAL);
    }
    (0..cores).for_each(|core| mask[core / 8] |= 1 << (core % 8));
    call.ptr(2).put(&mask, room)
}

pub(super) fn uname(call: &Call) -> Answer {
    let host = with(|kernel| kernel.name(kernel.current_node()).clone());
    let fields = ["Linux", &host, "6.1.0", "Seedbed", "x86_64", "(none)"].map(|text| {
        let mut field = [0u8; 65];
        field[..64]
            .iter_mut()
            .zip(text.bytes())
            .for_each(|(place, byte)| *place = byte);
        field
    });
    call.ptr(0).write(fields).map(|()| 0)
}

pub(super) fn sysinfo(call: &Call) -> Answer {
    let uptime = after(Duration::ZERO).as_secs();
    call.ptr(0).write(Sysinfo {
        uptime,
        memory: MEMORY,
        free: MEMORY / 2,
        processes: 1,
        unit: 1,
        ..Zeroable::zeroed()
    })?;
    Ok(0)
}
