//! Reads the labels that `#[seedbed::test]` leaves in an executable. One that has none is never run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use seedbed::__sweep::{LABEL_END, LABEL_START, hash_bytes};

use super::{Claim, test_name};

pub struct Binary {
    pub path: PathBuf,
    /// The hash of its bytes, as a repro records it.
    pub build: String,
    modified: SystemTime,
}

impl Binary {
    /// Runs of two builds must not be counted together.
    pub fn command(&self) -> Result<Command> {
        ensure!(
            self.path.metadata()?.modified()? == self.modified,
            "{} was rebuilt meanwhile; to build during a sweep, sweep a copy from `list --bundle`",
            self.path.display()
        );
        Ok(Command::new(&self.path))
    }

    fn tests(&self, flags: &[&str]) -> Result<BTreeSet<String>> {
        let mut command = self.command()?;
        let listed = command.args(["--list", "--format", "terse"]).args(flags);
        let listed = listed.output()?;
        ensure!(
            listed.status.success(),
            "listing its tests ended with {}: {}",
            listed.status,
            String::from_utf8_lossy(&listed.stderr)
        );
        let text = String::from_utf8_lossy(&listed.stdout);
        let names = text.lines().filter_map(|line| line.strip_suffix(": test"));
        Ok(names.map(Into::into).collect())
    }
}

/// The package, its folder and the claim's name.
fn label(after_start: &[u8]) -> Option<[&str; 3]> {
    let mut fields = after_start.split(|byte| *byte == 0);
    let mut field = || str::from_utf8(fields.next()?).ok();
    let label = [field()?, field()?, field()?];
    (field()? == LABEL_END).then_some(label)
}

pub fn claims_in(path: &Path) -> Result<Vec<Claim>> {
    let modified = path.metadata()?.modified()?;
    let bytes = std::fs::read(path)?;
    let starts = memchr::memmem::find_iter(&bytes, LABEL_START);
    let labels = starts.filter_map(|at| label(&bytes[at + LABEL_START.len()..]));
    let labels: BTreeSet<_> = labels.collect();
    if labels.is_empty() {
        return Ok(Vec::new());
    }
    let binary = Arc::new(Binary {
        path: std::path::absolute(path)?,
        build: format!("{:016x}", hash_bytes(&bytes)),
        modified,
    });
    let (tests, ignored) = (binary.tests(&[])?, binary.tests(&["--ignored"])?);
    let labels = labels.into_iter();
    let labels = labels.filter(|[.., name]| tests.contains(test_name(name)));
    let claims = labels.map(|[package, package_dir, name]| Claim {
        package: package.into(),
        package_dir: package_dir.into(),
        name: name.into(),
        is_ignored: ignored.contains(test_name(name)),
        binary: binary.clone(),
    });
    Ok(claims.collect())
}
