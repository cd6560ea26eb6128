//! Runs the claim about one crate. The same source is built against the buggy and the fixed
//! releases, and knows nothing of the bugs.
//!
//! The verdict is printed, and then how many seeds were tried.

mod raft;
mod store;

use anyhow::{Result, bail};
use seedbed::Verdict;

fn main() -> Result<Verdict> {
    let claim = match std::env::args().nth(1).as_deref() {
        Some("redb") => store::redb_survives_power_loss(),
        Some("redb-disk-errors") => store::redb_survives_disk_errors(),
        Some("fjall") => store::fjall_survives_disk_errors(),
        Some("fjall-power-loss") => store::fjall_survives_power_loss(),
        Some("openraft") => raft::openraft_commits_only_on_a_majority(),
        Some("openraft-five") => raft::five_voters_commit_only_on_a_majority(),
        name => bail!("no claim is called {name:?}; docs/real-bugs.md has the names"),
    };
    // A saved repro would be replayed first, and spare the next search its work.
    let repros = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../target/repros/",
        env!("CARGO_BIN_NAME")
    );
    if std::env::var_os("SEEDBED_REPLAY").is_none() && std::fs::exists(repros)? {
        std::fs::remove_dir_all(repros)?;
    }
    let verdict = claim.regressions(repros).run();
    println!("runs: {}", verdict.traces().len());
    Ok(verdict)
}
