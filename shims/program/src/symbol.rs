//! Where in its code a guest is. It reads a whole file, so it is only for a failure.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment, ObjectSymbol, SymbolKind};

use crate::tracee::Tracee;

/// The file that is mapped at `address`, and the offset in it.
fn mapped_at(tracee: &Tracee, address: u64) -> Option<(String, u64)> {
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let maps = tracee.proc_file("maps").ok()?;
    maps.lines().find_map(|line| {
        let mut fields = line.splitn(6, ' ');
        let ((start, end), offset) = (fields.next()?.split_once('-')?, hex(fields.nth(1)?)?);
        let (range, path) = (hex(start)?..hex(end)?, fields.nth(2)?.trim_start());
        (range.contains(&address) && path.starts_with('/'))
            .then(|| (path.into(), offset + address - range.start))
    })
}

/// Such as `parse, at 0x1139 in /usr/bin/server`. `addr2line` takes that address.
pub(crate) fn describe(tracee: &Tracee, address: usize) -> Option<String> {
    let (path, offset) = mapped_at(tracee, address as u64)?;
    let bytes = std::fs::read(&path).ok()?;
    let file = ElfFile64::<LittleEndian>::parse(&*bytes).ok()?;
    let address = file.segments().find_map(|segment| {
        let (start, len) = segment.file_range();
        Some(segment.address() + offset.checked_sub(start).filter(|within| *within < len)?)
    })?;
    let mut symbols = file.symbols().chain(file.dynamic_symbols());
    let function = symbols.find(|it| {
        it.kind() == SymbolKind::Text && (it.address()..it.address() + it.size()).contains(&address)
    });
    let name = function.and_then(|it| it.name().ok());
    let name = name.map_or("a function without a symbol".into(), |name| {
        format!("{:#}", rustc_demangle::demangle(name))
    });
    Some(format!("{name}, at {address:#x} in {path}"))
}
