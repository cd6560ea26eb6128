//! The part of the host's files that a node sees: installed software, and no data or settings.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use seedbed_kernel::{BaseBody, BaseEntry, Original};

use crate::cache::as_path;
use crate::context::Context;

const ALWAYS_SHOWN: [&str; 14] = [
    "/bin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/opt",
    "/sbin",
    "/snap",
    "/usr",
    "/etc/ld.so.cache",
    "/etc/mime.types",
    "/etc/protocols",
    "/etc/services",
];
/// These tell of the host, so that no link leads to them.
const NEVER_LINKED: [&str; 6] = ["/dev", "/etc/localtime", "/proc", "/run", "/sys", "/var"];

pub(crate) struct Installed {
    context: &'static Context,
    /// Each is shown with all that is below it, and with the folders that lead to it.
    shown: RefCell<BTreeSet<PathBuf>>,
}

/// The bytes of a host's file, or a part of them.
pub(crate) struct HostFile {
    pub(crate) context: &'static Context,
    pub(crate) path: Vec<u8>,
    /// Where the part begins, which makes it a file on the node's disk.
    pub(crate) part: Option<u64>,
    pub(crate) size: u64,
}

impl Original for HostFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) {
        (self.context).read_file(&self.path, self.part.unwrap_or(0) + offset, buffer);
    }

    fn is_on_disk(&self) -> bool {
        self.part.is_some()
    }

    fn host_path(&self) -> Option<&[u8]> {
        self.part.is_none().then_some(&self.path)
    }
}

/// From the root, and without `.` or `..`.
fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::from("/");
    for step in path.components() {
        match step {
            Component::Normal(name) => normal.push(name),
            Component::ParentDir => drop(normal.pop()),
            _ => {}
        }
    }
    normal
}

/// `/`, and a folder such as `/tmp` or `/root`, hold far more than a program.
fn is_broad(path: &Path) -> bool {
    path.components().count() <= 2
}

/// All of this needs the real kernel in reach.
impl Installed {
    pub(crate) fn new(context: &'static Context) -> Self {
        Self {
            context,
            shown: RefCell::new(ALWAYS_SHOWN.map(Into::into).into()),
        }
    }

    pub(crate) fn show(&self, path: &Path) {
        let path = normal(path);
        let is_too_much = is_broad(&path) && path.is_dir();
        if !is_too_much && !self.shows(&path) {
            self.shown.borrow_mut().insert(path);
        }
    }

    /// Shows an executable with its folder, and with the prefix that it is installed in.
    pub(crate) fn show_program(&self, path: &Path) {
        self.show(path);
        self.show_programs_in(path.parent().unwrap_or(path));
    }

    pub(crate) fn show_programs_in(&self, folder: &Path) {
        self.show(folder);
        if folder.ends_with("bin") || folder.ends_with("sbin") {
            self.show(&folder.join(".."));
        }
    }

    fn shows(&self, path: &Path) -> bool {
        let shown = self.shown.borrow();
        path.ancestors().any(|above| shown.contains(above))
    }

    /// What is shown below `path`, from there on.
    fn below(&self, path: &Path) -> Vec<PathBuf> {
        let shown = self.shown.borrow();
        let rests = shown
            .range(path.to_owned()..)
            .map_while(|it| it.strip_prefix(path).ok());
        rests.map(Into::into).collect()
    }

    /// Shows through a link whatever is shown of the link itself.
    fn follow(&self, link: &Path, target: &Path) {
        let target = normal(&link.with_file_name("").join(target));
        if !self.shows(link) {
            self.below(link)
                .iter()
                .for_each(|rest| self.show(&target.join(rest)));
        } else if !NEVER_LINKED.iter().any(|place| target.starts_with(place)) {
            self.show(&target);
        }
    }

    pub(crate) fn entry(&self, bytes: &[u8]) -> Option<BaseEntry> {
        let path = as_path(bytes);
        if !self.shows(path) && self.below(path).is_empty() {
            return None;
        }
        // A folder's time also changes with names that nobody asks for.
        if !path.is_dir() {
            self.context.paths_seen.borrow_mut().insert(bytes.into());
        }
        let found = path.symlink_metadata().ok()?;
        let (body, mode, modified) = if found.is_symlink() {
            let target = path.read_link().ok()?;
            self.follow(path, &target);
            (
                BaseBody::Symlink(target.into_os_string().into_vec()),
                0o777,
                0,
            )
        } else if found.is_dir() {
            (BaseBody::Directory, 0o755, 0)
        } else if found.is_file() && rustix::fs::access(path, rustix::fs::Access::READ_OK).is_ok() {
            let file = HostFile {
                context: self.context,
                path: bytes.into(),
                part: None,
                size: found.size(),
            };
            // Interpreters compare a source's time with the one in its compiled form.
            (BaseBody::File(Rc::new(file)), found.mode(), found.mtime())
        } else {
            return None;
        };
        let modified = Duration::from_secs(modified.max(0) as u64);
        Some(BaseEntry {
            body,
            mode,
            modified,
        })
    }

    pub(crate) fn names(&self, bytes: &[u8]) -> BTreeSet<Vec<u8>> {
        let path = Path::new("/").join(as_path(bytes));
        if self.shows(&path) {
            self.context.paths_seen.borrow_mut().insert(bytes.into());
            let entries = path.read_dir().into_iter().flatten().flatten();
            return entries.map(|entry| entry.file_name().into_vec()).collect();
        }
        let first = |rest: &PathBuf| Some(rest.iter().next()?.as_bytes().into());
        self.below(&path).iter().filter_map(first).collect()
    }
}
