//! Files through std and raw calls. `conformance` has the random sequences.

use std::fs::{self, File, TryLockError};
use std::io::Seek;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::time::UNIX_EPOCH;

use rustix::fs::{Advice, FallocateFlags, Mode, OFlags};

use super::*;

on_both! {
    a_tree_is_made_copied_listed_and_removed,
    a_duplicate_shares_its_position_and_a_positional_call_leaves_it,
    a_lock_excludes_until_its_file_is_closed,
    modes_times_and_space_are_kept_and_advice_is_taken,
    a_temporary_file_can_be_anonymous_or_kept,
}

fn a_tree_is_made_copied_listed_and_removed(folder: &Path) -> io::Result<()> {
    let tree = folder.join("tree");
    fs::create_dir_all(tree.join("a/b"))?;
    let base = File::open(&tree)?;
    // More than one call's worth of entries.
    for number in 0..200 {
        let name = format!("a/{number:0200}");
        rustix::fs::openat(&base, name, OFlags::CREATE | OFlags::WRONLY, Mode::RWXU)?;
    }
    fs::write(tree.join("first"), "text")?;
    symlink("first", tree.join("link"))?;
    assert_eq!(fs::copy(tree.join("link"), tree.join("a/b/copy"))?, 4);
    assert_eq!(fs::read(tree.join("a/b/copy"))?, b"text");
    assert_eq!(fs::read_dir(tree.join("a"))?.count(), 201);
    assert_eq!(
        tree.join("a/../link").canonicalize()?,
        tree.canonicalize()?.join("first")
    );
    fs::remove_dir_all(&tree)?;
    assert!(!tree.exists());
    Ok(())
}

fn a_duplicate_shares_its_position_and_a_positional_call_leaves_it(
    folder: &Path,
) -> io::Result<()> {
    let mut file = File::create_new(folder.join("file"))?;
    file.try_clone()?.write_all(b"ab")?;
    file.write_all_at(b"z", 4)?;
    assert_eq!(file.stream_position()?, 2);
    assert_eq!(io::read_to_string(file)?, "\0\0z");
    Ok(())
}

fn a_lock_excludes_until_its_file_is_closed(folder: &Path) -> io::Result<()> {
    let (holder, other) = (
        File::create(folder.join("lock"))?,
        File::open(folder.join("lock"))?,
    );
    holder.lock()?;
    assert!(matches!(
        other.try_lock_shared(),
        Err(TryLockError::WouldBlock)
    ));
    let waiter = thread::spawn(move || other.lock());
    thread::sleep(MOMENT);
    assert!(!waiter.is_finished());
    drop(holder);
    waiter.join().unwrap()
}

fn modes_times_and_space_are_kept_and_advice_is_taken(folder: &Path) -> io::Result<()> {
    let (file, time) = (
        File::create(folder.join("file"))?,
        UNIX_EPOCH + 1000 * SECOND,
    );
    rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, 10_000)?;
    rustix::fs::fadvise(&file, 0, None, Advice::Sequential)?;
    file.set_permissions(fs::Permissions::from_mode(0o640))?;
    file.set_modified(time)?;
    let found = fs::metadata(folder.join("file"))?;
    assert_eq!(
        (found.len(), found.mode(), found.modified()?),
        (10_000, 0o100640, time)
    );
    assert_eq!(found.ino(), rustix::fs::fstat(&file)?.st_ino);
    assert!(rustix::fs::statvfs(folder)?.f_bavail > 0);
    Ok(())
}

fn a_temporary_file_can_be_anonymous_or_kept(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(b"gone")?;
    let mut named = tempfile::NamedTempFile::new_in(folder)?;
    named.write_all(b"kept")?;
    named.persist_noclobber(folder.join("kept"))?;
    assert_eq!(fs::read_dir(folder)?.count(), 1);
    assert_eq!(fs::read(folder.join("kept"))?, b"kept");
    Ok(())
}

#[seedbed::test(runs = 4)]
async fn a_program_sees_each_disk_fault_as_its_errno(sim: Sim) -> Result {
    let main = || {
        let file = File::create("/data").unwrap();
        loop {
            thread::sleep(SECOND);
            let began = Instant::now();
            let errno = |error: io::Error| error.raw_os_error().unwrap();
            let written = (&file)
                .write(&[1; 4096])
                .map(|len| len == 4096)
                .map_err(errno);
            let synced = file.sync_all().map_err(errno);
            println!("{written:?} {synced:?} {}", began.elapsed() > SECOND / 10);
        }
    };
    let node = sim.node("store").process::<()>(main).start().await?;
    sleep(SECOND / 2).await;
    for (fault, expected) in [
        (Fault::full_disk(node), "Err(28) Ok(()) false"),
        (Fault::io_errors(node, 1.0), "Err(5) Ok(()) false"),
        (Fault::short_writes(node, 1.0), "Ok(false) Ok(()) false"),
        (Fault::failed_syncs(node, 1.0), "Ok(true) Err(5) false"),
        (Fault::slow_disk(node, 20_000), "Ok(true) Ok(()) true"),
    ] {
        let (active, before) = (sim.inject(fault).await?, sim.output(node).len());
        while sim.output(node).len() == before {
            sleep(SECOND / 10).await;
        }
        assert_eq!(sim.output(node)[before..].trim(), expected);
        active.heal().await;
    }
    Ok(())
}
