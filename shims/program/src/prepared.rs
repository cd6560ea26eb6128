//! A disk that has been prepared once, in a file that all runs read.
//!
//! The file has a header, its records, their texts, and then the bytes of the disk's files. The
//! records of the host's files that went into it come first, and the others are sorted by path.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use seedbed_kernel::{BaseBody, BaseEntry};

use crate::cache;
use crate::context::Context;
use crate::installed::HostFile;

/// With the version. A file of any other is prepared anew.
const FORMAT: [u8; 16] = *b"seedbed-disk-001";
const COPY_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    format: [u8; 16],
    inputs: usize,
    records: usize,
    text_bytes: usize,
    file_bytes: usize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    /// Its start and end among the texts.
    path: [usize; 2],
    /// The same for a link's target, or for a file's bytes among those.
    body: [usize; 2],
    /// With the bits of its type.
    mode: u64,
    /// In nanoseconds. An input has its stamp here.
    modified: u64,
}

/// What the commands that prepare a node have left on its disk.
pub struct Prepared {
    place: PathBuf,
    records: Vec<Record>,
    texts: Vec<u8>,
    first_file: usize,
}

/// All of this needs the real kernel in reach.
impl Prepared {
    /// The file that holds what comes of `recipe`.
    pub fn place(recipe: &[u8]) -> io::Result<PathBuf> {
        cache::place(recipe, "disk")
    }

    /// `None` if there is none, or if it is damaged, or a file that went into it has changed.
    pub fn open(place: &Path) -> Option<Self> {
        let (mut file, mut header) = (File::open(place).ok()?, Header::zeroed());
        file.read_exact(bytemuck::bytes_of_mut(&mut header)).ok()?;
        let first_file = (header.records.checked_mul(size_of::<Record>())?)
            .checked_add(size_of::<Header>())?
            .checked_add(header.text_bytes)?;
        let size = first_file.checked_add(header.file_bytes)? as u64;
        (header.format == FORMAT && file.metadata().ok()?.len() == size).then_some(())?;
        let (mut records, mut texts) = (
            vec![Record::zeroed(); header.records],
            vec![0; header.text_bytes],
        );
        file.read_exact(bytemuck::cast_slice_mut(&mut records))
            .ok()?;
        file.read_exact(&mut texts).ok()?;
        let prepared = Self {
            place: place.into(),
            records: records.get(header.inputs..)?.into(),
            texts,
            first_file,
        };
        let is_fresh = |input: &Record| cache::stamp(prepared.text(input.path)) == input.modified;
        records[..header.inputs]
            .iter()
            .all(is_fresh)
            .then_some(prepared)
    }

    pub(crate) fn store(
        place: &Path,
        inputs: &BTreeSet<Vec<u8>>,
        tree: &BTreeMap<Vec<u8>, BaseEntry>,
    ) -> io::Result<()> {
        let (mut records, mut texts, mut files, mut file_bytes) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        let mut add_text = |text: &[u8]| {
            texts.extend(text);
            [texts.len() - text.len(), texts.len()]
        };
        for input in inputs {
            records.push(Record {
                path: add_text(input),
                modified: cache::stamp(input),
                ..Record::zeroed()
            });
        }
        for (path, entry) in tree {
            let (kind, body) = match &entry.body {
                BaseBody::Directory => (libc::S_IFDIR, [0, 0]),
                BaseBody::Symlink(target) => (libc::S_IFLNK, add_text(target)),
                BaseBody::File(file) => {
                    files.push(file);
                    let start = file_bytes;
                    file_bytes += file.size() as usize;
                    (libc::S_IFREG, [start, file_bytes])
                }
            };
            records.push(Record {
                path: add_text(path),
                body,
                mode: (kind | entry.mode).into(),
                modified: entry.modified.as_nanos() as u64,
            });
        }
        let header = Header {
            format: FORMAT,
            inputs: inputs.len(),
            records: records.len(),
            text_bytes: texts.len(),
            file_bytes,
        };
        cache::store(place, |output| {
            let (mut output, mut buffer) = (BufWriter::new(output), vec![0; COPY_BYTES]);
            output.write_all(
                &[
                    bytemuck::bytes_of(&header),
                    bytemuck::cast_slice(&records),
                    &texts,
                ]
                .concat(),
            )?;
            for file in files {
                for offset in (0..file.size()).step_by(COPY_BYTES) {
                    let part = &mut buffer[..COPY_BYTES.min((file.size() - offset) as usize)];
                    file.read(offset, part);
                    output.write_all(part)?;
                }
            }
            output.flush()
        })
    }

    fn text(&self, [start, end]: [usize; 2]) -> &[u8] {
        self.texts.get(start..end).unwrap_or_default()
    }

    /// The records from `path` on.
    fn from(&self, path: &[u8]) -> &[Record] {
        &self.records[self.records.partition_point(|it| self.text(it.path) < path)..]
    }

    pub(crate) fn entry(&self, context: &'static Context, path: &[u8]) -> Option<BaseEntry> {
        let record = self
            .from(path)
            .first()
            .filter(|it| self.text(it.path) == path)?;
        let body = match record.mode as u32 & libc::S_IFMT {
            libc::S_IFDIR => BaseBody::Directory,
            libc::S_IFLNK => BaseBody::Symlink(self.text(record.body).into()),
            _ => BaseBody::File(Rc::new(HostFile {
                context,
                path: self.place.as_os_str().as_bytes().into(),
                part: Some((self.first_file + record.body[0]) as u64),
                size: (record.body[1] - record.body[0]) as u64,
            })),
        };
        Some(BaseEntry {
            body,
            mode: record.mode as u32,
            modified: Duration::from_nanos(record.modified),
        })
    }

    pub(crate) fn names(&self, path: &[u8]) -> Vec<Vec<u8>> {
        let start = [path, b"/"].concat();
        let below = self
            .from(&start)
            .iter()
            .map_while(|it| self.text(it.path).strip_prefix(&start[..]));
        below
            .filter(|rest| !rest.contains(&b'/'))
            .map(Into::into)
            .collect()
    }
}
