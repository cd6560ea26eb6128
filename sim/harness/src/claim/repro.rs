//! Repro files: a minimized failing plan, and the build that it was found on.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use seedbed_kernel::hash_bytes;
use serde::{Deserialize, Serialize};

use super::Claim;
use crate::plan::Plan;
use crate::run::report::RunReport;

const FORMAT: &str = "seedbed-repro";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;
/// File systems allow 255 bytes.
const MAX_STEM_CHARS: usize = 160;

/// Exact replay holds for one binary, so a build is known by the hash of its executable.
pub(super) static BUILD: LazyLock<Option<String>> = LazyLock::new(|| {
    let executable = std::env::current_exe().and_then(std::fs::read).ok()?;
    Some(format!("{:016x}", hash_bytes(&executable)))
});

#[derive(Serialize, Deserialize)]
pub(super) struct Repro {
    format: String,
    version: u32,
    pub(super) claim: String,
    pub(super) violation: String,
    pub(super) build: Option<String>,
    /// None for a run that could not be followed to its end.
    pub(super) trace: Option<String>,
    pub(super) plan: Plan,
}

/// The name and the text of a repro's file.
pub(super) fn file(claim: &Claim, violation: &str, report: &RunReport) -> (String, String) {
    let repro = Repro {
        format: FORMAT.into(),
        version: VERSION,
        claim: claim.declared.name.into(),
        violation: violation.into(),
        build: BUILD.clone(),
        trace: (report.trace != 0).then(|| format!("{:016x}", report.trace)),
        plan: report.drawn.clone(),
    };
    let plain = |letter: char| {
        if letter.is_ascii_alphanumeric() || "._-".contains(letter) {
            letter
        } else {
            '_'
        }
    };
    let stem = format!("{}.{violation}", repro.claim.replace("::", "."));
    let stem: String = stem.chars().map(plain).take(MAX_STEM_CHARS).collect();
    let text = serde_json::to_string_pretty(&repro).expect("a repro is plain data");
    let mark = repro.trace.unwrap_or(repro.plan.seed.to_string());
    (format!("{stem}.{mark}.json"), text + "\n")
}

pub(super) fn save(claim: &Claim, violation: &str, report: &RunReport) -> io::Result<PathBuf> {
    let (name, text) = file(claim, violation, report);
    let path = claim.regressions.join(name);
    std::fs::create_dir_all(&claim.regressions)?;
    // Renamed into place, as other tests are reading the folder.
    let mut file = tempfile::Builder::new()
        .make_in(&claim.regressions, |path| std::fs::File::create_new(path))?;
    file.write_all(text.as_bytes())?;
    file.persist(&path)?;
    Ok(path)
}

pub(super) fn load(path: &Path) -> Result<Repro, String> {
    read(path).map_err(|cause| format!("the repro {} cannot be read: {cause}", path.display()))
}

fn read(path: &Path) -> Result<Repro, Box<dyn std::error::Error>> {
    #[derive(Deserialize)]
    struct Header {
        format: String,
        version: u32,
    }
    let mut text = String::new();
    if std::fs::File::open(path)?
        .take(MAX_BYTES + 1)
        .read_to_string(&mut text)? as u64
        > MAX_BYTES
    {
        return Err(format!("it is larger than {} MiB", MAX_BYTES >> 20).into());
    }
    let text = text.trim_start_matches('\u{feff}');
    let mut repro: Repro = match serde_json::from_str(text)? {
        Header { format, .. } if format != FORMAT => {
            return Err(format!("its format is {format:?}, not {FORMAT:?}").into());
        }
        Header {
            version: VERSION, ..
        } => serde_json::from_str(text)?,
        Header { version, .. } => {
            return Err(format!(
                "it has version {version}, and this Seedbed reads version {VERSION}"
            )
            .into());
        }
    };
    // A job travels as one line, and in JSON a line break can only be white space.
    for operation in repro
        .plan
        .phases
        .iter_mut()
        .flat_map(|phase| &mut phase.operations)
    {
        if let Some(value) = &mut operation.value {
            *value =
                serde_json::value::RawValue::from_string(value.get().replace(['\r', '\n'], " "))?;
        }
    }
    Ok(repro)
}

/// The repros in the folder of `claim`, in the order of their names.
pub(super) fn saved(claim: &Claim) -> Result<Vec<(PathBuf, Repro)>, String> {
    let listing = std::fs::read_dir(&claim.regressions)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = match listing {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        listing => listing.map_err(|error| {
            format!("{} cannot be listed: {error}", claim.regressions.display())
        })?,
    };
    paths.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "json")
    });
    paths.sort();
    let repros = paths
        .into_iter()
        .map(|path| (load(&path), path))
        // Another test may have replaced its repro with a smaller one meanwhile.
        .filter(|(repro, path)| repro.is_ok() || path.symlink_metadata().is_ok())
        .map(|(repro, path)| Ok::<_, String>((path, repro?)))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(repros)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    /// The sample is never written again: a change of format adds a version.
    #[test]
    fn every_field_and_fault_of_version_1_is_still_read_whole() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/every-field.v1.json");
        let stored: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let read = super::load(path.as_ref()).unwrap();
        assert_eq!(serde_json::to_value(read.plan).unwrap(), stored["plan"]);
    }
}
