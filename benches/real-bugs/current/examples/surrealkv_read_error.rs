//! surrealkv repairs a sound log, and loses synced commits, if one read fails during recovery.
//!
//! It runs itself twice. The second time needs strace, which makes the read fail.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use surrealkv::{Durability, Tree, TreeBuilder};

fn open(folder: impl AsRef<Path>) -> Result<Tree> {
    let builder = TreeBuilder::new().with_path(folder.as_ref().into());
    Ok(builder.build()?)
}

async fn commit_and_crash(tree: Tree) -> Result<()> {
    let mut transaction = tree.begin()?;
    transaction.set_durability(Durability::Immediate);
    transaction.set(b"durable", b"value")?;
    transaction.commit().await?;
    std::process::exit(0)
}

#[tokio::main]
async fn main() -> Result<()> {
    match &Vec::from_iter(std::env::args())[1..] {
        [step, folder] if step == "commit" => return commit_and_crash(open(folder)?).await,
        [_, folder] => return Ok(open(folder)?.close().await?),
        _ => {}
    }
    let (own, folder) = (std::env::current_exe()?, tempfile::tempdir()?);
    let mut commit = Command::new(&own);
    ensure!(commit.arg("commit").arg(folder.path()).status()?.success());

    let mut strace = Command::new("strace");
    strace.args(["-f", "-qq", "--trace=pread64"]);
    // The first two reads only look at the log's header.
    strace.arg("--inject=pread64:error=EIO:when=3");
    let log = folder.path().join("wal/00000000000000000001.wal");
    strace.arg("--trace-path").arg(log);
    let status = strace.arg(&own).arg("open").arg(folder.path()).status()?;
    println!("the open with a failed read ended with {status}");

    let is_kept = open(&folder)?.begin()?.get(b"durable")?.is_some();
    ensure!(is_kept, "a synced commit is lost");
    Ok(())
}
