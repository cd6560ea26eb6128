//! `cargo seedbed list`: names claims, and bundles their binaries.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::claims::{Claim, Selection};
use crate::output::{JSON_VERSION, Output, remark};
use crate::status::Status;

#[derive(clap::Args)]
pub struct Args {
    /// Copy this command and the claims' binaries into a new folder, for `--binaries`
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,

    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: &Args, output: Output) -> Result<Status> {
    let claims = args.selection.claims()?;
    if let Some(folder) = &args.bundle {
        let name = folder.display();
        bundle(&claims, folder).with_context(|| format!("cannot bundle into {name}"))?;
        remark(format_args!("bundled into {name}"));
    }
    let width = claims.iter().map(|claim| claim.package.len()).max();
    let width = width.unwrap_or(0);
    let line = |claim: &Claim| format!("{:width$}  {}\n", claim.package, claim.name);
    let entry = |claim: &Claim| {
        json!({
            "package": claim.package,
            "name": claim.name,
            "ignored": claim.is_ignored,
            "binary": claim.binary.path.display().to_string(),
            "build": claim.binary.build,
        })
    };
    let entries: Value = claims.iter().map(entry).collect();
    output.result(
        &claims.iter().map(line).collect::<String>(),
        &json!({ "version": JSON_VERSION, "claims": entries }),
    );
    Ok(Status::Holds)
}

fn bundle(claims: &[Claim], folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    // An older binary left there would be swept too, and may be in use.
    ensure!(folder.read_dir()?.next().is_none(), "it is not empty");
    let own = std::env::current_exe()?;
    let binaries = claims.iter().map(|claim| &claim.binary.path);
    for path in binaries.chain([&own]).collect::<BTreeSet<_>>() {
        let copy = folder.join(path.file_name().expect("it is a file"));
        std::fs::copy(path, copy).with_context(|| format!("cannot copy {}", path.display()))?;
    }
    Ok(())
}
