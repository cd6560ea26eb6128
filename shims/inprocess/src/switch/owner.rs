//! Whose code a function is, by its symbol.

/// How the functions of allocators in C begin. A worker has put jumps in some of them.
const C_ALLOCATORS: [&str; 5] = ["mi_", "_mi_", "_rjem_", "je_", "sn_rust_"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// The program's, or one of its libraries'.
    Program,
    /// A function of std's through which a closure is called, and may be inlined.
    Shim,
    /// The same, but one through which our own code also calls, unless that is optimized.
    DirectShim,
    /// The same, but the one in which a thread's closure runs. What calls it only starts and ends
    /// the thread.
    ThreadBody,
    /// An iterator of std's or the like. It may have a closure inlined, or be used by our own code.
    Adapter,
    /// One of std's locks, channels or atomics. Its callers have the sites.
    Primitive,
    Allocator,
    Logging,
    Ours,
    Other,
}

/// The crate and the module of the first path in a name, which may be in a type's brackets.
fn first_path<'a>(name: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let (before, after) = name.split_once(separator)?;
    let start = before.len() - before.bytes().rev().take_while(is_word).count();
    let end = after.bytes().take_while(is_word).count();
    Some((&before[start..], &after[..end]))
}

/// The trait of a name that begins `<Type as Trait>`.
fn trait_of(demangled: &str) -> Option<&str> {
    let mut depth = 0;
    for (place, byte) in demangled.bytes().enumerate() {
        depth += i32::from(byte == b'<');
        depth -= i32::from(byte == b'>' && !demangled[..place].ends_with('-'));
        match depth {
            0 => break,
            1 if demangled.as_bytes()[place..].starts_with(b" as ") => {
                return demangled.get(place..);
            }
            _ => {}
        }
    }
    None
}

/// A method belongs to its type's crate, unless it is of another's trait on a type of std's.
fn method_path<'a>(
    name: &'a str,
    of_trait: Option<&'a str>,
    separator: &str,
) -> Option<(&'a str, &'a str)> {
    let path = first_path(name, separator)?;
    let other = of_trait.filter(|_| is_shared_with_us(path.0));
    let other = other.and_then(|name| first_path(name, separator));
    Some(other.filter(|it| !is_shared_with_us(it.0)).unwrap_or(path))
}

/// The first part of a name in Rust's legacy mangling, and the rest. Demangling every symbol would
/// take seconds in a debug build.
fn part(mangled: &str) -> Option<(&str, &str)> {
    let (length, rest) = mangled.split_at(mangled.bytes().take_while(u8::is_ascii_digit).count());
    rest.split_at_checked(length.parse().ok()?)
}

/// A thread is never held in these, nor in a shim of std's that calls them.
fn is_ours(owner: &str) -> bool {
    matches!(
        owner,
        "seedbed"
            | "seedbed_check"
            | "seedbed_engine"
            | "seedbed_inprocess"
            | "seedbed_kernel"
            | "seedbed_linux"
            | "seedbed_runtime"
    )
}

/// The simulator calls these as well, or every test links them and they have no threads to race.
#[rustfmt::skip]
fn is_shared_with_us(owner: &str) -> bool {
    matches!(
        owner,
        "core" | "alloc" | "std" | "hashbrown" | "getopts" | "slab" | "xxhash_rust"
            | "addr2line" | "gimli" | "miniz_oxide" | "object" | "rustc_demangle" | "iced_x86"
            | "serde" | "serde_core" | "serde_json" | "zmij" | "memchr" | "humantime" | "syscalls"
            | "proptest" | "rand_chacha" | "ppv_lite86" | "regex_syntax" | "seedbed_probe"
    )
}

fn is_c_allocator(symbol: &str) -> bool {
    C_ALLOCATORS.iter().any(|start| symbol.starts_with(start))
        || matches!(
            symbol,
            "free" | "malloc" | "calloc" | "realloc" | "aligned_alloc"
        )
        || ["allocx", "memalign", "usable_size"]
            .iter()
            .any(|end| symbol.ends_with(end))
}

/// A function's role, and the crate that it is from.
pub(super) fn of(symbol: &str) -> (Role, String) {
    let demangled;
    let (name, path) = if let Some((first, rest)) = symbol.strip_prefix("_ZN").and_then(part) {
        let path = match first.starts_with("_$") {
            true => method_path(
                first,
                first.rsplit_once("$u20$as$u20$").map(|it| it.1),
                "..",
            ),
            false => Some((first, part(rest).map_or("", |(second, _)| second))),
        };
        (symbol, path)
    } else if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        demangled = format!("{name:#}");
        (
            &*demangled,
            method_path(&demangled, trait_of(&demangled), "::"),
        )
    } else if is_c_allocator(symbol) {
        return (Role::Allocator, String::new());
    } else {
        (symbol, Some(("C", "")))
    };
    let (owner, module) = path.unwrap_or(("core", ""));
    let role = role(name, owner, module);
    let owner = match role {
        Role::Program => owner,
        Role::Shim | Role::DirectShim | Role::ThreadBody | Role::Adapter => "std",
        _ => "",
    };
    (role, owner.into())
}

/// Whether a symbol is the program's, or one of its libraries'.
pub(crate) fn is_programs(symbol: &str) -> bool {
    of(symbol).0 == Role::Program
}

/// Whether only an unoptimized build would have this function.
pub(super) fn is_trivial(symbol: &str) -> bool {
    symbol.starts_with("_ZN4core4cell13Cell$LT$T$GT$3get")
        || symbol.starts_with("_RNvM") && symbol.contains("4core4cell") && symbol.contains("E3get")
}

fn role(name: &str, owner: &str, module: &str) -> Role {
    let has = |word: &str| name.contains(word);
    match (owner, module) {
        ("core", "ops") if has("try_trait") => Role::Adapter,
        ("core", "ops") if has("vtable") || has("2Fn4call") || has("::Fn<") => Role::Shim,
        ("core", "ops") if has("function") => Role::DirectShim,
        ("std", "sys") if has("__rust_begin_short_backtrace") => Role::ThreadBody,
        ("alloc", "sync") if has("Deref") => Role::Other,
        ("core" | "alloc" | "std", "sync") => Role::Primitive,
        ("std", "sys") if has("sync") => Role::Primitive,
        ("std", "thread") if has("spawn_unchecked") || has("JoinInner") || has("Packet") => {
            Role::Other
        }
        ("core", "iter") | ("alloc", "vec") | ("std", "thread") => Role::Adapter,
        ("__rustc", _) if has("alloc") => Role::Allocator,
        ("__rustc", _) => Role::Other,
        // libtest comes with the newer mangling, and a `tests/test.rs` has the older.
        ("test", _) if !name.starts_with("_ZN") => Role::Other,
        _ if is_ours(owner) => Role::Ours,
        _ if is_shared_with_us(owner) => Role::Other,
        _ if owner == "log" || owner.starts_with("tracing") => Role::Logging,
        _ if has("GlobalAlloc") => Role::Allocator,
        _ => Role::Program,
    }
}

#[cfg(test)]
mod tests {
    use super::{Role, of};

    #[test]
    fn a_function_belongs_to_the_first_path_in_its_name() {
        let cases = [
            (
                "_ZN5store3log6append17h0123456789abcdefE",
                Role::Program,
                "store",
            ),
            (
                "_ZN44_$LT$$RF$T$u20$as$u20$core..fmt..Display$GT$3fmt17h0E",
                Role::Other,
                "",
            ),
            (
                "_ZN46_$LT$store..Log$u20$as$u20$core..fmt..Debug$GT$3fmt17h0E",
                Role::Program,
                "store",
            ),
            (
                "_ZN14seedbed_kernel3run4halt17h0123456789abcdefE",
                Role::Ours,
                "",
            ),
            (
                "_ZN4core4sync6atomic11atomic_load17h0123456789abcdefE",
                Role::Primitive,
                "",
            ),
            ("_RNvCs3mSbOeLENLV_5store4open", Role::Program, "store"),
            (
                "_ZN48_$LT$std..sync..Mutex$u20$as$u20$store..Bump$GT$4bump17h0E",
                Role::Program,
                "store",
            ),
            (
                "_RNvXCs1_5storeNtNtCs2_3std4sync5MutexNtB2_4Bump4bump",
                Role::Program,
                "store",
            ),
            ("_ZN4test6handle17h0123456789abcdefE", Role::Program, "test"),
            ("sqlite3_step", Role::Program, "C"),
            ("mi_malloc", Role::Allocator, ""),
        ];
        for (symbol, role, owner) in cases {
            assert_eq!(of(symbol), (role, owner.into()), "{symbol}");
        }
    }
}
