//! How much memory a worker's processes hold. Only Linux tells, so elsewhere it is nothing.

use std::fs;

/// The resident bytes of the largest among a process and its descendants. Each run is one process.
pub fn largest_under(process: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let own = status.lines().find_map(|line| {
        let kibibytes = line.strip_prefix("VmRSS:")?.strip_suffix("kB")?;
        Some(kibibytes.trim().parse::<u64>().ok()? << 10)
    });
    let threads = fs::read_dir(format!("/proc/{process}/task"));
    let mut largest = own.unwrap_or(0);
    for thread in threads.into_iter().flatten().flatten() {
        let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        let children = children.split_whitespace().flat_map(str::parse);
        largest = children.map(largest_under).fold(largest, u64::max);
    }
    largest
}
