//! The manual, so that its Rust samples run as doctests. Those marked `no_run` fail on purpose or
//! need a server, and the scripts beside this folder run them.

#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    checkers: "docs/checkers.md",
    faults: "docs/faults.md",
    history_files: "docs/history-files.md",
    migrating: "docs/migrating.md",
    programs: "docs/programs.md",
    races: "docs/races.md",
    search: "docs/search.md",
    tokio_drop_in: "docs/tokio-drop-in.md",
    tutorial: "docs/tutorial.md",
    unmodified_code: "docs/unmodified-code.md",
    verdicts: "docs/verdicts.md",
}
