//! The adapters of the crates that both `buggy` and `fixed` have a release of.

// One adapter is compiled for each release of its crate.
#![allow(clippy::duplicate_mod)]

pub mod canopydb;
pub mod fjall;
pub mod openraft;

#[path = "."]
pub mod redb_1 {
    use ::redb_1 as library;
    pub mod redb;
}

#[path = "."]
pub mod redb_2 {
    use ::redb_2 as library;
    pub mod redb;
}

#[path = "."]
pub mod redb_4 {
    use ::redb_4 as library;
    pub mod redb;
}

#[path = "."]
pub mod surrealkv_early {
    use ::surrealkv_early as library;
    pub mod surrealkv_log;
}

#[path = "."]
pub mod surrealkv_0_21 {
    use ::surrealkv_0_21 as library;
    pub mod surrealkv;
}
