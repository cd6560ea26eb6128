//! The programs of one run: giving nodes their files, and starting and stopping their processes.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use seedbed_kernel::{Base, BaseBody, BaseEntry, NodeId, Process, with};
use seedbed_linux::{Caller, System};

use crate::cache::as_path;
use crate::context::{Context, on_host};
use crate::embedder::{Embedder, Ending, Limits};
use crate::host::ProgramHost;
use crate::installed::Installed;
use crate::prepared::Prepared;
use crate::thread::Thread;

/// An executable, and what to start it with.
pub struct Command {
    /// From the root, on the host or on the node's own disk.
    pub path: PathBuf,
    /// Its arguments, after its name.
    pub args: Vec<OsString>,
    /// Its whole environment.
    pub env: BTreeMap<OsString, OsString>,
}

/// A run has one, from its first program on.
pub struct Programs {
    context: &'static Context,
    host: &'static ProgramHost,
    system: Rc<System>,
    installed: RefCell<BTreeMap<NodeId, Rc<Installed>>>,
}

/// What a node's disk begins with.
struct Layers {
    context: &'static Context,
    prepared: Option<Prepared>,
    installed: Rc<Installed>,
}

impl Base for Layers {
    fn entry(&self, path: &[u8]) -> Option<BaseEntry> {
        self.context.on_host(|| {
            let prepared = self
                .prepared
                .as_ref()
                .and_then(|it| it.entry(self.context, path));
            // Seeing an installed link is what shows its target.
            let is_link = |it: &BaseEntry| matches!(it.body, BaseBody::Symlink(_));
            let installed = prepared
                .as_ref()
                .is_none_or(is_link)
                .then(|| self.installed.entry(path));
            prepared.or(installed.flatten())
        })
    }

    fn names(&self, path: &[u8]) -> BTreeSet<Vec<u8>> {
        self.context.on_host(|| {
            let mut names = self.installed.names(path);
            names.extend(self.prepared.iter().flat_map(|it| it.names(path)));
            names
        })
    }
}

impl Programs {
    /// They make their calls in `system`.
    pub fn new(
        embedder: &'static dyn Embedder,
        system: Rc<System>,
        limits: Limits,
    ) -> io::Result<Self> {
        let context = on_host(embedder, || Context::new(embedder, limits).map(Box::new))?;
        Ok(Self {
            context: Box::leak(context),
            host: Box::leak(Box::new(ProgramHost(embedder.host()))),
            system,
            installed: RefCell::default(),
        })
    }

    /// Lays the blank disk of `node` over the host's installed files, over `folder`, and over what
    /// has been prepared for it.
    pub fn furnish(&self, node: NodeId, folder: &Path, prepared: Option<Prepared>) {
        let installed = self.context.on_host(|| {
            let installed = Installed::new(self.context);
            installed.show(folder);
            Rc::new(installed)
        });
        self.installed.borrow_mut().insert(node, installed.clone());
        let layers = Layers {
            context: self.context,
            prepared,
            installed,
        };
        with(|kernel| kernel.set_base(node, Rc::new(layers)));
    }

    /// Starts the first process of `life`, whose node must have been furnished.
    pub fn start(&self, life: Process, command: Command) {
        let (context, installed) = (self.context, self.installed.borrow()[&life.node].clone());
        let folders = |name: &str| {
            (command.env.get(OsStr::new(name)).into_iter()).flat_map(std::env::split_paths)
        };
        context.on_host(|| {
            installed.show_program(&command.path);
            folders("PATH").for_each(|folder| installed.show_programs_in(&folder));
            folders("LD_LIBRARY_PATH").for_each(|folder| installed.show(&folder));
        });
        seedbed_linux::start_resolver(life).expect("a node that has just started has no sockets");
        let linux = self.system.new_program(self.host, life.node);
        Thread::new(context, installed, linux)
            .spawn(move |caller| execute(context, caller, command));
    }

    /// Call this when `node` is killed or loses power.
    pub fn stop(&self, node: NodeId) {
        self.context
            .on_host(|| self.context.kill_tracees(|own| own == node));
    }

    /// Ends every real process. Gives the host's files that they have read.
    pub fn end(&self) -> Vec<PathBuf> {
        self.context.on_host(|| {
            self.context.kill_tracees(|_| true);
            let files = self.context.files_read.try_borrow();
            let files = files.iter().flat_map(|files| files.iter());
            files.map(|path| as_path(path).into()).collect()
        })
    }

    /// Stores the disk of `node` at `place`, for [`Prepared::open`].
    pub fn store(&self, node: NodeId, place: &Path) -> io::Result<()> {
        let mut tree = with(|kernel| kernel.copy_tree_out(node));
        for (path, made_up) in seedbed_linux::system_files(self.host, node) {
            let is_made_up = |it: &BaseEntry| !path.starts_with("/etc") || holds(it, &made_up);
            if tree.get(path.as_bytes()).is_some_and(is_made_up) {
                tree.remove(path.as_bytes());
            }
        }
        self.context.on_host(|| {
            let inputs = &*self.context.files_read.borrow() | &*self.context.paths_seen.borrow();
            Prepared::store(place, &inputs, &tree)
        })
    }
}

fn holds(entry: &BaseEntry, contents: &[u8]) -> bool {
    let BaseBody::File(file) = &entry.body else {
        return false;
    };
    let mut own = vec![0; file.size() as usize];
    file.read(0, &mut own);
    own == contents
}

fn execute(context: &Context, caller: &Caller, Command { path, args, env }: Command) {
    let args = [path.clone().into_os_string()].into_iter().chain(args);
    let env = env
        .into_iter()
        .map(|(name, value)| [name, value].join("=".as_ref()).into_vec());
    let (args, env) = (args.map(OsString::into_vec).collect(), env.collect());
    if let Err(errno) = seedbed_linux::execute(caller, path.as_os_str().as_bytes(), args, env) {
        let why = match errno.0 {
            libc::ENOENT => "it, its interpreter or its loader is not there".into(),
            libc::EACCES => "it is not a file that may be executed".into(),
            libc::ENOEXEC => {
                "it is neither an x86-64 ELF executable nor a script that begins with `#!`".into()
            }
            other => io::Error::from_raw_os_error(other).to_string(),
        };
        (context.embedder).end_run(Ending::Environment(format!(
            "cannot run {}: {why}",
            path.display()
        )))
    }
}
