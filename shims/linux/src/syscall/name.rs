//! A path among a call's arguments, and the directory that it starts from.

use std::borrow::Cow;
use std::rc::Rc;

use libc::AT_FDCWD;
use seedbed_kernel::{Errno, FileKind, Follow, NodeId, OpenFlags, Place, with};

use crate::call::{Call, Caller};
use crate::descriptor::file::File;
use crate::descriptor::open::Open;
use crate::guest::Answer;
use crate::{process_files, system_files};

/// Where a call's relative paths start.
#[derive(Clone, Copy)]
pub(super) enum Start {
    /// In the working directory.
    Here,
    /// In the directory that comes before each path, as in the calls that end in `at`.
    Argument,
}

impl Start {
    /// How many arguments make one name.
    pub(super) fn width(self) -> usize {
        self as usize + 1
    }

    /// The directory and the path whose arguments begin at `index`.
    pub(super) fn parts<'call>(
        self,
        call: &Call<'call>,
        index: usize,
    ) -> (i32, Answer<Cow<'call, [u8]>>) {
        match self {
            Self::Here => (AT_FDCWD, call.ptr(index).text()),
            Self::Argument => (call.int(index), call.ptr(index + 1).text()),
        }
    }

    pub(super) fn name<'call>(self, call: &Call<'call>, index: usize) -> Answer<Name<'call>> {
        let (directory, path) = self.parts(call, index);
        Name::new(call, directory, path?)
    }
}

pub(super) struct Name<'call> {
    pub(super) node: NodeId,
    base: Option<Rc<Open>>,
    pub(super) path: Cow<'call, [u8]>,
}

impl<'call> Name<'call> {
    pub(super) fn new(caller: &Caller, directory: i32, path: Cow<'call, [u8]>) -> Answer<Self> {
        let (process, life) = (caller.process(), with(|kernel| kernel.current_process()));
        let path = match process_files::own_entry(caller, &path) {
            Some(b"exe") => process.executable().into(),
            _ => path,
        };
        system_files::provide(process.host, process.is_program, life.node, &path);
        let base = match directory {
            _ if path.is_empty() => return Err(Errno::ENOENT),
            _ if path.starts_with(b"/") => None,
            AT_FDCWD => process.working_directories.borrow().get(&life).cloned(),
            fd => Some(caller.open(fd)?),
        };
        let is_directory = |open: &Open| open.file().is_ok_and(|it| it.kind == FileKind::Directory);
        if !base.as_deref().is_none_or(is_directory) {
            return Err(Errno::ENOTDIR);
        }
        Ok(Self {
            node: life.node,
            base,
            path,
        })
    }

    /// The directory itself.
    pub(super) fn of(caller: &Caller, directory: i32) -> Answer<Self> {
        Self::new(caller, directory, b".".into())
    }

    pub(super) fn place(&self) -> Place<'_> {
        Place {
            node: self.node,
            base: (self.base.as_ref()).and_then(|base| Some(base.file().ok()?.id)),
            path: &self.path,
        }
    }

    pub(super) fn open(&self, flags: OpenFlags) -> Answer<File> {
        File::new(with(|kernel| kernel.open(self.place(), flags))?)
    }
}

pub(super) fn follow(flags: i32) -> Follow {
    match flags & libc::AT_SYMLINK_NOFOLLOW {
        0 => Follow::Yes,
        _ => Follow::No,
    }
}

/// A Unix socket's path as the kernel needs it, from the root.
pub(super) fn from_the_root(caller: &Caller, path: &[u8]) -> Answer<Vec<u8>> {
    let here = Name::of(caller, AT_FDCWD)?;
    if path.starts_with(b"/") || here.base.is_none() {
        system_files::provide(
            caller.process().host,
            caller.process().is_program,
            here.node,
            path,
        );
        return Ok(path.into());
    }
    Ok([
        &with(|kernel| kernel.canonical_path(here.place()))?[..],
        path,
    ]
    .join(&b'/'))
}
