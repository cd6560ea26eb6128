//! The `SEEDBED_*` variables, and `RUST_LOG`.

use std::path::{Path, PathBuf};

use tracing_subscriber::filter::Targets;

const SEED: &str = "SEEDBED_SEED";
const RUNS: &str = "SEEDBED_RUNS";
pub(super) const REPLAY: &str = "SEEDBED_REPLAY";

pub(super) struct Variables {
    pub(super) mode: Mode,
    pub(super) runs: Option<u64>,
    pub(super) log_filter: Option<String>,
}

pub(super) enum Mode {
    Search,
    Seed(u64),
    Replay(PathBuf),
}

/// An empty variable counts as unset, as CI templates leave them.
fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn number(name: &str, least: u64) -> Result<Option<u64>, String> {
    let parse = |value: std::ffi::OsString| {
        let number = value
            .to_string_lossy()
            .trim()
            .parse()
            .ok()
            .filter(|number| *number >= least);
        number.ok_or_else(|| {
            format!(
                "{name} is {value:?}, but must be a whole number from {least} to {}",
                u64::MAX
            )
        })
    };
    variable(name).map(parse).transpose()
}

impl Variables {
    pub(super) fn read() -> Result<Self, String> {
        let mut names = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
        let is_mistyped = |name: &String| {
            name.to_uppercase().starts_with("SEEDBED_") && ![SEED, RUNS, REPLAY].contains(&&**name)
        };
        if let Some(name) = names.find(is_mistyped) {
            return Err(format!(
                "{name} is not one of Seedbed's variables, which are {SEED}, {RUNS} and {REPLAY}"
            ));
        }
        let runs = number(RUNS, 1)?;
        let mode = match (number(SEED, 0)?, variable(REPLAY)) {
            (Some(_), Some(_)) => {
                return Err(format!("both {SEED} and {REPLAY} are set; unset one"));
            }
            (Some(seed), None) => Mode::Seed(seed),
            (None, Some(path)) => Mode::Replay(as_typed(path.as_ref())),
            (None, None) => Mode::Search,
        };
        let log_filter = variable("RUST_LOG").map(|filter| filter.to_string_lossy().into_owned());
        if let Some(Err(error)) = log_filter.as_deref().map(str::parse::<Targets>) {
            return Err(format!(
                "RUST_LOG is not a list such as `info,my_crate=debug`: {error}"
            ));
        }
        Ok(Self {
            mode,
            runs,
            log_filter,
        })
    }
}

/// Cargo runs a test in its package's folder, but the path was typed in the shell's.
fn as_typed(path: &Path) -> PathBuf {
    let from_shell = variable("PWD").map(|shell| Path::new(&shell).join(path));
    from_shell
        .filter(|path| path.exists())
        .unwrap_or_else(|| path.into())
}
