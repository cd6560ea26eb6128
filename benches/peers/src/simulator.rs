//! One simulator's build of the programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cost::{self, Cost};
use crate::work::Work;

/// The lines that `docs/speed.md` suggests for a debug build.
const TUNING: [&str; 2] = [
    "profile.dev.package.\"*\".opt-level=2",
    "profile.dev.debug=\"line-tables-only\"",
];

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
    pub fn build(name: &'static str, profile: Profile) -> Result<Self> {
        let here = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(here.join(name));
        cargo.args(["build", "--quiet"]);
        let (target, folder) = match profile {
            Profile::Release => ("target", "release"),
            Profile::Debug => ("target", "debug"),
            Profile::TunedDebug => ("target/tuned", "debug"),
        };
        cargo.args(["--target-dir", target]);
        match profile {
            Profile::Release => cargo.arg("--release"),
            Profile::Debug => &mut cargo,
            Profile::TunedDebug => cargo.args(TUNING.map(|line| format!("--config={line}"))),
        };
        if name == "madsim" {
            cargo.env("RUSTFLAGS", "--cfg madsim");
        }
        ensure!(cargo.status()?.success(), "{name} does not build");
        let executable = here.join(format!("{name}/{target}/{folder}/on-{name}"));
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
