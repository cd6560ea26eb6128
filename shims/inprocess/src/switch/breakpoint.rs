//! Breakpoints: an armed site's first byte is one that raises a signal.
//!
//! A thread goes on through a copy of the instruction, as with Linux's kprobes, so a pass costs one
//! signal. Stepping over it with the trap flag would cost two.

use std::arch::global_asm;
use std::cell::{Cell, OnceCell, RefCell};
use std::io;

use seedbed_linux::PAGE;

use super::site::{Resume, Site};
use super::table::Sites;
use crate::aside::on_side_heap;
use crate::globals::{GLOBALS, unswapped};
use crate::image::Layout;
use crate::raw;

const JUMP: u8 = 0xe9;
const JUMP_LEN: usize = 5;
pub(super) const RIP: usize = libc::REG_RIP as usize;
const RSP: usize = libc::REG_RSP as usize;
/// A site that is only watched is given up once other code has come to it this often.
const STRAY_PASSES: u8 = 3;
const STRAYS_IN_A_FUNCTION: u32 = 8;

// A copy is run before anything else can be, so room for one is enough.
global_asm!(
    ".pushsection .text.seedbed_copy, \"ax\", @progbits",
    ".globl seedbed_copy",
    ".hidden seedbed_copy",
    ".balign 32",
    "seedbed_copy: .skip 32, 0xcc",
    ".popsection",
);

unsafe extern "C" {
    fn seedbed_copy();
}

/// The states of a site, besides the counts of stray passes that a watched one has left.
const OFF: u8 = 0;
const ARMED: u8 = u8::MAX;

unswapped! {
    pub(super) static BREAKPOINTS: OnceCell<Breakpoints> = OnceCell::new();
}

/// What an armed site begins with. A run is the same with either.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Trap {
    /// Raises `SIGTRAP`, after itself.
    Int3 = 0xcc,
    /// Raises `SIGILL`, which a debugger can pass on. It is slower, as a hypervisor sees it first.
    Invalid = 0x06,
}

pub(super) struct Breakpoints {
    trap: u8,
    pub(super) sites: Sites,
    bias: usize,
    states: &'static [Cell<u8>],
    /// Sites whose byte is put back until a thread that can be held runs again.
    lifted: RefCell<Vec<u32>>,
    /// The function that other code last came to, and at how many sites in a row.
    strays: Cell<(u32, u32)>,
}

impl Breakpoints {
    /// Call it on the side.
    pub(super) fn new(sites: Sites, trap: Trap) -> io::Result<Self> {
        let (bias, copy) = (Layout::get().bias, seedbed_copy as *const () as usize);
        let code = bias + sites.span().start..bias + sites.span().end;
        for range in [code, copy..copy + 1].iter().filter(|it| !it.is_empty()) {
            let start = range.start / PAGE * PAGE;
            let protection = (libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC) as usize;
            let args = [start, range.end - start, protection];
            // SAFETY: the code can still be read and run, and the pages are private.
            raw::check(unsafe { raw::syscall(libc::SYS_mprotect, args) })?;
        }
        Ok(Self {
            trap: trap as u8,
            sites,
            bias,
            states: Cell::from_mut(vec![OFF; sites.all.len()].leak()).as_slice_of_cells(),
            lifted: RefCell::default(),
            strays: Cell::default(),
        })
    }

    fn write(&self, site: u32, is_trap: bool) {
        let site = &self.sites.all[site as usize];
        let byte = if is_trap { self.trap } else { site.first_byte };
        // SAFETY: the code is writable, an instruction begins there, and the handler carries it out.
        unsafe { *((self.bias + site.offset as usize) as *mut u8) = byte };
    }

    fn set(&self, site: u32, state: u8) {
        if (self.states[site as usize].replace(state) == OFF) != (state == OFF) {
            self.write(site, state != OFF);
        }
    }

    /// A run does this to thousands, so it makes no calls that a debug build would pay for.
    fn set_unarmed(&self, sites: &[u32], step: usize, state: u8) {
        let (states, mut place) = (self.states.as_ptr() as usize, 0);
        while place < sites.len() {
            let site = &self.sites.all[sites[place] as usize];
            let own = (states + sites[place] as usize) as *mut u8;
            // SAFETY: there is a cell for each site, and the rest is as for `write`.
            unsafe {
                if *own != ARMED && *own != state {
                    *own = state;
                    let byte = if state == OFF {
                        site.first_byte
                    } else {
                        self.trap
                    };
                    *((self.bias + site.offset as usize) as *mut u8) = byte;
                }
            }
            place += step;
        }
    }

    /// Spares the test and its task nodes further signals at a site in code that they share.
    pub(super) fn lift(&self, site: u32) {
        self.write(site, false);
        let state = &self.states[site as usize];
        let is_unseen = GLOBALS.use_side_heap.get() || self.sites.all[site as usize].is_logged;
        if state.get() != ARMED && !is_unseen {
            state.update(|left| left - 1);
            self.note_stray(site);
        }
        on_side_heap(|| self.lifted.borrow_mut().push(site));
    }

    /// The test's own functions have hundreds of loads and stores, so those are given up together.
    fn note_stray(&self, site: u32) {
        let start = self.sites.function_at(self.sites.offset(site));
        let start = start.unwrap_or_default().start;
        let (last, strays) = self.strays.get();
        let strays = if last == start { strays + 1 } else { 1 };
        self.strays.set((start, strays));
        if strays == STRAYS_IN_A_FUNCTION {
            let all = self.sites.in_function_of(site);
            for other in all.filter(|other| self.sites.is_plain(*other)) {
                if self.states[other as usize].get() != ARMED {
                    self.set(other, OFF);
                }
            }
        }
    }

    pub(super) fn put_back_lifted(&self) {
        while let Some(site) = self.lifted.borrow_mut().pop() {
            self.write(site, self.states[site as usize].get() != OFF);
        }
    }

    pub(super) fn offset(&self, address: i64) -> Option<u32> {
        u32::try_from((address as usize).checked_sub(self.bias)?).ok()
    }

    /// The site whose breakpoint is at `address`.
    pub(super) fn at(&self, address: i64) -> Option<u32> {
        let site = self.sites.find(self.offset(address)?)?;
        (self.states[site as usize].get() != OFF).then_some(site)
    }

    /// Has the interrupted code carry out the instruction of `site`.
    pub(super) fn step_over(&self, site: &Site, registers: &mut [i64; 23]) {
        let (address, length) = (self.bias + site.offset as usize, usize::from(site.length));
        let copy = seedbed_copy as *const () as usize;
        let moved = address.wrapping_sub(copy) as i32;
        // SAFETY: a call pushes into the red zone, which a signal's frame leaves free. The copy is
        // writable, has room for any instruction and a jump, and is within 2 GiB of all the code.
        registers[RIP] = unsafe {
            let saved = *registers;
            let mut call = |target: usize| {
                registers[RSP] -= 8;
                *(registers[RSP] as *mut usize) = address + length;
                target
            };
            match site.resume {
                Resume::Call(target) => call(self.bias + target as usize),
                Resume::CallThrough(entry) => call(*((self.bias + entry as usize) as *const _)),
                Resume::CallRegister(place) => call(saved[usize::from(place)] as usize),
                Resume::Copy | Resume::CopyRelative(_) => {
                    let bytes = copy as *mut u8;
                    bytes.copy_from_nonoverlapping(address as *const u8, length);
                    *bytes = site.first_byte;
                    if let Resume::CopyRelative(place) = site.resume {
                        let distance = bytes.add(place.into()).cast::<i32>();
                        distance.write_unaligned(distance.read_unaligned() + moved);
                    }
                    *bytes.add(length) = JUMP;
                    (bytes.add(length + 1).cast::<i32>()).write_unaligned(moved - JUMP_LEN as i32);
                    copy
                }
            }
        } as i64;
    }
}

fn set(site: u32, state: u8) {
    if let Some(breakpoints) = BREAKPOINTS.get() {
        breakpoints.set(site, state);
    }
}

/// Reports every further pass of `site` by a thread that can be held.
pub fn arm_site(site: u32) {
    set(site, ARMED);
}

/// Arms every `step`th of `sites`, but gives each up if it is mostly other code that comes there.
pub fn watch_sites(sites: &[u32], step: usize) {
    if let Some(breakpoints) = BREAKPOINTS.get() {
        breakpoints.set_unarmed(sites, step, STRAY_PASSES);
    }
}

/// Gives up those of `sites` that are only watched.
pub fn unwatch_sites(sites: &[u32]) {
    if let Some(breakpoints) = BREAKPOINTS.get() {
        breakpoints.set_unarmed(sites, 1, OFF);
    }
}

/// Reports no more passes of `site`.
pub fn disarm_site(site: u32) {
    set(site, OFF);
}
