//! Finds the instructions of the executable before which a switch can matter.
//!
//! In an optimized build an atomic is one instruction. In a debug build it is a function that all
//! code shares, so the site is the call that leads to it from another crate.

use std::collections::BTreeMap;
use std::ops::Range;

use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::owner::{self, Role};
use super::site::{Kind, Resume, Site};
use crate::image::Layout;

const LOCK: u8 = 0xf0;
/// `push rbp; mov rbp, rsp`.
const FRAME_POINTER: [u8; 4] = [0x55, 0x48, 0x89, 0xe5];
/// In the order of a signal's frame.
const SAVED_REGISTERS: [Register; 15] = {
    use Register::*;
    [
        R8, R9, R10, R11, R12, R13, R14, R15, RDI, RSI, RBP, RBX, RDX, RAX, RCX,
    ]
};

struct Function {
    code: Range<u64>,
    role: Role,
    group: u16,
    sites: Vec<Site>,
    /// The functions that it names, each with the call unless it only takes the address.
    callees: Vec<(usize, Option<Site>)>,
    /// Through a register. A compiler loads an address once for several calls.
    unknown_calls: Vec<Site>,
    /// Whether it comes to a lock or an atomic, however indirectly.
    synchronizes: bool,
}

/// The sites and the functions that may have some, both by address, and the name of each group.
#[derive(Default)]
pub(super) struct Decoded {
    pub(super) sites: Vec<Site>,
    pub(super) functions: Vec<[u32; 2]>,
    pub(super) groups: Vec<String>,
}

struct Executable<'file> {
    /// What to add to an address in the file, for the same in memory.
    bias: usize,
    text: &'file [u8],
    text_start: u64,
    offset_tables: Vec<Range<u64>>,
    /// For each stub of the procedure linkage table, the entry that it jumps through.
    stubs: BTreeMap<u64, u64>,
    starts: Vec<u64>,
}

/// `None` if the file has no symbols.
pub(super) fn decode(file: &[u8], bias: usize) -> Option<Decoded> {
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(file).ok()?;
    let text = file.section_by_name(".text")?;
    let span = |start: u64, size: u64| start..start + size;
    let within = span(text.address(), text.size());
    let (mut decoded, mut groups, mut functions) =
        (Decoded::default(), BTreeMap::new(), Vec::new());
    let mut is_optimized = true;
    for symbol in file.symbols() {
        let code = span(symbol.address(), symbol.size());
        if symbol.kind() != SymbolKind::Text || code.is_empty() || !within.contains(&code.start) {
            continue;
        }
        let name = symbol.name().unwrap_or_default();
        let (role, owner) = owner::of(name);
        is_optimized = is_optimized && !owner::is_trivial(name);
        if role == Role::Other {
            continue;
        }
        let group = *groups.entry(owner).or_insert_with_key(|name| {
            decoded.groups.push(name.clone());
            decoded.groups.len() as u16 - 1
        });
        functions.push(Function {
            code,
            role,
            group,
            sites: Vec::new(),
            callees: Vec::new(),
            unknown_calls: Vec::new(),
            synchronizes: role == Role::Primitive,
        });
    }
    functions.retain(|it| is_optimized || it.role != Role::DirectShim);
    // Of the names of code that the linker has folded, the most cautious counts.
    functions.sort_unstable_by_key(|it| it.code.start << 8 | u64::from(!(it.role as u8)));
    functions.dedup_by(|later, first| later.code.start < first.code.end);
    let named = |start: &'static str| {
        let sections = file.sections();
        sections.filter(move |it| it.name().is_ok_and(|name| name.starts_with(start)))
    };
    let executable = Executable {
        bias,
        text: text.data().ok()?,
        text_start: text.address(),
        offset_tables: Vec::from_iter(named(".got").map(|it| span(it.address(), it.size()))),
        stubs: (named(".plt").flat_map(|it| stubs(it.data().unwrap_or(&[]), it.address())))
            .collect(),
        starts: functions.iter().map(|it| it.code.start).collect(),
    };
    functions.iter_mut().for_each(|it| executable.read(it));
    keep_out_of_allocators(&mut functions);
    find_what_synchronizes(&mut functions);
    let mut has_atomics = vec![false; decoded.groups.len()];
    for function in functions.iter().filter(|it| it.role == Role::Program) {
        has_atomics[usize::from(function.group)] |= function.synchronizes;
    }
    for function in &functions {
        if let Some(sites) = sites_of(function, &functions, &has_atomics) {
            decoded.sites.extend(sites);
            (decoded.functions).push([function.code.start as u32, function.code.end as u32]);
        }
    }
    (!functions.is_empty()).then_some(decoded)
}

fn stubs(code: &[u8], address: u64) -> impl Iterator<Item = (u64, u64)> {
    let instructions = Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter();
    // A stub is aligned, and may begin with `endbr64`.
    (instructions.filter(|it| it.code() == Code::Jmp_rm64))
        .map(|jump| (jump.ip() & !7, jump.ip_rel_memory_address()))
}

impl Executable<'_> {
    /// Lists what `function` does. One that does not decode to its end may hold data, and is left.
    fn read(&self, function: &mut Function) {
        let within = |address: u64| (address - self.text_start) as usize;
        let code = within(function.code.start)..within(function.code.end);
        let code = self.text.get(code).unwrap_or_default();
        match function.role {
            Role::Program | Role::Shim | Role::DirectShim | Role::ThreadBody | Role::Allocator => {}
            Role::Adapter if may_lock(code) => {}
            Role::Adapter => return function.forget(),
            _ => return,
        }
        let (start, has_frame) = (function.code.start, code.starts_with(&FRAME_POINTER));
        let mut decoder = Decoder::with_ip(64, code, start, DecoderOptions::NONE);
        let (mut instruction, mut loaded, group) = (Instruction::default(), None, function.group);
        while decoder.can_decode() {
            decoder.decode_out(&mut instruction);
            if instruction.is_invalid() {
                return function.forget();
            }
            let base = instruction.memory_base();
            if base == Register::RSP || base == Register::RBP && has_frame {
                continue;
            }
            let site = |kind, resume| Site {
                offset: instruction.ip() as u32,
                group,
                first_byte: code[(instruction.ip() - start) as usize],
                length: instruction.len() as u8,
                kind,
                is_logged: false,
                resume,
            };
            let copy = || match base {
                Register::RIP => {
                    let offsets = decoder.get_constant_offsets(&instruction);
                    Resume::CopyRelative(offsets.displacement_offset() as u8)
                }
                _ => Resume::Copy,
            };
            if let Some(target) = self.address_loaded(&instruction) {
                self.note_callee(function, target, None);
                loaded = Some((instruction.op0_register(), target));
            } else if let Some((target, resume)) = self.call(&instruction, loaded) {
                match target {
                    Some(to) => self.note_callee(function, to, Some(site(Kind::Atomic, resume))),
                    None => function.unknown_calls.push(site(Kind::Atomic, resume)),
                }
                loaded = None;
            } else if let Some(kind) = self.kind(&instruction) {
                function.sites.push(site(kind, copy()));
            }
        }
        function.synchronizes = function.sites.iter().any(|it| it.kind == Kind::Atomic);
    }

    fn note_callee(&self, function: &mut Function, target: u64, call: Option<Site>) {
        if let Ok(callee) = self.starts.binary_search(&target) {
            function.callees.push((callee, call));
        } else if is_c_lock(self.bias.wrapping_add(target as usize)) {
            function.sites.extend(call);
        }
    }

    /// The address of code that `instruction` puts in a register.
    fn address_loaded(&self, instruction: &Instruction) -> Option<u64> {
        let address = instruction.memory_displacement64();
        match instruction.code() {
            _ if !instruction.is_ip_rel_memory_operand() => None,
            Code::Mov_r64_rm64 => self.entry(address),
            Code::Lea_r64_m => {
                (address.wrapping_sub(self.text_start) < self.text.len() as u64).then_some(address)
            }
            _ => None,
        }
    }

    /// For a call: where it leads if that is known, and how to carry it out. `loaded` is the last
    /// register that was given an address since the call before.
    fn call(
        &self,
        instruction: &Instruction,
        loaded: Option<(Register, u64)>,
    ) -> Option<(Option<u64>, Resume)> {
        match instruction.code() {
            Code::Call_rel32_64 => {
                let target = instruction.near_branch64();
                let entry = self.stubs.get(&target).and_then(|entry| self.entry(*entry));
                Some((entry.or(Some(target)), Resume::Call(target as u32)))
            }
            Code::Call_rm64 if instruction.is_ip_rel_memory_operand() => {
                let entry = instruction.ip_rel_memory_address();
                Some((Some(self.entry(entry)?), Resume::CallThrough(entry as u32)))
            }
            Code::Call_rm64 if instruction.op0_kind() == OpKind::Register => {
                let register = instruction.op0_register();
                let target = loaded.filter(|it| it.0 == register).map(|it| it.1);
                let saved = SAVED_REGISTERS.iter().position(|it| *it == register)?;
                Some((target, Resume::CallRegister(saved as u8)))
            }
            _ => None,
        }
    }

    /// What the loader has put in the global offset table at `address`.
    fn entry(&self, address: u64) -> Option<u64> {
        (self.offset_tables.iter()).find(|table| table.contains(&address))?;
        // SAFETY: the table is part of this executable, which is mapped.
        let target = unsafe { ((self.bias + address as usize) as *const usize).read_unaligned() };
        Some(target.wrapping_sub(self.bias) as u64)
    }

    fn kind(&self, instruction: &Instruction) -> Option<Kind> {
        let is_memory = |operand| instruction.op_kind(operand) == OpKind::Memory;
        if !is_memory(0) && !is_memory(1) {
            return (instruction.code() == Code::Pause).then_some(Kind::Pause);
        }
        let is_constant = instruction.is_ip_rel_memory_operand()
            && !Layout::get().is_static(self.bias + instruction.ip_rel_memory_address() as usize);
        match instruction.mnemonic() {
            _ if is_constant || instruction.segment_prefix() == Register::FS => None,
            Mnemonic::Lea | Mnemonic::Nop | Mnemonic::Call | Mnemonic::Jmp | Mnemonic::Ud1 => None,
            Mnemonic::Xchg => Some(Kind::Atomic),
            _ if instruction.has_lock_prefix() => Some(Kind::Atomic),
            _ => Some(Kind::Plain),
        }
    }
}

impl Function {
    fn forget(&mut self) {
        (self.role, self.sites, self.callees) = (Role::Other, Vec::new(), Vec::new());
    }
}

/// Whether there is a `lock cmpxchg` or `lock xadd`, or bytes that look like one.
fn may_lock(mut code: &[u8]) -> bool {
    loop {
        // SAFETY: the slice is valid for its length. This is quick even in a debug build.
        let found = unsafe { libc::memchr(code.as_ptr().cast(), LOCK.into(), code.len()) };
        if found.is_null() {
            return false;
        }
        code = &code[found.addr() - code.as_ptr().addr() + 1..];
        if let [0x0f, 0xb0 | 0xb1 | 0xc1, ..] | [0x40..0x50, 0x0f, 0xb0 | 0xb1 | 0xc1, ..] = code {
            return true;
        }
    }
}

fn is_c_lock(address: usize) -> bool {
    let locks = [
        libc::pthread_mutex_lock as *const (),
        libc::pthread_mutex_trylock as _,
        libc::pthread_mutex_unlock as _,
        libc::pthread_rwlock_rdlock as _,
        libc::pthread_rwlock_wrlock as _,
        libc::pthread_cond_wait as _,
        libc::pthread_cond_signal as _,
        libc::pthread_cond_broadcast as _,
    ];
    locks.contains(&(address as *const ()))
}

/// The simulator allocates too, so no thread may be held in what a global allocator calls.
fn keep_out_of_allocators(functions: &mut [Function]) {
    let is_allocator = |place: &usize| functions[*place].role == Role::Allocator;
    let mut open = Vec::from_iter((0..functions.len()).filter(is_allocator));
    while let Some(place) = open.pop() {
        for (callee, _) in std::mem::take(&mut functions[place].callees) {
            if functions[callee].role == Role::Program {
                functions[callee].role = Role::Allocator;
                open.push(callee);
            }
        }
    }
}

fn find_what_synchronizes(functions: &mut [Function]) {
    let mut callers = vec![Vec::new(); functions.len()];
    for (caller, function) in functions.iter().enumerate() {
        (function.callees.iter()).for_each(|(callee, _)| callers[*callee].push(caller));
    }
    let mut open = Vec::from_iter((0..functions.len()).filter(|it| functions[*it].synchronizes));
    while let Some(place) = open.pop() {
        for caller in &callers[place] {
            if !std::mem::replace(&mut functions[*caller].synchronizes, true) {
                open.push(*caller);
            }
        }
    }
}

/// `None` if no thread may be held in `function`.
fn sites_of(function: &Function, all: &[Function], has_atomics: &[bool]) -> Option<Vec<Site>> {
    let calls = |role| function.callees.iter().any(|it| all[it.0].role == role);
    match function.role {
        Role::Program => {}
        Role::Shim | Role::DirectShim if calls(Role::ThreadBody) => return None,
        Role::Shim | Role::DirectShim | Role::ThreadBody | Role::Adapter if !calls(Role::Ours) => {}
        _ => return None,
    }
    let (mut sites, mut unknown_calls) = (function.sites.clone(), Some(&function.unknown_calls));
    for &(callee, site) in &function.callees {
        let (callee, kind) = (&all[callee], Kind::Plain);
        match site {
            _ if callee.group == function.group => {}
            Some(site) if callee.synchronizes => sites.push(site),
            None if callee.synchronizes => sites.extend(unknown_calls.take().into_iter().flatten()),
            // An atomic load looks like any other.
            Some(site) if has_atomics[usize::from(callee.group)] => {
                sites.push(Site { kind, ..site })
            }
            _ => {}
        }
    }
    sites.retain(|site| function.role != Role::Adapter || site.kind != Kind::Plain);
    sites.sort_by_key(|site| site.offset);
    let is_logged = calls(Role::Logging);
    sites.iter_mut().for_each(|site| site.is_logged = is_logged);
    Some(sites)
}
