//! Which build this is.

use std::sync::LazyLock;

/// The hash of this executable.
pub(super) static BUILD: LazyLock<Option<String>> = LazyLock::new(|| {
    let hash = seedbed_engine::hash_file(&std::env::current_exe().ok()?).ok()?;
    Some(format!("{hash:016x}"))
});
