//! Deterministic simulation testing: a whole distributed system, its network, disks and clocks, on
//! one thread inside `cargo test`. A failure replays from its seed and comes back minimized.
//!
//! ```
//! use seedbed::net::UdpSocket;
//! use seedbed::time::{Duration, timeout};
//! use seedbed::{Fault, Node, Sim};
//!
//! async fn echo(_: Node) -> seedbed::Result {
//!     let socket = UdpSocket::bind("0.0.0.0:7").await?;
//!     loop {
//!         let (_, from) = socket.recv_from(&mut [0; 16]).await?;
//!         socket.send_to(b"pong", from).await?;
//!     }
//! }
//!
//! #[seedbed::claim] // or #[seedbed::test], for `cargo test` to run it
//! async fn nothing_crosses_a_partition(sim: Sim) -> seedbed::Result {
//!     let server = sim.node("server").task(echo).start().await?;
//!     sim.inject(Fault::isolate(&server)).await?;
//!     let socket = UdpSocket::bind("0.0.0.0:0").await?;
//!     socket.send_to(b"ping", "server:7").await?;
//!     assert!(timeout(Duration::from_secs(5), socket.recv(&mut [0; 16])).await.is_err());
//!     Ok(())
//! }
//!
//! fn main() -> seedbed::Verdict {
//!     nothing_crosses_a_partition().run()
//! }
//! ```
//!
//! Start from [`Sim`]. [`Claim`] has the options of a test, and [`Fault`] what can go wrong.

mod claim;
mod dice;
mod error;
mod fault;
mod node;
mod phase;
mod plan;
mod platform;
mod probe;
mod quiesce;
mod real_tokio;
mod run;
mod sim;
mod workload;

pub use claim::Claim;
pub use claim::exhaustive::Exhaustive;
pub use claim::search::Search;
pub use claim::verdict::{Status, Verdict};
pub use error::{Ending, Error, Result};
pub use fault::generate::Faults;
pub use fault::inject::ActiveFault;
pub use fault::target::Target;
pub use fault::{Fault, Moment};
pub use node::Node;
pub use node::builder::{Builder, Policy};
pub use node::cluster::Cluster;
pub use quiesce::{Quiesce, Settled};
pub use run::blame::Blame;
pub use run::doubt::Doubt;
pub use sim::Sim;
pub use workload::history::History;
pub use workload::load::Load;
pub use workload::{IntoOutcome, Workload};

pub use proptest;
pub use seedbed_check as check;
pub use seedbed_check::Outcome;
pub use seedbed_macros::{claim, test};
pub use seedbed_runtime::{fs, net, signal, task, time};

/// For `cargo seedbed` alone.
#[doc(hidden)]
pub use claim::sweep as __sweep;

/// For the macros alone.
#[doc(hidden)]
pub mod __private {
    pub use crate::claim::declared::{CLAIMS, Declared, erase};
    pub use linkme;
}
