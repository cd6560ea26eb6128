//! How `init` has a package's dependencies built. `benches/service` measures what that gains.

/// Keys of `[profile.dev.package."*"]`, with their values in TOML.
pub const FOR_DEPENDENCIES: [(&str, &str); 2] =
    [("opt-level", "1"), ("debug", "\"line-tables-only\"")];
