//! The examples' claims, run as a user would: by `cargo test`, with the simulator optimized.

use std::process::Command;

use anyhow::{Context, Result, ensure};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// The crates that serve a program's calls.
const OPTIMIZED: [&str; 5] = [
    "seedbed-inprocess",
    "seedbed-kernel",
    "seedbed-linux",
    "seedbed-program",
    "seedbed-runtime",
];
const PACKAGES: [&str; 3] = ["-ppayments", "-predis-appendonly", "-petcd-cluster"];

pub struct Example {
    pub name: &'static str,
    claim: &'static str,
}

pub const ALL: [Example; 4] = [
    Example {
        name: "redis",
        claim: "with_appendfsync_always_no_write_is_lost",
    },
    Example {
        name: "payments",
        claim: "a_payment_is_booked_once_and_never_lost",
    },
    Example {
        name: "serializable",
        claim: "no_transactions_form_a_cycle",
    },
    Example {
        name: "etcd",
        claim: "three_nodes_lose_no_put",
    },
];

fn with_servers(program: &str) -> Command {
    let mut command = Command::new(format!("{ROOT}/examples/servers.sh"));
    command.current_dir(ROOT).arg(program);
    command
}

pub fn install_servers() -> Result<()> {
    let status = with_servers("true").status()?;
    ensure!(status.success(), "the servers cannot be installed");
    Ok(())
}

impl Example {
    /// Gives the verdict and the CPU seconds, without those of building and of preparing disks.
    pub fn run(&self, runs: u64) -> Result<(String, f64)> {
        self.test("SEEDBED_SEED", 0)?;
        self.test("SEEDBED_RUNS", runs)
    }

    fn test(&self, variable: &str, value: u64) -> Result<(String, f64)> {
        let mut cargo = with_servers("cargo");
        cargo.args(["test", "--quiet", "--tests"]).args(PACKAGES);
        cargo
            .args(OPTIMIZED.map(|name| format!("--config=profile.dev.package.{name}.opt-level=3")));
        cargo.args(["--", "--ignored", "--nocapture", self.claim]);
        let (output, seconds) = apart::timed(cargo.env(variable, value.to_string()))?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        ensure!(output.status.success(), "{text}");
        let verdict = text.lines().find(|line| line.contains(" passed: "));
        Ok((verdict.context("no claim ran")?.into(), seconds))
    }
}
