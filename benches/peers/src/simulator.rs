//! One simulator's build of the programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cost::{self, Cost};
use crate::profile::FOR_DEPENDENCIES;
use crate::work::Work;

const SIMULATOR: [&str; 5] = [
    "seedbed-inprocess",
    "seedbed-kernel",
    "seedbed-linux",
    "seedbed-runtime",
    "xxhash-rust",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Profile {
    Release,
    Debug,
    /// Debug, but for the crates that serve a run.
    OptimizedSimulator,
    /// As `cargo seedbed init` leaves it.
    TunedDebug,
}

pub struct Simulator {
    pub name: &'static str,
    executable: PathBuf,
}

fn folder_of(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn cargo_build(name: &str, profile: Profile, target: &Path) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(folder_of(name));
    cargo.args(["build", "--quiet", "--target-dir"]).arg(target);
    let for_package = |setting: String| format!("--config=profile.dev.package.{setting}");
    match profile {
        Profile::Release => cargo.arg("--release"),
        Profile::Debug => &mut cargo,
        Profile::OptimizedSimulator => {
            cargo.args(SIMULATOR.map(|it| for_package(format!("{it}.opt-level=3"))))
        }
        Profile::TunedDebug => cargo
            .args(FOR_DEPENDENCIES.map(|(key, value)| for_package(format!("'*'.{key}={value}")))),
    };
    if name == "madsim" {
        cargo.env("RUSTFLAGS", "--cfg madsim");
    }
    cargo
}

impl Simulator {
    /// The debug builds take each other's place.
    pub fn build(name: &'static str, profile: Profile) -> Result<Self> {
        let target = folder_of(name).join("target");
        let status = cargo_build(name, profile, &target).status()?;
        ensure!(status.success(), "{name} does not build");
        let folder = match profile {
            Profile::Release => "release",
            _ => "debug",
        };
        let executable = target.join(format!("{folder}/on-{name}"));
        Ok(Self { name, executable })
    }

    pub fn cold_build(name: &str, profile: Profile) -> Result<Cost> {
        let target = tempfile::tempdir()?;
        let cost = cost::of(&mut cargo_build(name, profile, target.path()), 3_600)?;
        cost.with_context(|| format!("{name} takes too long to build"))
    }

    /// Gives `None` if the work needs more than `seconds` of CPU time.
    pub fn cost_of(&self, work: &str, seed: usize, seconds: u64) -> Result<Option<Cost>> {
        let mut command = Command::new(&self.executable);
        command.arg(work).env_clear();
        // The seed also picks Seedbed's scheduler. A search would run its first seed twice.
        if Work::named(work).runs == 1 {
            command.env("SEEDBED_SEED", seed.to_string());
        }
        cost::of(&mut command, seconds)
    }
}
