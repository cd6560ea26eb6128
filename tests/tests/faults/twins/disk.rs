//! Programs that trust their disk too far.

use std::io::{self, SeekFrom};

use seedbed::fs::{self, File};
use seedbed::time::Instant;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

use super::*;

twins! {
    power_loss_without_the_file_sync: a_saved_file_survives(Skip::FileSync),
    power_loss_without_the_directory_sync: a_saved_file_survives(Skip::DirectorySync),
    torn_write: a_file_is_old_or_new(|node| Fault::power_loss(node).after(Moment::Write).lasting(SECOND)),
    full_disk: a_file_is_old_or_new(Fault::full_disk),
    io_error: an_acknowledged_write_is_there(),
    failed_sync: a_synced_write_survives(),
    slow_disk: a_lease_covers_the_acknowledgement(),
    bit_rot: a_stored_value_reads_back(),
    misdirected_write: a_page_is_the_one_asked_for(),
    wipe: a_generation_is_never_reused(),
}

// tokio's files never write short, and std's are simulated only by the Linux shim.
#[cfg(all(
    feature = "linux",
    target_os = "linux",
    target_arch = "x86_64",
    target_env = "gnu"
))]
twins! {
    short_write: a_record_is_written_whole(),
}

const OLD: [u8; 1024] = [1; 1024];
const NEW: [u8; 2048] = [2; 2048];

#[derive(Clone, Copy, PartialEq)]
enum Skip {
    Nothing,
    FileSync,
    DirectorySync,
}

/// Writes a new file, and renames it over `data`.
async fn save(bytes: impl AsRef<[u8]>, skip: Skip) -> io::Result<()> {
    fs::write("next", bytes).await?;
    if skip != Skip::FileSync {
        File::open("next").await?.sync_all().await?;
    }
    fs::rename("next", "data").await?;
    if skip != Skip::DirectorySync {
        File::open(".").await?.sync_all().await?;
    }
    Ok(())
}

async fn open_at(offset: u64) -> io::Result<File> {
    let mut file = File::options().write(true).open("data").await?;
    file.seek(SeekFrom::Start(offset)).await?;
    Ok(file)
}

async fn overwrite(offset: u64, bytes: impl AsRef<[u8]>) -> io::Result<File> {
    let mut file = open_at(offset).await?;
    file.write_all(bytes.as_ref()).await?;
    file.flush().await.map(|()| file)
}

/// A node whose file `data` durably holds `bytes`.
async fn holding(trial: &Trial, bytes: impl AsRef<[u8]> + 'static) -> Result<Node> {
    let node = trial.node("store").await?;
    trial.sim.run_on(node, save(bytes, Skip::Nothing)).await??;
    Ok(node)
}

/// What `data` holds once every fault has healed.
async fn data(trial: &Trial, node: Node) -> Result<Vec<u8>> {
    trial.sim.heal_all().await;
    Ok(trial.sim.run_on(node, fs::read("data")).await??)
}

/// The twin makes both syncs.
async fn a_saved_file_survives(trial: Trial, skip: Skip) -> Result {
    let node = holding(&trial, OLD).await?;
    trial
        .sim
        .run_on(
            node,
            save(NEW, if trial.careful { Skip::Nothing } else { skip }),
        )
        .await??;
    trial.strike(Fault::power_loss(node)).await?;
    promise(data(&trial, node).await? == NEW, "the saved file is gone")
}

/// The twin replaces the file, and does not write over it.
async fn a_file_is_old_or_new(trial: Trial, fault: fn(Node) -> Fault) -> Result {
    let (node, careful) = (holding(&trial, OLD).await?, trial.careful);
    trial.strike(fault(node)).await?;
    let update = async move {
        if careful {
            save(NEW, Skip::Nothing).await
        } else {
            overwrite(0, NEW).await.map(drop)
        }
    };
    let _may_fail = trial.sim.run_on(node, update).await;
    let found = data(&trial, node).await?;
    promise(
        found == OLD || found == NEW,
        "the file is part old and part new",
    )
}

/// The twin flushes, since tokio's `sync_all` does not report the error of a write.
async fn an_acknowledged_write_is_there(trial: Trial) -> Result {
    let (node, careful) = (holding(&trial, OLD).await?, trial.careful);
    trial.strike(Fault::io_errors(node, 0.5)).await?;
    let write = async move {
        let mut file = open_at(0).await?;
        file.write_all(&NEW).await?;
        if careful {
            file.flush().await?;
        }
        file.sync_all().await
    };
    let acknowledged = trial.sim.run_on(node, write).await?.is_ok();
    promise(
        !acknowledged || data(&trial, node).await? == NEW,
        "an acknowledged write is missing",
    )
}

/// The twin goes on until all is written.
#[cfg(all(
    feature = "linux",
    target_os = "linux",
    target_arch = "x86_64",
    target_env = "gnu"
))]
async fn a_record_is_written_whole(trial: Trial) -> Result {
    use std::io::Write;
    let (node, careful) = (holding(&trial, OLD).await?, trial.careful);
    trial.strike(Fault::short_writes(node, 0.5)).await?;
    let write = async move {
        let mut file = std::fs::File::create("/data")?;
        if careful {
            file.write_all(&NEW)
        } else {
            file.write(&NEW).map(drop)
        }
    };
    trial.sim.run_on(node, write).await??;
    promise(data(&trial, node).await? == NEW, "the record is cut short")
}

/// The twin writes again after a failed sync, and does not just sync again.
async fn a_synced_write_survives(trial: Trial) -> Result {
    let (node, careful) = (holding(&trial, OLD).await?, trial.careful);
    trial.strike(Fault::failed_syncs(node, 0.5)).await?;
    let write = async move {
        let file = overwrite(0, NEW).await?;
        while file.sync_all().await.is_err() {
            if careful {
                overwrite(0, NEW).await?;
            }
        }
        io::Result::Ok(())
    };
    trial.sim.run_on(node, write).await??;
    trial.sim.inject(Fault::power_loss(node)).await?;
    promise(data(&trial, node).await? == NEW, "a synced write is gone")
}

/// The twin looks at its lease after the write, and not only before.
async fn a_lease_covers_the_acknowledgement(trial: Trial) -> Result {
    let (node, careful) = (holding(&trial, OLD).await?, trial.careful);
    trial.strike(Fault::slow_disk(node, 10_000)).await?;
    let expiry = trial.sim.elapsed() + SECOND;
    let write = async move {
        let lease = Instant::now() + SECOND;
        save(NEW, Skip::Nothing)
            .await
            .map(|()| !careful || Instant::now() < lease)
    };
    let acknowledged = trial.sim.run_on(node, write).await??;
    promise(
        !acknowledged || trial.sim.elapsed() < expiry,
        "it acknowledged after its lease ran out",
    )
}

/// The twin takes the majority of three copies.
async fn a_stored_value_reads_back(trial: Trial) -> Result {
    let node = holding(&trial, [42; 3]).await?;
    trial.strike(Fault::bit_rot(node)).await?;
    let copies = data(&trial, node).await?;
    let value = if trial.careful && copies[1] == copies[2] {
        copies[1]
    } else {
        copies[0]
    };
    promise(value == 42, "it read a value that was never stored")
}

/// Each page is filled with its number. The twin checks that, and reports a page that is another.
async fn a_page_is_the_one_asked_for(trial: Trial) -> Result {
    let node = holding(&trial, [[0; 512], [1; 512], [2; 512]].concat()).await?;
    trial.strike(Fault::misdirected_writes(node, 0.5)).await?;
    trial.sim.run_on(node, overwrite(512, [1; 512])).await??;
    for (number, page) in (0..).zip(data(&trial, node).await?.chunks(512)) {
        let served = Some(page).filter(|page| !trial.careful || page[0] == number);
        promise(
            served.is_none_or(|page| page == [number; 512]),
            "it served another page",
        )?;
    }
    Ok(())
}

/// The twin never takes a generation below the time.
async fn a_generation_is_never_reused(trial: Trial) -> Result {
    let node = trial.node("store").await?;
    let mut generations = Vec::new();
    for _ in 0..2 {
        let floor = if trial.careful {
            trial.sim.elapsed().as_secs()
        } else {
            0
        };
        let next = async move {
            let last = fs::read_to_string("data")
                .await
                .map_or(0, |text| text.parse().unwrap());
            let generation = floor.max(last) + 1;
            save(generation.to_string(), Skip::Nothing)
                .await
                .map(|()| generation)
        };
        generations.push(trial.sim.run_on(node, next).await??);
        trial.strike(Fault::wipe(node).lasting(SECOND)).await?;
        sleep(10 * SECOND).await;
    }
    promise(
        generations[0] < generations[1],
        "a generation was used twice",
    )
}
