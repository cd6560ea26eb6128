//! References from a process node's closure into the test's statics.
//!
//! A process starts with fresh statics at the same addresses, so what such a reference was taken
//! to, as the value of a `OnceLock`, would not be there.

use std::arch::asm;

use object::{Object, ObjectSymbol, SymbolKind};

use crate::aside::on_host;
use crate::globals::is_isolated;
use crate::image::Layout;
use crate::switch::is_programs;

/// Refuses a `closure` that refers straight into a static of the program's that has changed.
///
/// # Errors
/// Names the static, and says what to do.
pub fn vet_captures<F>(closure: &F) -> Result<(), String> {
    if !is_isolated() || align_of::<F>() < align_of::<usize>() {
        return Ok(());
    }
    let words = (0..size_of::<F>() / size_of::<usize>()).map(|place| {
        let (address, word): (_, usize);
        address = std::ptr::from_ref(closure)
            .cast::<usize>()
            .wrapping_add(place);
        // SAFETY: it is within the closure. Padding may be read only by an instruction.
        unsafe { asm!("mov {}, [{}]", out(reg) word, in(reg) address, options(nostack, readonly)) };
        word
    });
    let mut references = words.filter(|word| Layout::get().is_static(*word));
    match references.find_map(|address| on_host(|| changed_static(address))) {
        None => Ok(()),
        Some(name) => Err(format!(
            "a process node's closure holds a reference into the static `{name}`, which has been \
             changed, and a process starts with fresh statics. Name the static inside the closure, \
             or capture a clone of its value"
        )),
    }
}

/// Call it on the host. Only the program's count, as padding may hold what std left on the stack.
fn changed_static(address: usize) -> Option<String> {
    let (layout, file) = (Layout::get(), crate::own_file::map().ok()?);
    let symbols = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*file).ok()?;
    symbols.symbols().find_map(|symbol| {
        let start = layout.bias.wrapping_add(symbol.address() as usize);
        let bytes = start..start.wrapping_add(symbol.size() as usize);
        let is_it = bytes.contains(&address) && symbol.kind() == SymbolKind::Data;
        let name = is_it.then(|| symbol.name().ok())??;
        (is_programs(name) && layout.has_changed(bytes))
            .then(|| format!("{:#}", rustc_demangle::demangle(name)))
    })
}
