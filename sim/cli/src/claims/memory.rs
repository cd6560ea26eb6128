//! How much memory a worker's processes hold.

/// The resident bytes of the largest among a process and its descendants. Each run is one process.
#[cfg(target_os = "linux")]
pub fn largest_under(process: u32) -> u64 {
    let Ok(process) = procfs::process::Process::new(process.cast_signed()) else {
        return 0;
    };
    let own = process.statm().map_or(0, |pages| pages.resident) * procfs::page_size();
    let threads = process.tasks().into_iter().flatten().flatten();
    let children = threads.flat_map(|thread| thread.children()).flatten();
    children.map(largest_under).fold(own, u64::max)
}

/// Only Linux tells.
#[cfg(not(target_os = "linux"))]
pub fn largest_under(_: u32) -> u64 {
    0
}
