//! Files and directories.

use std::io::SeekFrom;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use tokio::io::AsyncSeekExt;

use super::fs::{File, OpenOptions};
use super::*;

async fn write_now(file: &mut File, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes).await?;
    file.flush().await
}

async fn text(path: impl AsRef<Path>) -> io::Result<String> {
    fs::read_to_string(path).await
}

/// The options that the low six of `bits` switch on.
fn options(bits: usize) -> OpenOptions {
    let [read, write, append, truncate, create, create_new] =
        [1, 2, 4, 8, 16, 32].map(|bit| bits & bit != 0);
    OpenOptions::new()
        .read(read)
        .write(write)
        .append(append)
        .truncate(truncate)
        .create(create)
        .create_new(create_new)
        .clone()
}

/// What is at `path`. File systems differ on a directory's size and count of links.
async fn describe(path: &Path) -> io::Result<String> {
    let found = fs::symlink_metadata(path).await?;
    Ok(if found.is_dir() {
        "a directory".into()
    } else {
        format!("{:?}", (found.is_symlink(), found.len(), found.nlink()))
    })
}

async fn list(path: &Path) -> io::Result<Vec<String>> {
    let (mut entries, mut names) = (fs::read_dir(path).await?, Vec::new());
    while let Some(entry) = entries.next_entry().await? {
        names.push(format!(
            "{:?} {}",
            entry.file_name(),
            entry.file_type().await?.is_dir()
        ));
    }
    names.sort();
    Ok(names)
}

async fn resolve(folder: &Path, path: &Path) -> io::Result<PathBuf> {
    Ok(fs::canonicalize(path)
        .await?
        .strip_prefix(folder)
        .unwrap()
        .to_owned())
}

pub async fn an_open_file_outlives_its_name(folder: PathBuf) -> Transcript {
    let (mut seen, path) = (Transcript::default(), folder.join("file"));
    let mut file = File::create_new(&path).await.unwrap();
    fs::remove_file(&path).await.unwrap();
    fs::write(&path, "another").await.unwrap();
    seen.result("write", write_now(&mut file, b"mine").await);
    seen.result("sync", file.sync_all().await);
    seen.result("links", file.metadata().await.map(|found| found.nlink()));
    file.rewind().await.unwrap();
    seen.result("read", file.read_u32().await);
    seen.result("the name", text(&path).await);
    seen
}

pub async fn a_hole_reads_as_zeros(folder: PathBuf) -> Transcript {
    let mut seen = Transcript::default();
    let mut file = File::create_new(folder.join("sparse")).await.unwrap();
    file.seek(SeekFrom::Start(1 << 30)).await.unwrap();
    write_now(&mut file, b"end").await.unwrap();
    seen.result(
        "size",
        file.metadata()
            .await
            .map(|found| (found.len(), found.blocks() < 1000)),
    );
    seen.result("seek", file.seek(SeekFrom::End(-8)).await);
    seen.result("read", file.read_u64().await);
    seen
}

pub async fn every_mix_of_open_options_agrees(folder: PathBuf) -> Transcript {
    let mut seen = Transcript::default();
    for bits in 0..64 {
        let [old, new] = ["old", "new"].map(|name| folder.join(format!("{name}{bits}")));
        fs::write(&old, "before").await.unwrap();
        for path in [&old, &new, &folder] {
            match options(bits).open(path).await {
                Err(error) => seen.outcome::<()>(format!("open {bits:06b}"), Err(error)),
                Ok(mut file) => {
                    seen.result("read", file.read(&mut [0; 2]).await);
                    seen.result("write", write_now(&mut file, b"X").await);
                }
            }
            seen.result("content", text(path).await);
        }
    }
    seen
}

pub async fn a_write_error_shows_at_the_next_flush_and_not_at_a_sync(
    folder: PathBuf,
) -> Transcript {
    let (mut seen, path) = (Transcript::default(), folder.join("file"));
    fs::write(&path, "").await.unwrap();
    let mut read_only = File::open(&path).await.unwrap();
    seen.result("write", read_only.write(b"x").await);
    seen.result("sync", read_only.sync_all().await);
    seen.note("the first flush fails", read_only.flush().await.is_err());
    seen.result("the second", read_only.flush().await);
    seen
}

pub async fn odd_paths_resolve_alike(folder: PathBuf) -> Transcript {
    let mut seen = Transcript::default();
    let long = "x".repeat(256);
    let odd = [
        "f/",
        "f/.",
        "f/x",
        "d/",
        "d/.",
        "d/..",
        "d//../f",
        "new/",
        "new/x",
        "to_d/",
        "to_f/",
        "loop",
        "dangling",
        "dangling/",
        "nul\0",
        &long,
    ];
    for (number, (name, operation)) in odd
        .iter()
        .flat_map(|name| (0..9).map(move |operation| (name, operation)))
        .enumerate()
    {
        let home = folder.join(number.to_string());
        fs::create_dir_all(home.join("d")).await.unwrap();
        fs::write(home.join("f"), "f").await.unwrap();
        for (link, target) in [
            ("to_d", "d"),
            ("to_f", "f"),
            ("loop", "loop"),
            ("dangling", "gone"),
        ] {
            fs::symlink(target, home.join(link)).await.unwrap();
        }
        let (path, what) = (
            home.join(name),
            format!("operation {operation} on {name:.20}"),
        );
        match operation {
            0 => seen.result(what, describe(&path).await),
            1 => seen.result(what, resolve(&home, &path).await),
            2 => seen.result(what, fs::write(&path, "x").await),
            3 => seen.result(what, fs::create_dir(&path).await),
            4 => seen.result(what, fs::remove_file(&path).await),
            5 => seen.result(what, fs::remove_dir(&path).await),
            6 => seen.result(what, fs::rename(&path, home.join("moved")).await),
            7 => seen.result(what, fs::rename(home.join("f"), &path).await),
            _ => seen.result(what, fs::hard_link(home.join("f"), &path).await),
        }
        seen.result("left", list(&home).await);
    }
    seen
}

pub async fn random_operations_on_names_agree(folder: PathBuf) -> Transcript {
    const NAMES: [&str; 9] = ["a", "b", "c", "a", "b", "a/a", "a/b", "b/a", "a/a/a"];
    let mut seen = Transcript::default();
    for seed in 0..60 {
        let (mut dice, home) = (Dice::new(seed), folder.join(seed.to_string()));
        fs::create_dir(&home).await.unwrap();
        for _ in 0..60 {
            let (name, other_name) = (dice.pick(&NAMES), dice.pick(&NAMES));
            let (path, other) = (home.join(name), home.join(other_name));
            let what = |verb| format!("{seed}: {verb} {name} ({other_name})");
            match dice.below(17) {
                0 | 1 => seen.result(what("write"), fs::write(&path, dice.bytes(5)).await),
                2 => seen.result(what("read"), text(&path).await),
                3 => seen.result(what("make directory"), fs::create_dir(&path).await),
                4 => seen.result(what("make directories"), fs::create_dir_all(&path).await),
                5 => seen.result(what("remove file"), fs::remove_file(&path).await),
                6 => seen.result(what("remove directory"), fs::remove_dir(&path).await),
                7 => seen.result(what("remove tree"), fs::remove_dir_all(&path).await),
                8 | 9 => seen.result(what("rename"), fs::rename(&path, &other).await),
                10 => seen.result(what("link"), fs::hard_link(&path, &other).await),
                11 => seen.result(what("symlink"), fs::symlink(other_name, &path).await),
                12 => seen.result(what("read link"), fs::read_link(&path).await),
                13 => seen.result(what("copy"), fs::copy(&path, &other).await),
                14 => seen.result(what("resolve"), resolve(&home, &path).await),
                15 => seen.result(what("list"), list(&path).await),
                _ => seen.result(what("exists"), fs::try_exists(&path).await),
            }
            seen.result(what("describe"), describe(&path).await);
        }
    }
    seen
}

pub async fn random_operations_on_open_files_agree(folder: PathBuf) -> Transcript {
    let mut seen = Transcript::default();
    for seed in 0..40 {
        let (mut dice, path) = (Dice::new(seed), folder.join(seed.to_string()));
        let first = File::create_new(&path).await.unwrap();
        let second = options(dice.pick(&[1, 2, 3, 4, 5]))
            .open(&path)
            .await
            .unwrap();
        let mut files = [first.try_clone().await.unwrap(), first, second];
        for _ in 0..60 {
            let (which, amount) = (dice.below(3), dice.below(1500));
            let (file, by) = (&mut files[which], amount as i64 - 750);
            let what = |verb| format!("{seed}: {which} {verb} {amount}");
            match dice.below(9) {
                0 | 1 => seen.result(what("writes"), write_now(file, &dice.bytes(amount)).await),
                2 | 3 => {
                    let mut buffer = vec![0; amount + 1];
                    let read = file.read(&mut buffer).await;
                    seen.result(
                        what("reads"),
                        read.map(|len| String::from_utf8_lossy(&buffer[..len])),
                    );
                }
                4 | 5 => {
                    let to = dice.pick(&[
                        SeekFrom::Start(amount as u64),
                        SeekFrom::Current(by),
                        SeekFrom::End(by),
                    ]);
                    seen.result(what("seeks"), file.seek(to).await);
                }
                6 => seen.result(what("sets the length"), file.set_len(amount as u64).await),
                7 if amount < 100 => seen.result(what("syncs"), file.sync_data().await),
                _ => seen.result(
                    what("measures"),
                    file.metadata().await.map(|found| found.len()),
                ),
            }
        }
        seen.result("content", text(&path).await);
    }
    seen
}
