//! What a node's options change about the disk that a power loss leaves.

use seedbed::Builder;
use seedbed::fs::{self, File};
use tokio::io::AsyncWriteExt;

use super::*;

const TRIES: usize = 40;

/// What `path` holds after `program` and a power loss, on each of many nodes.
async fn survivors(
    sim: &Sim,
    nodes: Builder<Cluster>,
    path: &str,
    program: impl AsyncFn() -> std::io::Result<()> + Copy + 'static,
) -> Result<Vec<Option<Vec<u8>>>> {
    let nodes = nodes.file("/old", [1; 512]).task(idle).start().await?;
    let mut found = Vec::new();
    for node in nodes.nodes() {
        sim.run_on(node, async move { program().await }).await??;
        sim.inject(Fault::power_loss(node)).await?;
        found.push(sim.read_file(node, path).ok());
    }
    Ok(found)
}

#[seedbed::test(runs = 2)]
async fn a_sector_is_torn_only_with_torn_bytes(sim: Sim) -> Result {
    let overwrite = async || {
        let mut file = File::options().write(true).open("/old").await?;
        file.write_all(&[2; 512]).await?;
        file.flush().await
    };
    let tearing = sim.cluster("tearing", TRIES).torn_bytes();
    for (nodes, tears) in [(sim.cluster("whole", TRIES), false), (tearing, true)] {
        let found = survivors(&sim, nodes, "/old", overwrite).await?;
        let is_torn = |bytes: &Vec<u8>| bytes.contains(&1) && bytes.contains(&2);
        assert_eq!(found.iter().flatten().any(is_torn), tears);
    }
    Ok(())
}

#[seedbed::test(runs = 2)]
async fn a_synced_file_is_sure_of_its_name_only_with_sync_keeps_name(sim: Sim) -> Result {
    let create = async || {
        fs::write("/new", "kept").await?;
        File::open("/new").await?.sync_all().await
    };
    let ext4 = sim.cluster("ext4", TRIES).sync_keeps_name();
    for (nodes, keeps) in [(sim.cluster("posix", TRIES), false), (ext4, true)] {
        let found = survivors(&sim, nodes, "/new", create).await?;
        assert_eq!(found.iter().all(Option::is_some), keeps);
    }
    Ok(())
}
