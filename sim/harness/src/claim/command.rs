//! Commands for a person to paste into a shell.

use std::path::Path;

use super::{Claim, variables};

/// The words as a shell would split them again.
pub fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.join(words).expect("every byte is allowed")
}

pub(super) fn replay(claim: &Claim, repro: &Path) -> String {
    let repro = std::path::absolute(repro).unwrap_or_else(|_| repro.into());
    format!(
        "{}={} {}",
        variables::REPLAY,
        quoted([&*repro.to_string_lossy()]),
        cargo(claim)
    )
}

pub(super) fn seed(claim: &Claim, seed: u64) -> String {
    format!("SEEDBED_SEED={seed} {}", cargo(claim))
}

fn cargo(claim: &Claim) -> String {
    let declared = claim.declared;
    let folder = std::env::current_exe()
        .ok()
        .and_then(|exe| Some(exe.parent()?.file_name()?.to_owned()));
    let in_folder = |name: &str| folder.as_ref().is_some_and(|folder| folder == name);
    // A claim that some test runs by hand is found by that test's name, which its thread has.
    let test = match std::thread::current().name() {
        _ if declared.is_test => declared
            .name
            .split_once("::")
            .map(|(_, path)| path.to_owned()),
        name => name
            .filter(|name| *name != "main" && in_folder("deps"))
            .map(str::to_owned),
    };
    let mut words = vec![
        "cargo",
        if test.is_some() { "test" } else { "run" },
        "-p",
        declared.package,
    ];
    words.extend((!declared.is_debug).then_some("--release"));
    if let Some(binary) = declared.binary {
        words.extend([
            if in_folder("examples") {
                "--example"
            } else {
                "--bin"
            },
            binary,
        ]);
    }
    let rest = match test {
        Some(name) => vec!["--include-ignored".into(), "--exact".into(), name],
        None => std::env::args_os()
            .skip(1)
            .map(|arg| arg.to_string_lossy().into_owned())
            .collect(),
    };
    words.extend((!rest.is_empty()).then_some("--"));
    words.extend(rest.iter().map(String::as_str));
    quoted(words)
}
