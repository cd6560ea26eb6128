//! What a host that runs separate executables offers, beyond a [`Guest`](crate::Guest).

use std::cell::Cell;
use std::rc::Rc;

use seedbed_kernel::Original;

use crate::abi::Registers;
use crate::guest::Answer;
use crate::process::Thread;

/// A stopped thread of a separate executable.
pub trait Program {
    /// What it goes on with.
    fn registers(&self) -> &Cell<Registers>;

    /// Its floating-point and vector registers, as `xsave` lays them out.
    fn extended_state(&self) -> Vec<u8>;

    /// Replaces them, unless `state` is not valid.
    fn set_extended_state(&self, state: &[u8]) -> Answer<()>;

    /// Starts `thread` with `registers`, in this one's memory or in a copy of it.
    fn start(&self, thread: Rc<Thread>, registers: Registers, shares_memory: bool);

    /// Gives it new memory and registers, at the start of `launch`. Gives the auxiliary vector.
    fn execute(&self, launch: &Launch) -> Answer<Vec<u8>>;

    /// Lets its node read the host's interpreter at `path`, which an installed script names.
    fn admit(&self, path: &[u8]);

    /// Carries out a call that changes what is mapped. An `mmap` shows `file`, or else zeros.
    fn change_memory(&self, number: i64, args: [usize; 6], file: Option<Shown>) -> Answer;

    /// What is mapped, as `/proc/self/maps` has it.
    fn mappings(&self) -> Vec<u8>;
}

/// The real file behind a mapping.
#[derive(Clone, Copy)]
pub enum Shown<'a> {
    /// The [`Pages`](crate::Pages) with this descriptor.
    Pages(usize),
    /// The host's file at this path, which the mapping must never change.
    Installed(&'a [u8]),
}

/// An ELF file to run, and what to give it.
pub struct Launch {
    /// Its bytes.
    pub file: Rc<dyn Original>,
    /// Its arguments, its name first.
    pub args: Vec<Vec<u8>>,
    /// Its environment, each as `NAME=value`.
    pub env: Vec<Vec<u8>>,
}
