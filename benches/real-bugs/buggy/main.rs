//! The releases that have the bugs.

#[path = "../adapters/omnipaxos/mod.rs"]
mod omnipaxos;
#[path = "../adapters/paired.rs"]
mod paired;

use paired::*;
use real_bugs_claims::server::{self, Server};
use real_bugs_claims::{replicated, store};

real_bugs_claims::releases! {
    canopydb_0_2_2 => store::claim::<canopydb::Store> [],
    etcd_3_4_16 => server::claim [Server::Etcd, "etcd-3.4.16"],
    fjall_3_1_6 => store::claim::<fjall::Store> [],
    omnipaxos_0_2_3 => replicated::claim [omnipaxos::server::main],
    openraft => openraft::quorum::claim [],
    openraft_0_9_24 => replicated::claim [openraft::server::main],
    postgresql_12_3 => server::claim [Server::Postgres, "postgresql-12.3"],
    redb_1_0_0 => store::claim::<redb_1::redb::Store> [],
    redb_2_1_1 => store::claim::<redb_2::redb::Store> [],
    redb_4_1_0 => store::claim::<redb_4::redb::Store> [],
    redis_server_7_0_0 => server::claim [Server::Redis, "redis-server-7.0.0"],
    surrealkv_0_3_7 => store::claim::<surrealkv_early::surrealkv_log::Store> [],
    surrealkv_0_21_2 => store::claim::<surrealkv_0_21::surrealkv::Store> [],
}
