//! What a program sees of the host's files, and that it changes none.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use seedbed::{Fault, Result, Sim, Status};

use crate::{output, verdict};

const PREFIX: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/prefix");

pub fn install(path: &str, script: &str) {
    fs::create_dir_all(std::path::Path::new(path).parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_program_changes_only_its_own_copy_of_what_is_installed() {
    #[seedbed::claim(runs = 4)]
    async fn claim(sim: Sim) -> Result {
        let said = output(&sim, &[&format!("{PREFIX}/bin/vandal")]).await?;
        assert_eq!(said, "moved\nnew\none\none\nmore\n");
        Ok(())
    }
    let script = r#"cd "$(dirname "$0")/../share"
        echo more >> one; echo > new; rm two; mv folder moved; ls; cat one"#;
    install(&format!("{PREFIX}/bin/vandal"), script);
    fs::create_dir_all(format!("{PREFIX}/share/folder")).unwrap();
    for name in ["one", "two"] {
        fs::write(format!("{PREFIX}/share/{name}"), format!("{name}\n")).unwrap();
    }
    let verdict = verdict(claim());
    assert_eq!(verdict.status(), Status::Passed, "{verdict}");
    assert_eq!(fs::read_dir(format!("{PREFIX}/share")).unwrap().count(), 3);
    assert_eq!(fs::read(format!("{PREFIX}/share/one")).unwrap(), b"one\n");
    assert!(fs::exists(format!("{PREFIX}/share/two")).unwrap());
}

#[test]
fn the_hosts_data_and_settings_are_not_there() {
    const DATA: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/data of the host");
    #[seedbed::claim(runs = 1)]
    async fn claim(sim: Sim) -> Result {
        let script = r#"test -e "$0" || cat /etc/hostname; id -un; ls /var/lib /home"#;
        let said = output(&sim, &["sh", "-c", script, DATA]).await?;
        assert!(
            said.starts_with("program\nuser\n") && said.ends_with("/var/lib:\n"),
            "{said}"
        );
        Ok(())
    }
    fs::write(DATA, "").unwrap();
    let verdict = verdict(claim());
    assert_eq!(verdict.status(), Status::Passed, "{verdict}");
}

#[test]
fn a_repro_knows_when_a_program_has_changed() {
    const SCRIPT: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/mended/bin/server");
    #[seedbed::claim(runs = 1)]
    async fn claim(sim: Sim) -> Result {
        output(&sim, &[SCRIPT]).await.map(drop)
    }
    let folder = tempfile::tempdir().unwrap();
    let run = || claim().regressions(folder.path()).run();
    install(SCRIPT, "exit 3");
    let saved = fs::read(run().repro().unwrap()).unwrap();
    let saved: serde_json::Value = serde_json::from_slice(&saved).unwrap();
    assert_eq!(
        saved["programs"][SCRIPT].as_str().unwrap().len(),
        16,
        "{saved}"
    );
    assert!(run().to_string().contains("exactly"));
    install(SCRIPT, "echo still; exit 3");
    let said = run().to_string();
    assert!(
        said.contains(&format!("another build ({SCRIPT} has changed)")),
        "{said}"
    );
}

#[seedbed::test(runs = 1)]
async fn a_wiped_disk_has_its_installed_files_again(sim: Sim) -> Result {
    let script = "test -e /mark && echo marked; touch /mark; echo started; sleep 100";
    let node = crate::node(&sim, "wiped", &["sh", "-c", script])
        .start()
        .await?;
    for fault in [Fault::kill(node), Fault::wipe(node), Fault::kill(node)] {
        seedbed::time::sleep(seedbed::time::Duration::from_secs(1)).await;
        sim.inject(fault).await?.heal().await;
    }
    assert_eq!(sim.output(node), "started\nmarked\nstarted\nstarted\n");
    Ok(())
}
