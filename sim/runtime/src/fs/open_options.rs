//! How a file is opened.

use std::io;
use std::path::Path;
use std::sync::Arc;

use seedbed_kernel::{Errno, OpenFlags};

use super::File;
use super::background::{Handle, UMASK, call_on};

/// The options of `std::fs::OpenOptions`.
#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    read: bool,
    write: bool,
    append: bool,
    truncate: bool,
    create: bool,
    create_new: bool,
    mode: Option<u32>,
}

macro_rules! switches {
    ($($name:ident $words:literal)*) => {$(
        #[doc = $words]
        pub fn $name(&mut self, $name: bool) -> &mut Self {
            self.$name = $name;
            self
        }
    )*};
}

impl OpenOptions {
    /// Options with nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    switches! {
        read "Whether the file can be read."
        write "Whether the file can be written."
        append "Whether every write goes to the end of the file."
        truncate "Whether the file is emptied."
        create "Whether the file is made if it does not exist."
        create_new "Whether the file is made, and must not exist."
    }

    /// The mode of a new file, before the umask.
    pub fn mode(&mut self, mode: u32) -> &mut Self {
        self.mode = Some(mode);
        self
    }

    pub(super) fn flags(&self) -> Result<OpenFlags, Errno> {
        let (write, create) = (self.write || self.append, self.create || self.create_new);
        let needs_write = create || self.truncate || !self.read;
        if needs_write && !write || self.append && self.truncate && !self.create_new {
            return Err(Errno::EINVAL);
        }
        Ok(OpenFlags {
            read: self.read,
            write,
            append: self.append,
            truncate: self.truncate,
            create: create.then_some(self.mode.unwrap_or(0o666) & !UMASK),
            exclusive: self.create_new,
            ..OpenFlags::default()
        })
    }

    /// Opens the file at `path`.
    pub async fn open(&self, path: impl AsRef<Path>) -> io::Result<File> {
        let flags = self.flags()?;
        let handle = call_on(path, move |kernel, place| {
            kernel.open(place, flags).map(Handle)
        });
        Ok(File::of(Arc::new(handle.await?)))
    }
}
