//! The packages that a run spends its time in. `benches/peers` measures what optimizing them gains.

pub const HOT: [&str; 6] = [
    "seedbed-inprocess",
    "seedbed-kernel",
    "seedbed-linux",
    "seedbed-program",
    "seedbed-runtime",
    "xxhash-rust",
];
