//! Time and memory for large files, parsing included. Each run is a process of its own, so that
//! it starts with an empty heap and has its own peak.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use rows::{median, print, rounded};
use seedbed_check::file::Check;
use seedbed_check::{Budget, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::cost::{self, RUNS};
use crate::generate::{self, Lists, Object, Register};

/// The argument with which this program runs itself.
pub const CHILD: &str = "--measure";

#[derive(Serialize, Deserialize)]
struct Measured {
    valid: Option<bool>,
    operations: f64,
    cpu: f64,
    bytes: f64,
}

pub fn child(model: &str, file: &str) -> Result<()> {
    let check = Check::new(model.parse()?).budget(Budget::default().work(u64::MAX));
    let file = File::open(file)?;
    let (checked, cost) = cost::of(|| check.run(file))?;
    let checked = checked?;
    let valid = match checked.verdict() {
        Verdict::Valid => Some(true),
        Verdict::Invalid(_) => Some(false),
        _ => None,
    };
    let measured = Measured {
        valid,
        operations: checked.operations as f64,
        cpu: cost.cpu,
        bytes: cost::peak_bytes()?,
    };
    println!("{}", serde_json::to_string(&measured)?);
    Ok(())
}

fn measure(model: &str, file: &Path, valid: bool) -> Result<Measured> {
    let run = |_| {
        let mut child = Command::new(std::env::current_exe()?);
        let output = child
            .args([CHILD, model])
            .arg(file)
            .stderr(Stdio::inherit())
            .output()?;
        let measured: Measured = serde_json::from_slice(&output.stdout)?;
        ensure!(measured.valid == Some(valid), "wrong verdict for {model}");
        Ok(measured)
    };
    let mut runs: Vec<Measured> = (0..RUNS).map(run).collect::<Result<_>>()?;
    let cpu = median(runs.iter().map(|run| run.cpu));
    Ok(Measured {
        cpu,
        ..runs.remove(0)
    })
}

fn generated(
    object: impl Object,
    operations: usize,
    clients: usize,
    unknown: f64,
) -> Result<NamedTempFile> {
    let mut out = BufWriter::new(NamedTempFile::new()?);
    generate::history(object, operations, clients, unknown, &mut out)?;
    Ok(out.into_inner()?)
}

fn row(name: &str, measured: &Measured) -> Value {
    json!({
        "name": name,
        "operations": measured.operations as u64,
        "cpu_s": rounded(measured.cpu, 2),
        "peak_mb": (measured.bytes / 1e6) as u64,
        "per_second": (measured.operations / measured.cpu) as u64,
        "bytes_each": (measured.bytes / measured.operations) as u64,
    })
}

/// Ends a history with two writes, one after the other, and then a read of the first.
fn end_with_stale_read(file: &mut NamedTempFile, value: u8) -> Result<()> {
    for (f, value) in [("write", value), ("write", 0), ("read", value)] {
        for kind in ["invoke", "ok"] {
            writeln!(
                file,
                "{{:type :{kind}, :process -1, :f :{f}, :value {value}}}"
            )?;
        }
    }
    Ok(())
}

pub fn registers() -> Result<()> {
    // Among unknown writes, only a value that none of them has is surely stale.
    let variants = [
        ("", 0.02, None),
        ("-stale", 0.02, Some(9)),
        ("-stale-common", 0.0, Some(1)),
    ];
    for clients in [10, 20] {
        for (suffix, unknown, stale) in variants {
            let mut file = generated(Register::default(), 100_000, clients, unknown)?;
            if let Some(value) = stale {
                end_with_stale_read(&mut file, value)?;
            }
            let measured = measure("cas-register", file.path(), stale.is_none())?;
            print(row(&format!("cas-register-{clients}{suffix}"), &measured));
        }
    }
    Ok(())
}

pub fn lists() -> Result<()> {
    let measured = |transactions| {
        measure(
            "list-append",
            generated(Lists::default(), transactions, 10, 0.0)?.path(),
            true,
        )
    };
    let small = measured(100_000)?;
    print(row("list-append-100k", &small));
    let large = measured(1_000_000)?;
    let mut row = row("list-append-1m", &large);
    row["growth"] = rounded(large.cpu / small.cpu, 1);
    print(row);
    Ok(())
}
