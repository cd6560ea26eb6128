//! The ways to the real clock and to entropy that make no system call: the vDSO, `rdtsc` and the
//! random bytes of the auxiliary vector.

use std::cell::Cell;
use std::ffi::{CStr, c_long};

use seedbed_kernel::{hash_bytes, try_with};
use seedbed_linux::{PAGE, next_cycles};

use crate::globals::{GLOBALS, unswapped};
use crate::raw;

unswapped! {
    /// What `rdtsc` last read.
    static CYCLES: Cell<u64> = Cell::new(0);
}

const VDSO_CALLS: [(&CStr, c_long); 6] = [
    (c"__vdso_clock_gettime", libc::SYS_clock_gettime),
    (c"__vdso_clock_getres", libc::SYS_clock_getres),
    (c"__vdso_gettimeofday", libc::SYS_gettimeofday),
    (c"__vdso_time", libc::SYS_time),
    (c"__vdso_getcpu", libc::SYS_getcpu),
    (c"__vdso_getrandom", libc::SYS_getrandom),
];

/// Makes each function of this process's vDSO a plain system call, and says whether it could.
/// glibc itself and rustix call them past any symbol.
pub(crate) fn disarm_vdso() -> bool {
    // SAFETY: the names are C strings. The worker has one thread, which is not in the vDSO. The
    // pages are private, and the functions are aligned to 16 bytes, so each has room for eight.
    unsafe {
        let vdso = libc::dlopen(
            c"linux-vdso.so.1".as_ptr(),
            libc::RTLD_LAZY | libc::RTLD_NOLOAD,
        );
        let base = libc::getauxval(libc::AT_SYSINFO_EHDR) as usize;
        if vdso.is_null() {
            return base == 0;
        }
        // It cannot be split, and its section headers come last.
        let header = &*(base as *const libc::Elf64_Ehdr);
        let len = (header.e_shoff as usize
            + usize::from(header.e_shnum) * usize::from(header.e_shentsize))
        .next_multiple_of(PAGE);
        let protect = |protection: i32| {
            raw::syscall(libc::SYS_mprotect, [base, len, protection as usize]) == 0
        };
        if !protect(libc::PROT_READ | libc::PROT_WRITE) {
            return false;
        }
        for (name, number) in VDSO_CALLS {
            let function = libc::dlsym(vdso, name.as_ptr()).cast::<[u8; 8]>();
            let [low, high, ..] = number.to_le_bytes();
            if !function.is_null() {
                // mov eax, number; syscall; ret
                function.write([0xb8, low, high, 0, 0, 0x0f, 0x05, 0xc3]);
            }
        }
        protect(libc::PROT_READ | libc::PROT_EXEC)
    }
}

/// Has the auxiliary vector's bytes follow the seed, and `rdtsc` fault. Says whether it now does.
pub(crate) fn capture(seed: u64) -> bool {
    // SAFETY: `AT_RANDOM` points to 16 bytes on the first stack, which glibc has already used.
    unsafe {
        let random = libc::getauxval(libc::AT_RANDOM) as *mut [u64; 2];
        random.write_unaligned([seed, !seed].map(|word| hash_bytes(&word.to_le_bytes())));
        raw::syscall(
            libc::SYS_prctl,
            [libc::PR_SET_TSC as usize, libc::PR_TSC_SIGSEGV as usize],
        ) == 0
    }
}

/// If the fault was `rdtsc` or `rdtscp`, carries it out and says so.
pub(crate) fn emulate_cycle_counter(fault: &libc::siginfo_t, registers: &mut [i64; 23]) -> bool {
    if fault.si_signo != libc::SIGSEGV || fault.si_code != libc::SI_KERNEL {
        return false;
    }
    let code = registers[libc::REG_RIP as usize] as *const u8;
    // SAFETY: this kind of fault comes from an instruction that was fetched, and each byte is
    // read only if those before it say that the instruction goes on.
    let len = match unsafe {
        (*code == 0x0f)
            .then(|| *code.add(1))
            .map(|second| (second, second == 1 && *code.add(2) == 0xf9))
    } {
        Some((0x31, _)) => 2,
        Some((_, true)) => 3,
        _ => return false,
    };
    if !GLOBALS.aside.get() {
        try_with(|kernel| CYCLES.update(|last| next_cycles(kernel, last)));
    }
    let cycles = CYCLES.get();
    registers[libc::REG_RAX as usize] = (cycles as u32).into();
    registers[libc::REG_RDX as usize] = (cycles >> 32) as i64;
    if len == 3 {
        registers[libc::REG_RCX as usize] = 0;
    }
    registers[libc::REG_RIP as usize] += len;
    true
}

/// The auxiliary vector's entries that rustix and others look for.
pub(crate) fn auxiliary_vector() -> Vec<u8> {
    use libc::{
        AT_BASE, AT_CLKTCK, AT_ENTRY, AT_EXECFN, AT_HWCAP, AT_HWCAP2, AT_PAGESZ, AT_PHDR, AT_PHENT,
        AT_PHNUM, AT_RANDOM,
    };
    let keys = [
        AT_PHDR, AT_PHENT, AT_PHNUM, AT_PAGESZ, AT_BASE, AT_ENTRY, AT_HWCAP, AT_CLKTCK, AT_RANDOM,
        AT_HWCAP2, AT_EXECFN,
    ];
    // SAFETY: `getauxval` takes no pointer.
    let entries = keys
        .into_iter()
        .flat_map(|key| [key, unsafe { libc::getauxval(key) }]);
    entries
        .chain([libc::AT_NULL, 0])
        .flat_map(u64::to_ne_bytes)
        .collect()
}
