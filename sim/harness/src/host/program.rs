//! Runs separate executables from inside a forked run.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use seedbed_engine::job::Limits;
use seedbed_inprocess::{Fatal, aside, on_host};
use seedbed_kernel::{NodeId, Process, with};
use seedbed_program::{Command, Embedder, Ending, Prepared};

/// What the executor knows, and a run's programs need.
pub(crate) struct ProgramSetup {
    /// The test's own `PATH`.
    pub(crate) search_path: Option<OsString>,
    pub(crate) limits: Limits,
    /// Hears that a node's program has a second thread or process.
    pub(crate) threaded: OnceCell<Box<dyn Fn(NodeId)>>,
    pub(crate) has_ended_run: Cell<bool>,
    /// Ends the run, so that the disk of this recipe can be put at this place first.
    pub(crate) prepare_first: fn(&str, &Path) -> !,
}

impl Embedder for ProgramSetup {
    fn on_host(&self, work: &mut dyn FnMut()) {
        seedbed_inprocess::untrapped(work);
    }

    fn as_own(&self, work: &mut dyn FnMut()) {
        seedbed_inprocess::as_own(work);
    }

    fn host(&self) -> &'static dyn seedbed_linux::Host {
        seedbed_inprocess::host()
    }

    fn note_threads(&self, node: NodeId) {
        aside(|| self.threaded.get().map(|threaded| threaded(node)));
    }

    fn hold_at_call(&self) -> Option<Duration> {
        seedbed_inprocess::pass_at_call()
    }

    fn end_run(&self, why: Ending) -> ! {
        self.has_ended_run.set(true);
        seedbed_inprocess::end_run(match why {
            Ending::Refused(what) => Fatal::Refused(what),
            Ending::Stuck => Fatal::Stuck(self.limits.cpu),
            Ending::Hang => Fatal::Hang(self.limits.real_time),
            Ending::OutOfMemory => Fatal::OutOfMemory(self.limits.memory),
            Ending::Environment(what) => Fatal::Environment(what),
            Ending::OwnLimit(what) => Fatal::OwnLimit(what),
        })
    }
}

/// A run that has none pays nothing for this.
#[derive(Default)]
pub(crate) struct Programs {
    setup: OnceCell<&'static ProgramSetup>,
    running: OnceCell<seedbed_program::Programs>,
}

impl Programs {
    pub(crate) fn attach(&self, setup: &'static ProgramSetup) {
        self.setup.get_or_init(|| setup);
    }

    fn setup(&self) -> &'static ProgramSetup {
        self.setup.get().expect("the executor attaches it")
    }

    fn running(&self) -> Result<&seedbed_program::Programs, String> {
        if let Some(running) = self.running.get() {
            return Ok(running);
        }
        let Limits {
            cpu,
            real_time,
            memory,
            ..
        } = self.setup().limits;
        let limits = seedbed_program::Limits {
            cpu,
            real_time,
            memory,
        };
        let new = seedbed_program::Programs::new(self.setup(), seedbed_inprocess::system(), limits);
        let new = new
            .map_err(|error| format!("the host refused memory to share with a program: {error}"))?;
        Ok(self.running.get_or_init(|| new))
    }

    /// A bare name is looked up as a shell would, and any other path starts at `package_dir`.
    pub(crate) fn find(&self, name: &OsStr, package_dir: &str) -> Result<PathBuf, String> {
        if name.as_encoded_bytes().contains(&b'/') {
            return Ok(Path::new(package_dir).join(name));
        }
        let is_executable = |path: &PathBuf| {
            path.metadata()
                .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        };
        on_host(|| {
            let folders = self
                .setup()
                .search_path
                .iter()
                .flat_map(std::env::split_paths);
            let mut paths = folders.map(|folder| Path::new(package_dir).join(folder).join(name));
            paths.find(is_executable).ok_or_else(|| {
                format!("there is no {name:?} on the test's `PATH`; install it, or give its path")
            })
        })
    }

    /// Lays the blank disk of `node` over the host's installed files, and over what comes of `recipe`.
    pub(crate) fn furnish(
        &self,
        node: NodeId,
        package_dir: &str,
        recipe: Option<&str>,
    ) -> Result<(), String> {
        let open = |recipe: &str| {
            let place = Prepared::place(recipe.as_bytes())
                .map_err(|error| format!("the test's executable cannot be found: {error}"))?;
            Ok::<_, String>(Prepared::open(&place).unwrap_or_else(|| {
                self.end();
                (self.setup().prepare_first)(recipe, &place)
            }))
        };
        let prepared = on_host(|| recipe.map(open).transpose())?;
        self.running()?
            .furnish(node, package_dir.as_ref(), prepared);
        Ok(())
    }

    /// Runs the first of `paths`. The folders of all of them come first on its `PATH`.
    pub(crate) fn start(
        &self,
        life: Process,
        paths: &[PathBuf],
        args: Vec<OsString>,
        own: Vec<(OsString, OsString)>,
    ) -> Result<(), String> {
        let texts = args
            .iter()
            .chain(own.iter().flat_map(|(name, value)| [name, value]));
        if let Some(text) = texts
            .into_iter()
            .find(|text| text.as_encoded_bytes().contains(&0))
        {
            return Err(format!("{text:?} contains a NUL byte"));
        }
        let mut env: BTreeMap<_, _> =
            seedbed_linux::environment(&with(|kernel| kernel.name(life.node).clone()));
        let folders = paths
            .iter()
            .filter_map(|path| Some(path.parent()?.as_os_str()));
        let folders =
            Vec::from_iter(folders.chain(["/usr/local/bin".as_ref(), &*env[OsStr::new("PATH")]]));
        env.insert("PATH".into(), folders.join(OsStr::new(":")));
        let path = paths[0].clone();
        env.extend(own);
        self.running()?.start(life, Command { path, args, env });
        Ok(())
    }

    pub(crate) fn stop(&self, node: NodeId) {
        self.running.get().inspect(|running| running.stop(node));
    }

    /// Ends them all, and gives the host's files that they have read.
    pub(crate) fn end(&self) -> Vec<PathBuf> {
        self.running
            .get()
            .map_or(Vec::new(), |running| running.end())
    }

    /// Stores the disk of `node` at `place`, for later runs.
    pub(crate) fn store(&self, node: NodeId, place: &Path) -> Result<(), String> {
        let stored = self.running()?.store(node, place);
        stored.map_err(|error| format!("its disk cannot be stored at {}: {error}", place.display()))
    }
}

/// Whether the disk at `place` can be used as it is.
pub(crate) fn is_prepared(place: &Path) -> bool {
    Prepared::open(place).is_some()
}
