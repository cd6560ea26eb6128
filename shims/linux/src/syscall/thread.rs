//! A thread's end, name and settings.

use std::time::Duration;

use seedbed_kernel::{Errno, Exit, Origin, with};

use crate::call::{Call, after};
use crate::family;
use crate::guest::Answer;

/// Linux's limit, with the terminator.
const NAME_BYTES: usize = 16;
const PR_GET_AUXV: i32 = 0x4155_5856;

pub(super) fn exit(call: &Call) -> Answer {
    if !call.thread.can_block {
        return exit_group(call);
    }
    family::exit_thread(call, Exit::Code(call.int(0) & 0xff))
}

pub(super) fn exit_group(call: &Call) -> Answer {
    family::exit_process(call, Exit::Code(call.int(0) & 0xff))
}

pub(super) fn set_exit_word(call: &Call) -> Answer {
    call.program();
    call.thread.exit_word.set(call.word(0));
    Ok(call.thread.id() as usize)
}

pub(super) fn set_robust_list(call: &Call) -> Answer {
    // The threads of a linked `main` all end together, or else holding no lock but by their own act.
    if call.program.is_some() {
        call.thread.robust_list.set(call.word(0));
    }
    Ok(0)
}

/// `arch_prctl`.
pub(super) fn segment_base(call: &Call) -> Answer {
    const SET_GS: i32 = 0x1001;
    const SET_FS: i32 = 0x1002;
    const GET_FS: i32 = 0x1003;
    const GET_GS: i32 = 0x1004;
    const ADDRESSES: usize = (1 << 47) - crate::abi::PAGE;
    let mut registers = call.program().registers().get();
    match call.int(0) {
        SET_GS | SET_FS if call.word(1) >= ADDRESSES => return Err(Errno::EPERM),
        SET_GS => registers.gs_base = call.word(1),
        SET_FS => registers.fs_base = call.word(1),
        GET_FS => call.ptr(1).write(registers.fs_base)?,
        GET_GS => call.ptr(1).write(registers.gs_base)?,
        _ => return Err(Errno::EINVAL),
    }
    call.program().registers().set(registers);
    Ok(0)
}

pub(super) fn give_way(call: &Call) -> Answer {
    // Reading the clock is what lets time pass for a task that spins.
    after(Duration::ZERO);
    if call.thread.can_block {
        call.thread.waker().wake_by_ref();
        call.guest.block();
    }
    Ok(0)
}

pub(super) fn control(call: &Call) -> Answer {
    match call.int(0) {
        libc::PR_SET_NAME => {
            let name = call.ptr(1).text()?;
            if call.thread.can_block {
                call.thread
                    .name
                    .replace(name[..name.len().min(NAME_BYTES - 1)].to_vec());
                let origin = match call.program {
                    Some(_) => call.thread.describe(),
                    None => format!("thread {:?}", String::from_utf8_lossy(&name)),
                };
                with(|kernel| kernel.rename_current_task(Origin::Named(origin.into())));
            }
            Ok(0)
        }
        libc::PR_GET_NAME => {
            let mut name = call.thread.name.borrow().clone();
            name.resize(NAME_BYTES, 0);
            call.ptr(1).put(&name, NAME_BYTES).map(|_| 0)
        }
        PR_GET_AUXV => {
            let vector = match call.program {
                Some(_) => call.process().executed.borrow().auxiliary_vector.clone(),
                None => call.process().host.auxiliary_vector(),
            };
            call.ptr(1).put(&vector, call.word(2)).map(|_| vector.len())
        }
        libc::PR_SET_PDEATHSIG if (0..=64).contains(&call.int(1)) => {
            let signal = Some(call.int(1)).filter(|signal| *signal != 0);
            call.process().family.signal_when_orphaned.set(signal);
            Ok(0)
        }
        // No core is ever dumped, no program gains privileges, and no page is huge.
        libc::PR_SET_DUMPABLE | libc::PR_SET_NO_NEW_PRIVS | libc::PR_SET_THP_DISABLE => Ok(0),
        // As from a kernel that is too old for the option.
        _ => Err(Errno::EINVAL),
    }
}
