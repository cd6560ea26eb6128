//! From an ELF file to an address space that is ready to run it.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::rc::Rc;

use rustix::fs::{MemfdFlags, memfd_create};
use seedbed_kernel::{Errno, NodeId};
use seedbed_linux::{Launch, PAGE, Registers, USER};

use crate::cache::as_path;
use crate::context::Context;
use crate::inspect::Facts;
use crate::installed::Installed;
use crate::instruction::UD0;
use crate::memory::FIRST_MAPPING;
use crate::space::{Space, succeeded};
use crate::spawn::{Refusal, Source, VDSO_DESCRIPTOR, spawn};
use crate::vdso;

/// `syscall`, `int3`.
const CALL: [u8; 3] = [0x0f, 0x05, 0xcc];
const WITHOUT_PTRACE: &str = "A program runs under ptrace. In a container, allow that call (Docker \
    does by default; else add `--cap-add SYS_PTRACE`). Set `kernel.yama.ptrace_scope` to 1 or 0, and \
    do not run the test under `strace -f` or under a debugger that follows children. \
    `.process(main)` needs no ptrace";

pub(crate) struct Loaded {
    pub(crate) space: Space,
    pub(crate) registers: Registers,
    pub(crate) auxiliary_vector: Vec<u8>,
}

/// Needs the real kernel in reach. The outer error is the host's. `entropy` becomes `AT_RANDOM`, and
/// moves the mappings.
pub(crate) fn load(
    context: &'static Context,
    node: NodeId,
    installed: &Installed,
    launch: &Launch,
    entropy: [u64; 3],
) -> io::Result<Result<Loaded, Errno>> {
    let mut copy = None;
    let (facts, source) = match launch.file.host_path() {
        Some(path) => {
            installed.show_program(as_path(path));
            (context.facts(path)?, Source::Path(path))
        }
        None => {
            let mut bytes = vec![0; launch.file.size() as usize];
            launch.file.read(0, &mut bytes);
            let file = copy.insert(File::from(memfd_create("program", MemfdFlags::CLOEXEC)?));
            file.write_all(&bytes)?;
            (Rc::new(Facts::of(&bytes)), Source::Open((*file).as_fd()))
        }
    };
    if !facts.is_x86_64 {
        return Ok(Err(Errno(libc::ENOEXEC)));
    }
    show_libraries(context, installed, &facts, launch);
    let tracee = match spawn(source, &launch.args, &launch.env, context.vdso.descriptor()) {
        Ok(tracee) => tracee,
        Err(Refusal::Execute(error)) => match error.raw_os_error() {
            Some(errno @ (libc::E2BIG | libc::ENOENT | libc::ENOEXEC)) => {
                return Ok(Err(Errno(errno)));
            }
            _ => return Err(error),
        },
        Err(Refusal::Trace(error)) => {
            return Err(io::Error::other(format!(
                "the host refused to trace it ({error}). {WITHOUT_PTRACE}"
            )));
        }
        Err(Refusal::Other(error)) => return Err(error),
    };
    let registers = tracee.registers()?;
    let first_mapping = FIRST_MAPPING + (entropy[2] as usize % (1 << 24)) * PAGE;
    let space = Space::new(context, node, tracee, first_mapping)?;
    map_vdso(&space, registers.rip)?;
    space.start_ticks()?;
    let auxiliary_vector =
        rewrite_auxiliary_vector(&space, registers.rsp, launch, &facts, entropy)?;
    Ok(Ok(Loaded {
        space,
        registers,
        auxiliary_vector,
    }))
}

fn show_libraries(context: &Context, installed: &Installed, facts: &Facts, launch: &Launch) {
    let origin = as_path(launch.file.host_path().unwrap_or_default()).with_file_name("");
    for folder in facts.library_folders.iter().map(|folder| as_path(folder)) {
        let from_origin = folder
            .strip_prefix("$ORIGIN")
            .or(folder.strip_prefix("${ORIGIN}"));
        installed.show(&from_origin.map_or(folder.into(), |rest| origin.join(rest)));
    }
    context.files_read.borrow_mut().extend(facts.loader.clone());
}

/// There is no stub yet, so the first instruction stands in for one.
fn map_vdso(space: &Space, entry: usize) -> io::Result<()> {
    let patch = |code: [u8; 3]| -> io::Result<[u8; 3]> {
        let patch = |place: usize| space.tracee.patch(entry + place, code[place]);
        Ok([patch(0)?, patch(1)?, patch(2)?])
    };
    let own = patch(CALL)?;
    for (address, len, protection) in [
        (vdso::CODE, PAGE, libc::PROT_EXEC),
        (vdso::DATA, vdso::DATA_BYTES, libc::PROT_WRITE),
    ] {
        let (protection, flags) = (
            protection | libc::PROT_READ,
            libc::MAP_SHARED | libc::MAP_FIXED_NOREPLACE,
        );
        let args = [
            address,
            len,
            protection as usize,
            flags as usize,
            VDSO_DESCRIPTOR as usize,
            address - vdso::CODE,
        ];
        succeeded(space.run_stub(entry, libc::SYS_mmap, args)?.rax as isize)?;
    }
    patch(own).map(drop)
}

/// Also patches the executable, as the vector says where that is. Gives the new vector.
fn rewrite_auxiliary_vector(
    space: &Space,
    stack: usize,
    launch: &Launch,
    facts: &Facts,
    entropy: [u64; 3],
) -> io::Result<Vec<u8>> {
    // The count, and then two lists that each end in null. Linux adds a name if there is none.
    let start = stack + 8 * (launch.args.len().max(1) + launch.env.len() + 3);
    let (tracee, mut vector) = (&space.tracee, Vec::<[u64; 2]>::new());
    let reached = |is_done: bool| is_done.then_some(()).ok_or_else(io::Error::last_os_error);
    while vector.last().is_none_or(|[key, _]| *key != libc::AT_NULL) {
        let mut entry = [0u64; 2];
        reached(tracee.read(
            start + size_of_val(&vector[..]),
            bytemuck::bytes_of_mut(&mut entry),
        ))?;
        match entry[0] {
            libc::AT_SYSINFO_EHDR => entry[1] = vdso::CODE as u64,
            libc::AT_UID..=libc::AT_EGID => entry[1] = USER.into(),
            libc::AT_RANDOM => {
                reached(tracee.write(entry[1] as usize, bytemuck::cast_slice(&entropy[..2])))?
            }
            libc::AT_ENTRY => {
                for (_, address) in &facts.random_sites {
                    tracee.patch(address + (entry[1] as usize - facts.entry), UD0)?;
                }
            }
            _ => {}
        }
        vector.push(entry);
    }
    let bytes = bytemuck::cast_slice(&vector);
    reached(tracee.write(start, bytes)).map(|()| bytes.into())
}
