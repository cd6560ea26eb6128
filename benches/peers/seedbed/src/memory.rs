//! Work that could make memory grow with how long it goes on.

use std::hint::black_box;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use seedbed::{Fault, Policy, Result, Sim};

const HELD: usize = 10_000_000;

/// Writes one block of 4 KiB that many times, with no sync.
pub async fn overwrite(sim: Sim, times: u64) -> Result {
    let main = move || -> Result {
        let file = std::fs::File::create("/block")?;
        Ok((0..times).try_for_each(|round| file.write_all_at(&[round as u8; 4096], 0))?)
    };
    let node = sim.node("node").on_exit(Policy::Allow).process(main);
    sim.stopped(node.start().await?).await;
    Ok(())
}

/// The process holds 10 MB, half in one block and half in small ones.
pub async fn restart(sim: Sim, times: u64) -> Result {
    let main = || {
        let small = Vec::from_iter((0..HELD / 2 / 1000).map(|_| vec![1u8; 1000]));
        let _held = black_box((small, vec![1u8; HELD / 2]));
        std::thread::sleep(Duration::MAX);
    };
    let node = sim.node("node").process(main).start().await?;
    for _ in 0..times {
        seedbed::time::sleep(Duration::from_secs(1)).await;
        sim.inject(Fault::kill(node)).await?.heal().await;
    }
    Ok(())
}
