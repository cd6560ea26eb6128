//! A disk is prepared once, and again only when what went into it has changed.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use seedbed::{Blame, Fault, Result, Sim, Status};

use crate::files::install;
use crate::{assert_fails, node, output_of, verdict};

#[seedbed::test(runs = 6)]
async fn each_run_begins_with_what_the_steps_left(sim: Sim) -> Result {
    let script = "stat -c %a /data; cat /data/link; echo $(wc -l < /data/file) >> /data/file; date +%F -r /data";
    let reader = node(&sim, "reader", &["sh", "-c", script])
        .file("/input", "given\n")
        .env(|_| [("NAME", "file")])
        .prepare("mkdir", |_| ["-m", "700", "/data"])
        .prepare("sh", |_| {
            [
                "-c",
                "cp /input /data/$NAME; hostname >> /data/file; ln -s file /data/link",
            ]
        });
    assert_eq!(
        output_of(&sim, reader).await?,
        "700\ngiven\nreader\n2029-12-31\n"
    );
    Ok(())
}

#[seedbed::test(runs = 20)]
async fn power_loss_takes_only_what_came_after(sim: Sim) -> Result {
    let script =
        "printf new | dd of=/file bs=1 seek=600 conv=notrunc; truncate -s 700 /file; sleep 9";
    let writer = node(&sim, "writer", &["sh", "-c", script]).torn_bytes();
    let writer = writer.prepare("sh", |_| {
        ["-c", "head -c 2000 /dev/zero | tr '\\0' o > /file"]
    });
    let writer = writer.start().await?;
    seedbed::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(sim.read_file(writer, "/file")?[598..605], *b"oonewoo");
    sim.inject(Fault::power_loss(writer)).await?;
    let mut left = sim.read_file(writer, "/file")?;
    assert!([700, 2000].contains(&left.len()), "{}", left.len());
    assert!(
        left.drain(600..603)
            .zip(*b"new")
            .all(|(byte, new)| [b'o', new].contains(&byte))
    );
    assert!(left.iter().all(|byte| *byte == b'o'));
    Ok(())
}

#[test]
fn the_steps_run_again_only_when_a_file_that_they_read_has_changed() {
    const STEP: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/steps/bin/step");
    const HELPER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/steps/bin/helper");
    #[seedbed::claim(runs = 4)]
    async fn claim(sim: Sim) -> Result {
        let checker = node(
            &sim,
            "cached",
            &["sh", "-c", "test $(cat /made) = $($0)", HELPER],
        );
        let checker = checker
            .prepare(STEP, |_| [""; 0])
            .env(|_| [("PATH", format!("{STEP}/..:/usr/bin:/bin"))]);
        output_of(&sim, checker).await.map(drop)
    }
    let stored = || {
        let verdict = verdict(claim());
        assert_eq!(verdict.status(), Status::Passed, "{verdict}");
        let cache = std::env::current_exe()
            .unwrap()
            .with_file_name("seedbed-cache");
        let disks = cache.read_dir().unwrap().flatten().map(|file| file.path());
        let mut small = disks.filter(|it| it.metadata().is_ok_and(|it| it.len() < 1 << 16));
        let is_ours = |bytes: Vec<u8>| bytes.windows(STEP.len()).any(|it| it == STEP.as_bytes());
        let disk = small.find(|it| fs::read(it).is_ok_and(is_ours)).unwrap();
        (disk.metadata().unwrap().ino(), disk)
    };
    install(STEP, &format!("{HELPER} > /made"));
    install(HELPER, "echo first");
    let first = stored();
    assert_eq!(stored(), first);
    install(HELPER, "echo second");
    let second = stored();
    assert_ne!(second, first);
    fs::write(&second.1, &fs::read(&second.1).unwrap()[..60]).unwrap();
    assert_ne!(stored(), second);
}

#[test]
fn a_step_that_fails_is_the_tests_fault_and_shows_its_output() {
    #[seedbed::claim]
    async fn claim(sim: Sim) -> Result {
        let node = node(&sim, "db", &["true"]).prepare("sh", |_| ["-c", "echo no space; exit 4"]);
        output_of(&sim, node).await.map(drop)
    }
    let blame = assert_fails(claim(), "bad-test", &["`prepare`", "status 4", "no space"]);
    assert_eq!(blame, Some(Blame::Test));
}

#[test]
fn a_new_file_that_the_steps_would_find_is_not_missed() {
    const STEP: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/migrations/bin/step");
    #[seedbed::claim(runs = 1)]
    async fn claim(sim: Sim) -> Result {
        let node = node(&sim, "db", &["true"]).prepare(STEP, |_| [""; 0]);
        output_of(&sim, node).await.map(drop)
    }
    install(STEP, "! test -e $0.conf && ! ls ${0%/*} | grep sql");
    for new in ["conf", "sql"].map(|ending| format!("{STEP}.{ending}")) {
        let _absent = ["conf", "sql"].map(|ending| fs::remove_file(format!("{STEP}.{ending}")));
        assert_eq!(verdict(claim()).status(), Status::Passed);
        fs::write(new, "").unwrap();
        assert_fails(claim(), "bad-test", &["`prepare`"]);
    }
}

#[seedbed::test(runs = 1)]
async fn a_system_file_that_was_given_is_kept(sim: Sim) -> Result {
    let reader = node(&sim, "reader", &["cat", "/etc/hosts"]).file("/etc/hosts", "::1 own\n");
    let reader = reader.prepare("true", |_| [""; 0]);
    assert_eq!(output_of(&sim, reader).await?, "::1 own\n");
    Ok(())
}
