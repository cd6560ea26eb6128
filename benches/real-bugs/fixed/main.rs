//! The releases that fix the bugs.

#[path = "../adapters/paired.rs"]
mod paired;

use paired::*;
use real_bugs_claims::server::{self, Server};
use real_bugs_claims::{replicated, store};

real_bugs_claims::releases! {
    canopydb_0_2_3 => store::claim::<canopydb::Store> [],
    etcd_3_4_23 => server::claim [Server::Etcd, "etcd-3.4.23"],
    fjall_3_1_7 => store::claim::<fjall::Store> [],
    openraft => openraft::quorum::claim [],
    openraft_0_9_25 => replicated::claim [openraft::server::main],
    redb_1_0_5 => store::claim::<redb_1::redb::Store> [],
    redb_2_1_3 => store::claim::<redb_2::redb::Store> [],
    redb_4_2_0 => store::claim::<redb_4::redb::Store> [],
    redis_server_7_0_4 => server::claim [Server::Redis, "redis-server-7.0.4"],
    surrealkv_0_4_0 => store::claim::<surrealkv_early::surrealkv_log::Store> [],
    surrealkv_0_21_3 => store::claim::<surrealkv_0_21::surrealkv::Store> [],
}
