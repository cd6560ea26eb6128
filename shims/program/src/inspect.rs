//! What has to be known of an ELF file before it runs. Reading all of it is slow, so this is cached.

use std::io::{self, Write};

use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use object::elf::{DT_RPATH, DT_RUNPATH, EM_X86_64, SHT_DYNAMIC};
use object::read::elf::{Dyn, ElfFile64, FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, SectionKind};
use serde::{Deserialize, Serialize};

use crate::cache;

/// How `rdrand` and `rdseed` begin, after any prefix. Their third byte is [`FIRST_RANDOM`] or more.
const RANDOM: [u8; 2] = [0x0f, 0xc7];
pub(crate) const FIRST_RANDOM: u8 = 0xf0;
/// Decoding from anywhere falls into step within the first of these, and data has no run of valid
/// instructions as long as the second.
const OUT_OF_STEP: usize = 64;
const LOOK_BACK: usize = 512;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub(crate) is_x86_64: bool,
    pub(crate) entry: usize,
    pub(crate) loader: Option<Vec<u8>>,
    /// `DT_RUNPATH`, with `$ORIGIN` as it stands.
    pub(crate) library_folders: Vec<Vec<u8>>,
    /// The second byte of each `rdrand` and `rdseed`: where it is in the file, and its address.
    pub(crate) random_sites: Vec<(usize, usize)>,
}

/// Whether an instruction that reads the processor's entropy ends at `end`.
fn is_random(code: &[u8], end: usize) -> bool {
    let start = end.saturating_sub(LOOK_BACK);
    let decoded = Vec::from_iter(Decoder::new(64, &code[start..end], DecoderOptions::NONE));
    let mut in_step = decoded.iter().filter(|it| it.ip() as usize >= OUT_OF_STEP);
    decoded
        .last()
        .is_some_and(|last| matches!(last.mnemonic(), Mnemonic::Rdrand | Mnemonic::Rdseed))
        && !in_step.any(|instruction| instruction.is_invalid())
}

fn library_folders(file: &ElfFile64<LittleEndian>) -> Option<Vec<Vec<u8>>> {
    let (sections, data) = (file.elf_section_table(), file.data());
    let dynamic = sections
        .iter()
        .find(|it| it.sh_type(LittleEndian) == SHT_DYNAMIC)?;
    let (entries, names) = dynamic.dynamic(LittleEndian, data).ok()??;
    let names = sections.strings(LittleEndian, data, names).ok()?;
    let lists = entries
        .iter()
        .filter(|it| matches!(it.tag32(LittleEndian), Some(DT_RPATH | DT_RUNPATH)));
    let lists = lists.filter_map(|entry| entry.string(LittleEndian, names).ok());
    Some(
        lists
            .flat_map(|list| list.split(|byte| *byte == b':'))
            .map(Into::into)
            .collect(),
    )
}

impl Facts {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let Ok(file) = ElfFile64::<LittleEndian>::parse(bytes) else {
            return Self::default();
        };
        let mut random_sites = Vec::new();
        for section in file.sections().filter(|it| it.kind() == SectionKind::Text) {
            let (code, (offset, _)) = (
                section.data().unwrap_or_default(),
                section.file_range().unwrap_or_default(),
            );
            let found = memchr::memmem::find_iter(code, &RANDOM)
                .filter(|at| code.get(at + 2) >= Some(&FIRST_RANDOM) && is_random(code, at + 3));
            random_sites.extend(found.map(|at| {
                (
                    offset as usize + at + 1,
                    section.address() as usize + at + 1,
                )
            }));
        }
        let mut segments = file.elf_program_headers().iter();
        Self {
            is_x86_64: file.elf_header().e_machine(LittleEndian) == EM_X86_64,
            entry: file.entry() as usize,
            loader: segments.find_map(|it| Some(it.interpreter(LittleEndian, bytes).ok()??.into())),
            library_folders: library_folders(&file).unwrap_or_default(),
            random_sites,
        }
    }

    pub(crate) fn of_installed(path: &[u8]) -> io::Result<Self> {
        let (place, stamp) = (cache::place(path, "elf")?, cache::stamp(path));
        let stored = std::fs::read(&place).ok();
        let stored = stored.and_then(|text| serde_json::from_slice::<(u64, Self)>(&text).ok());
        if let Some((_, facts)) = stored.filter(|(then, _)| *then == stamp) {
            return Ok(facts);
        }
        let facts = Self::of(&std::fs::read(cache::as_path(path))?);
        let _slower = cache::store(&place, |file| {
            file.write_all(&serde_json::to_vec(&(stamp, &facts))?)
        });
        Ok(facts)
    }
}
