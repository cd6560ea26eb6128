//! Power loss can leave everything that it may, and nothing that it may not.

use std::collections::BTreeSet;

use super::*;

/// Every different thing that `look` sees after `act` and a power loss, over many seeds.
fn outcomes<T: Ord>(act: impl Fn(&mut Kernel), look: impl Fn(&mut Kernel) -> T) -> Vec<T> {
    let outcome = |seed| {
        let _run = boot(seed);
        with(|kernel| {
            act(kernel);
            kernel.power_off(NODE);
            look(kernel)
        })
    };
    (0..600)
        .map(outcome)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

fn text(kernel: &mut Kernel, path: &str) -> String {
    read(kernel, path).map_or("missing".into(), |bytes| String::from_utf8(bytes).unwrap())
}

/// The first byte of each sector, with `0` for a zero.
fn sectors(kernel: &mut Kernel) -> String {
    let bytes = read(kernel, "/f").unwrap();
    assert!(
        bytes
            .chunks(512)
            .all(|sector| sector.iter().all(|byte| *byte == sector[0]))
    );
    bytes
        .chunks(512)
        .map(|sector| sector[0].max(b'0') as char)
        .collect()
}

fn sync_directory(kernel: &mut Kernel, path: &str) {
    let directory = kernel.open(
        at(path),
        OpenFlags {
            read: true,
            ..OpenFlags::default()
        },
    );
    kernel.sync_now(directory.unwrap()).unwrap();
}

#[test]
fn an_overwrite_is_torn_and_reordered_by_sector() {
    let overwrite = |kernel: &mut Kernel| {
        let file = given(kernel, "/f", &[b'a'; 1024]);
        kernel.write_file(file, None, &[b'b'; 1024]).unwrap();
    };
    assert_eq!(outcomes(overwrite, sectors), ["aa", "ab", "ba", "bb"]);
}

#[test]
fn an_append_can_leave_a_size_that_disagrees_with_the_data() {
    let append = |kernel: &mut Kernel| {
        let file = given(kernel, "/f", &[b'a'; 512]);
        kernel.write_file(file, Some(512), &[b'b'; 1024]).unwrap();
    };
    assert_eq!(
        outcomes(append, sectors),
        ["a", "a0", "a00", "a0b", "ab", "ab0", "abb"]
    );
}

#[test]
fn a_header_often_outlasts_the_growth_that_it_describes() {
    let has_only_the_header = |seed: &u64| {
        let _run = boot(*seed);
        with(|kernel| {
            let file = given(kernel, "/f", &[b'a'; 512]);
            kernel.truncate(file, 1024).unwrap();
            kernel.write_file(file, Some(0), &[b'b'; 512]).unwrap();
            kernel.power_off(NODE);
            sectors(kernel) == "b"
        })
    };
    assert!((0..600).filter(has_only_the_header).count() > 600 / 8);
}

#[test]
fn rewriting_a_truncated_file_never_mixes_old_and_new() {
    let rewrite = |kernel: &mut Kernel| {
        let file = given(kernel, "/f", &[b'a'; 1024]);
        kernel.truncate(file, 0).unwrap();
        kernel.write_file(file, None, &[b'b'; 512]).unwrap();
    };
    assert_eq!(outcomes(rewrite, sectors), ["", "0", "aa", "b"]);
}

#[test]
fn a_sector_is_torn_only_on_a_disk_that_tears_bytes() {
    let overwrite = |tears| {
        move |kernel: &mut Kernel| {
            kernel.disk_settings(NODE).tears_bytes = tears;
            let file = given(kernel, "/f", b"old");
            kernel.write_file(file, None, b"NEW").unwrap();
        }
    };
    assert_eq!(
        outcomes(overwrite(false), |kernel| text(kernel, "/f")),
        ["NEW", "old"]
    );
    assert_eq!(
        outcomes(overwrite(true), |kernel| text(kernel, "/f")),
        ["NEW", "NEd", "Nld", "old"]
    );
}

#[test]
fn replacing_a_file_is_safe_only_with_both_syncs() {
    let replace = |file_sync: bool, directory_sync: bool| {
        let act = |kernel: &mut Kernel| {
            given(kernel, "/d/f", b"old");
            let file = open(kernel, "/d/next");
            kernel.write_file(file, None, b"new").unwrap();
            if file_sync {
                kernel.sync_now(file)
            } else {
                kernel.sync_range(file)
            }
            .unwrap();
            kernel
                .rename(at("/d/next"), at("/d/f"), Replace::Yes)
                .unwrap();
            if directory_sync {
                sync_directory(kernel, "/d");
            }
        };
        outcomes(act, |kernel| text(kernel, "/d/f"))
    };
    assert_eq!(replace(false, true), ["", "\0\0\0", "new"]);
    assert_eq!(replace(true, false), ["new", "old"]);
    assert_eq!(replace(true, true), ["new"]);
}

#[test]
fn syncing_a_new_file_keeps_its_name_only_on_a_disk_that_says_so() {
    let create = |keeps| {
        move |kernel: &mut Kernel| {
            kernel.disk_settings(NODE).sync_keeps_name = keeps;
            kernel.make_directory(at("/d"), 0o755).unwrap();
            let file = open(kernel, "/d/f");
            kernel.write_file(file, None, b"data").unwrap();
            kernel.sync_now(file).unwrap();
        }
    };
    assert_eq!(
        outcomes(create(false), |kernel| text(kernel, "/d/f")),
        ["data", "missing"]
    );
    assert_eq!(
        outcomes(create(true), |kernel| text(kernel, "/d/f")),
        ["data"]
    );
}

#[test]
fn a_durable_file_that_is_moved_about_keeps_exactly_one_name() {
    let shuffle = |kernel: &mut Kernel| {
        given(kernel, "/a/b/f", b"data");
        kernel.rename(at("/a/b"), at("/b"), Replace::Yes).unwrap();
        kernel.rename(at("/a"), at("/b/a"), Replace::Yes).unwrap();
        kernel.make_directory(at("/c"), 0o755).unwrap();
        kernel.rename(at("/b/f"), at("/c/f"), Replace::Yes).unwrap();
        kernel.remove_directory(at("/b/a")).unwrap();
        kernel.remove_directory(at("/b")).unwrap();
    };
    let names = |kernel: &mut Kernel| {
        let links = |path| Some((path, kernel.stat(at(path), Follow::No).ok()?.links));
        ["/a/b/f", "/b/f", "/c/f"]
            .into_iter()
            .filter_map(links)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        outcomes(shuffle, names),
        [[("/a/b/f", 1)], [("/b/f", 1)], [("/c/f", 1)]]
    );
}

#[test]
fn a_sync_promises_nothing_until_it_completes() {
    let begin = |kernel: &mut Kernel| {
        let file = given(kernel, "/f", b"old");
        kernel.write_file(file, None, b"new").unwrap();
        kernel.begin_sync(file).unwrap();
        assert_eq!(kernel.syncs_in_flight(NODE), 1);
    };
    assert_eq!(outcomes(begin, |kernel| text(kernel, "/f")), ["new", "old"]);
}

#[test]
fn a_sync_outlives_a_kill_and_covers_only_what_came_before_it() {
    let survivor = |seed| {
        let mut run = boot(seed);
        with(|kernel| {
            let file = given(kernel, "/f", b"0");
            kernel.write_file(file, Some(0), b"1").unwrap();
            kernel.begin_sync(file).unwrap();
            kernel.write_file(file, Some(0), b"2").unwrap();
            kernel.kill(NODE);
            assert_eq!(text(kernel, "/f"), "2");
        });
        run.resume();
        with(|kernel| {
            kernel.power_off(NODE);
            text(kernel, "/f")
        })
    };
    assert!(
        (0..50)
            .map(survivor)
            .collect::<BTreeSet<_>>()
            .iter()
            .eq(["1", "2"])
    );
}

fn open_synced(kernel: &mut Kernel, path: &str) -> FileId {
    let file = open(kernel, path);
    kernel.file_flags(file).unwrap().sync = true;
    file
}

#[test]
fn a_synced_write_promises_only_its_own_sectors() {
    let overwrite = |kernel: &mut Kernel| {
        let (plain, synced) = (
            given(kernel, "/f", &[b'a'; 1024]),
            open_synced(kernel, "/f"),
        );
        kernel.write_file(plain, None, &[b'b'; 1024]).unwrap();
        kernel.write_file(synced, Some(512), &[b'c'; 512]).unwrap();
    };
    assert_eq!(outcomes(overwrite, sectors), ["ac", "bc"]);
    let append = |kernel: &mut Kernel| {
        let (plain, synced) = (given(kernel, "/f", b""), open_synced(kernel, "/f"));
        kernel.write_file(plain, None, &[b'b'; 1536]).unwrap();
        kernel.write_file(synced, Some(512), &[b'c'; 512]).unwrap();
    };
    assert_eq!(
        outcomes(append, sectors),
        ["0c", "0c0", "0cb", "bc", "bc0", "bcb"]
    );
}

#[test]
fn an_earlier_truncation_cannot_undo_a_synced_write() {
    let rewrite = |kernel: &mut Kernel| {
        let (plain, synced) = (
            given(kernel, "/f", &[b'a'; 1536]),
            open_synced(kernel, "/f"),
        );
        kernel.write_file(plain, None, &[b'b'; 1536]).unwrap();
        kernel.truncate(plain, 512).unwrap();
        kernel.write_file(synced, Some(1024), &[b'c'; 512]).unwrap();
    };
    assert_eq!(outcomes(rewrite, sectors), ["a0c", "b0c"]);
}

#[test]
fn syncs_of_parts_and_then_of_the_whole_leave_what_was_written() {
    for seed in 0..300_u64 {
        let _run = boot(seed);
        with(|kernel| {
            let (plain, synced) = (given(kernel, "/f", &[1; 2000]), open_synced(kernel, "/f"));
            let mut last = 0..0;
            for step in 2..20 {
                let mut draw = |n| kernel.choose(NODE, Purpose::named("test"), n);
                let (kind, offset, len) = (draw(5), draw(3000), 1 + draw(1200));
                let bytes = vec![step; len as usize];
                match kind {
                    _ if kind == 0 || step == 19 => {
                        kernel.write_file(synced, Some(offset), &bytes).unwrap();
                        last = offset as usize..(offset + len) as usize;
                    }
                    1 => kernel.truncate(plain, offset).unwrap(),
                    2 => kernel.punch_hole(plain, offset, len).unwrap(),
                    _ => drop(kernel.write_file(plain, Some(offset), &bytes).unwrap()),
                }
            }
            let written = read(kernel, "/f").unwrap();
            if seed % 2 == 0 {
                kernel.sync_now(plain).unwrap();
            }
            kernel.power_off(NODE);
            let left = read(kernel, "/f").unwrap();
            assert_eq!(left[last.clone()], written[last]);
            assert!(seed % 2 == 1 || left == written);
        });
    }
}

#[test]
fn an_exchange_of_names_survives_whole_or_not_at_all() {
    let exchange = |kernel: &mut Kernel| {
        given(kernel, "/a", b"1");
        given(kernel, "/b", b"2");
        kernel
            .rename(at("/a"), at("/b"), Replace::Exchange)
            .unwrap();
    };
    let both = |kernel: &mut Kernel| text(kernel, "/a") + &text(kernel, "/b");
    assert_eq!(outcomes(exchange, both), ["12", "21"]);
}

/// Writes each of `versions` over the first sector.
fn overwrite(kernel: &mut Kernel, file: FileId, versions: std::ops::Range<u32>) {
    for version in versions {
        kernel
            .write_file(file, Some(0), &version.to_le_bytes())
            .unwrap();
    }
}

fn version(kernel: &mut Kernel) -> u32 {
    u32::from_le_bytes(read(kernel, "/f").unwrap().try_into().unwrap())
}

#[test]
fn of_very_many_overwrites_the_synced_and_the_newest_can_be_left_and_no_others() {
    const LAST: u32 = 16_386;
    let left = BTreeSet::from_iter((0..24).map(|seed| {
        let _run = boot(seed);
        with(|kernel| {
            let file = given(kernel, "/f", &[0; 4]);
            overwrite(kernel, file, 1..LAST + 1);
            kernel.power_off(NODE);
            version(kernel)
        })
    }));
    assert!(
        left.len() > 4 && left.contains(&0) && left.contains(&LAST),
        "{left:?}"
    );
    assert!(
        left.iter().all(|it| *it == 0 || *it > LAST - 16),
        "{left:?}"
    );
}

#[test]
fn a_sync_keeps_its_version_however_often_that_is_overwritten_meanwhile() {
    for seed in 0..8 {
        let mut run = boot(seed);
        with(|kernel| {
            let file = given(kernel, "/f", &[0; 4]);
            overwrite(kernel, file, 1..8);
            kernel.begin_sync(file).unwrap();
            overwrite(kernel, file, 8..17_000);
        });
        assert_eq!(run.resume(), Halt::Deadlock);
        with(|kernel| {
            kernel.power_off(NODE);
            assert!(version(kernel) >= 7, "seed {seed}");
        });
    }
}
