//! Runs a case on real tokio inside a process node. A run is another process, so what Linux gave
//! reaches it in a file.

use std::path::{Path, PathBuf};

use seedbed::{Claim, Policy, Result, Sim, Status};

use crate::transcript::Transcript;

const FOLDER: &str = env!("CARGO_TARGET_TMPDIR");

fn file_of(case: &str) -> PathBuf {
    Path::new(FOLDER).join(format!("{case}.json"))
}

pub async fn compare<F>(sim: Sim, name: &'static str, case: fn(PathBuf) -> F) -> Result
where
    F: Future<Output = Transcript> + 'static,
{
    let main = move || -> Result {
        let expected = serde_json::from_slice(&std::fs::read(file_of(name))?)?;
        crate::on_real_tokio(case).assert_matches(&expected);
        Ok(())
    };
    let builder = sim.node("node").process(main).copy_from_host(file_of(name));
    sim.stopped(builder.on_exit(Policy::Allow).start().await?)
        .await;
    Ok(())
}

pub fn assert_matches(claim: Claim, case: &str, expected: &Transcript) {
    let repros = tempfile::tempdir().unwrap();
    std::fs::write(file_of(case), serde_json::to_vec(expected).unwrap()).unwrap();
    assert_eq!(claim.regressions(&repros).run().status(), Status::Passed);
}
