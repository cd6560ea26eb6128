//! Files through std and raw calls. `conformance` has the random sequences.

use std::fs::{self, File, TryLockError};
use std::io::Seek;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::time::UNIX_EPOCH;

use rustix::fs::{Advice, AtFlags, CWD, FallocateFlags, Mode, OFlags, RenameFlags};

use rustix::io::Errno;
use seedbed::Moment;

use super::*;

on_both! {
    a_tree_is_made_copied_listed_and_removed,
    a_duplicate_shares_its_position_and_a_positional_call_leaves_it,
    a_lock_excludes_until_its_file_is_closed,
    modes_times_and_space_are_kept_and_advice_is_taken,
    a_temporary_file_can_be_anonymous_or_kept,
    a_hole_is_punched_and_a_range_is_zeroed,
    two_names_are_exchanged,
    a_file_without_a_name_is_given_one,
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

#[seedbed::test(runs = 1)]
async fn a_sync_of_the_whole_disk_reports_a_failure(sim: Sim) -> Result {
    let main = || {
        let mut file = File::create("/data")?;
        for _ in 0..2 {
            file.write_all(b"data")?;
            println!(
                "{:?}",
                rustix::fs::syncfs(&file).map_err(Errno::raw_os_error)
            );
            thread::sleep(SECOND);
        }
        io::Result::Ok(())
    };
    let node = sim.node("store").process(main).on_exit(Policy::Allow);
    let node = node.start().await?;
    sleep(SECOND / 2).await;
    sim.inject(Fault::failed_syncs(node, 1.0)).await?;
    sim.stopped(node).await;
    assert_eq!(sim.output(node), "Ok(())\nErr(5)\n");
    Ok(())
}

fn a_hole_is_punched_and_a_range_is_zeroed(folder: &Path) -> io::Result<()> {
    let (path, mut expected) = (folder.join("data"), vec![1; 20_000]);
    fs::write(&path, &expected)?;
    let file = File::options().write(true).open(&path)?;
    let change = |flags, offset, len| rustix::fs::fallocate(&file, flags, offset, len);
    let blocks = file.metadata()?.blocks();
    assert_eq!(
        change(FallocateFlags::PUNCH_HOLE, 0, 1),
        Err(Errno::OPNOTSUPP)
    );
    change(
        FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
        100,
        13_000,
    )?;
    expected[100..13_100].fill(0);
    assert!(file.metadata()?.blocks() < blocks);
    // Not every file system of a host has this one.
    if change(FallocateFlags::ZERO_RANGE, 19_000, 2_000) == Err(Errno::OPNOTSUPP) {
        assert_ne!(folder, "/tmp");
    } else {
        expected.splice(19_000.., [0; 2_000]);
    }
    assert!(fs::read(&path)? == expected);
    Ok(())
}

fn two_names_are_exchanged(folder: &Path) -> io::Result<()> {
    let exchange = |one: &str, other: &str| {
        let (one, other) = (folder.join(one), folder.join(other));
        rustix::fs::renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE)
    };
    fs::create_dir_all(folder.join("a/inner"))?;
    fs::write(folder.join("b"), "text")?;
    assert_eq!(exchange("a", "missing"), Err(Errno::NOENT));
    assert_eq!(exchange("a", "a/inner"), Err(Errno::INVAL));
    assert_eq!(exchange("a/inner", "a"), Err(Errno::INVAL));
    exchange("a", "b")?;
    assert_eq!(fs::read(folder.join("a"))?, b"text");
    assert_eq!(fs::metadata(folder.join("a"))?.nlink(), 1);
    assert!(folder.join("b/inner").is_dir());
    Ok(())
}

fn a_file_without_a_name_is_given_one(folder: &Path) -> io::Result<()> {
    let open =
        |flags| rustix::fs::open(folder, OFlags::TMPFILE | flags, Mode::RWXU).map(File::from);
    let name = |file: &File, name| {
        let own = format!("/proc/self/fd/{}", file.as_raw_fd());
        rustix::fs::linkat(CWD, own, CWD, folder.join(name), AtFlags::SYMLINK_FOLLOW)
    };
    assert_eq!(open(OFlags::RDONLY).err(), Some(Errno::INVAL));
    assert_eq!(
        name(&open(OFlags::RDWR | OFlags::EXCL)?, "never"),
        Err(Errno::NOENT)
    );
    let mut file = open(OFlags::RDWR)?;
    file.write_all(b"text")?;
    assert_eq!(
        (file.metadata()?.nlink(), fs::read_dir(folder)?.count()),
        (0, 0)
    );
    name(&file, "kept")?;
    assert_eq!(fs::read(folder.join("kept"))?, b"text");
    Ok(())
}

/// Not compared with the host, where alignment depends on the file system and the device.
#[seedbed::test(runs = 1)]
async fn direct_io_must_be_aligned(sim: Sim) -> Result {
    #[repr(align(512))]
    struct Sectors([u8; 1024]);
    let main = || -> io::Result<()> {
        let mut options = File::options();
        let options = options.read(true).write(true).create(true);
        let file = options.custom_flags(libc::O_DIRECT).open("/data")?;
        let Sectors(buffer) = &mut Sectors([1; 1024]);
        file.write_all_at(buffer, 512)?;
        for (part, offset) in [(1..513, 0), (0..100, 0), (0..512, 1)] {
            let write = file.write_at(&buffer[part.clone()], offset);
            for refused in [write, file.read_at(&mut buffer[part], offset)] {
                assert_eq!(refused.unwrap_err().raw_os_error(), Some(libc::EINVAL));
            }
        }
        file.set_len(600)?;
        assert_eq!(file.read_at(buffer, 512)?, 88);
        let flags = rustix::fs::fcntl_getfl(&file)?;
        assert!(flags.contains(OFlags::DIRECT));
        rustix::fs::fcntl_setfl(&file, flags - OFlags::DIRECT)?;
        file.write_all_at(b"tail", 600)
    };
    run_to_end(&sim, main).await.map(drop)
}

/// Cuts the power at `moment` of a write of eight sectors with `O_DSYNC`, and counts those left.
async fn sectors_left(sim: &Sim, moment: Moment) -> Result<usize> {
    let main = || -> io::Result<()> {
        let mut options = File::options();
        let options = options.write(true).custom_flags(libc::O_DSYNC);
        let file = options.open("/data")?;
        thread::sleep(SECOND);
        file.write_all_at(&[1; 4096], 0)?;
        wait_for_good()
    };
    let builder = sim.node("store").process(main);
    let node = builder.file("/data", [0; 4096]).start().await?;
    sim.inject(Fault::power_loss(node).after(moment)).await?;
    sleep(2 * SECOND).await;
    let bytes = sim.read_file(node, "/data")?;
    Ok(bytes.chunks(512).filter(|sector| sector[0] == 1).count())
}

#[seedbed::test(expect = "torn")]
async fn a_synced_write_can_tear_before_it_returns(sim: Sim) -> Result {
    match sectors_left(&sim, Moment::Write).await? {
        0 | 8 => Ok(()),
        left => Err(Error::violation("torn", format!("{left} sectors of 8"))),
    }
}

#[seedbed::test(runs = 20)]
async fn a_synced_write_is_whole_once_it_is_done(sim: Sim) -> Result {
    assert_eq!(sectors_left(&sim, Moment::Sync).await?, 8);
    Ok(())
}
