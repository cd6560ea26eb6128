//! One simulator's build of the programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cost::{self, Cost};
use crate::hot::HOT;
use crate::work::Work;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Profile {
    Release,
    Debug,
    TunedDebug,
}

pub struct Simulator {
    pub name: &'static str,
    executable: PathBuf,
}

impl Simulator {
    /// The two debug builds take each other's place.
    pub fn build(name: &'static str, profile: Profile) -> Result<Self> {
        let here = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.current_dir(here.join(name));
        cargo.args(["build", "--quiet", "--target-dir", "target"]);
        let tuning = HOT.map(|name| format!("--config=profile.dev.package.{name}.opt-level=3"));
        let (flags, folder) = match profile {
            Profile::Release => (vec!["--release".into()], "release"),
            Profile::Debug => (Vec::new(), "debug"),
            Profile::TunedDebug => (tuning.into(), "debug"),
        };
        cargo.args(flags);
        if name == "madsim" {
            cargo.env("RUSTFLAGS", "--cfg madsim");
        }
        ensure!(cargo.status()?.success(), "{name} does not build");
        let executable = here.join(format!("{name}/target/{folder}/on-{name}"));
        Ok(Self { name, executable })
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
