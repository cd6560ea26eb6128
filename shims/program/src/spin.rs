//! Loops that wait for memory to change and make no system call, such as `while (!ready);`.
//!
//! A thread that has been silent for a while is single-stepped. If it comes back to the same
//! registers and memory, the loop changes nothing, so it cannot matter when that was noticed. The
//! thread is left at the least of the loop's states, which is the same in every run.

use std::collections::BTreeSet;
use std::io;

use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind, Register};
use seedbed_linux::{PAGE, Registers};

use crate::instruction::numbered;
use crate::tracee::{Resume, Stop, Tracee};

/// In instructions. An unoptimized load of an atomic takes a few dozen.
const LONGEST_LOOP: usize = 400;
const LONGEST_INSTRUCTION: usize = 15;
/// Memory is watched in blocks of this size, and no operand is larger.
const BLOCK: usize = 64;

/// The memory that a loop touches, as it is at the state where the thread was left.
pub(crate) struct Spin {
    blocks: BTreeSet<usize>,
    state: Vec<u8>,
}

pub(crate) enum Found {
    Spin(Spin),
    /// It has come to a stop meanwhile.
    Stop(Stop),
    /// It is doing something.
    Work,
}

fn contents(tracee: &Tracee, blocks: &BTreeSet<usize>) -> Vec<u8> {
    let mut bytes = vec![0; blocks.len() * BLOCK];
    for (block, buffer) in blocks.iter().zip(bytes.chunks_mut(BLOCK)) {
        let _unmapped = tracee.read(*block, buffer);
    }
    bytes
}

impl Spin {
    pub(crate) fn is_over(&self, tracee: &Tracee) -> bool {
        contents(tracee, &self.blocks) != self.state
    }
}

/// The addresses that the next instruction may touch. `None` if it must not be stepped over.
fn operands(tracee: &Tracee, mut registers: Registers) -> Option<Vec<usize>> {
    let (rip, mut code) = (registers.rip, [0; LONGEST_INSTRUCTION]);
    let on_page = LONGEST_INSTRUCTION.min(PAGE - rip % PAGE);
    (tracee.read(rip, &mut code) || tracee.read(rip, &mut code[..on_page])).then_some(())?;
    let next = Decoder::with_ip(64, &code, rip as u64, DecoderOptions::NONE).decode();
    // It would store the flag by which it is stepped.
    if next.is_invalid() || matches!(next.mnemonic(), Mnemonic::Pushf | Mnemonic::Pushfq) {
        return None;
    }
    let mut addresses = vec![registers.rsp.wrapping_sub(8)];
    let mut value = |register: Register, _, _| {
        Some(
            match (register, (register as u8).wrapping_sub(Register::RAX as u8)) {
                (_, number @ ..16) => *numbered(&mut registers, number),
                (Register::FS, _) => registers.fs_base,
                (Register::GS, _) => registers.gs_base,
                (Register::ES | Register::CS | Register::SS | Register::DS, _) => 0,
                _ => return None,
            } as u64,
        )
    };
    for operand in (0..next.op_count()).filter(|it| next.op_kind(*it) >= OpKind::MemorySegSI) {
        addresses.push(next.virtual_address(operand, 0, &mut value)? as usize);
    }
    Some(addresses)
}

/// What tells the states of a loop apart. The flags that stepping sets are left out.
fn key(registers: Registers) -> [usize; size_of::<Registers>() / 8] {
    const STEPPING: usize = 1 << 8 | 1 << 16;
    bytemuck::cast(Registers {
        eflags: registers.eflags & !STEPPING,
        orig_rax: 0,
        ..registers
    })
}

struct Stepper<'a> {
    tracee: &'a Tracee,
    blocks: BTreeSet<usize>,
}

impl Stepper<'_> {
    /// Steps until the registers are `goal`, and gives each state on the way.
    fn step_to(&mut self, goal: Registers) -> io::Result<Result<Vec<Registers>, Found>> {
        let (mut now, mut states) = (self.tracee.registers()?, Vec::new());
        while let Some(addresses) =
            operands(self.tracee, now).filter(|_| states.len() < LONGEST_LOOP)
        {
            let ends = addresses
                .iter()
                .flat_map(|start| [*start, start.wrapping_add(BLOCK - 1)]);
            self.blocks
                .extend(ends.map(|address| address & !(BLOCK - 1)));
            match self.tracee.resume(Resume::Step)? {
                Stop::Fault {
                    signal: libc::SIGTRAP,
                    code: libc::TRAP_TRACE,
                    ..
                } => {}
                Stop::Signal(_) => continue,
                stop => return Ok(Err(Found::Stop(stop))),
            }
            now = self.tracee.registers()?;
            states.push(now);
            if key(now) == key(goal) {
                return Ok(Ok(states));
            }
        }
        Ok(Err(Found::Work))
    }

    /// All that the loop could change, but for the general registers.
    fn state(&self) -> io::Result<(Vec<u8>, Vec<u8>)> {
        let mut extended = Vec::new();
        self.tracee.save_state(&mut extended)?;
        Ok((contents(self.tracee, &self.blocks), extended))
    }

    fn look(mut self) -> io::Result<Result<Spin, Found>> {
        // Once round to learn its states, on to the least, once round to learn its memory, and once
        // to compare.
        let (mut goal, mut before) = (self.tracee.registers()?, None);
        for round in 0..4 {
            match round {
                2 => self.blocks.clear(),
                3 => before = Some(self.state()?),
                _ => {}
            }
            match self.step_to(goal)? {
                Ok(states) if round == 0 => {
                    goal = states.into_iter().min_by_key(|it| key(*it)).unwrap_or(goal)
                }
                Ok(_) => {}
                Err(found) => return Ok(Err(found)),
            }
        }
        let (now, blocks) = (self.state()?, self.blocks);
        let is_unchanged = before.as_ref() == Some(&now);
        Ok(is_unchanged
            .then_some(Spin {
                blocks,
                state: now.0,
            })
            .ok_or(Found::Work))
    }
}

/// Steps the thread that `tracee` is running.
pub(crate) fn look_for_spin(tracee: &Tracee) -> io::Result<Found> {
    let blocks = BTreeSet::new();
    Ok(Stepper { tracee, blocks }
        .look()?
        .map_or_else(|found| found, Found::Spin))
}
