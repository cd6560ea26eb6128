//! A replicated set of numbers over HTTP. A number is acknowledged once a majority has stored it.
//!
//! Nothing here knows of the simulator. `claims.rs` hands this `main` to it.

mod api;
#[cfg(test)]
mod claims;
mod peers;
mod store;

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Context;
use clap::Parser;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use peers::Peers;
use store::{Store, Synchronous};

#[derive(Parser)]
#[command(about)]
struct Options {
    /// Where to serve.
    #[arg(long, default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// The other nodes, each as HOST:PORT.
    #[arg(long, value_delimiter = ',')]
    peers: Vec<String>,
    /// The SQLite database.
    #[arg(long, default_value = "numbers.db")]
    database: PathBuf,
    /// Whether a commit waits for the disk.
    #[arg(long, value_enum, default_value = "full")]
    synchronous: Synchronous,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    tracing_subscriber::fmt().init();
    let mut terminate = signal(SignalKind::terminate())?;

    let store = Store::open(&options.database, options.synchronous)
        .with_context(|| format!("cannot open {}", options.database.display()))?;
    let peers = Peers::new(options.peers)?;
    tokio::spawn(peers.clone().keep_catching_up(store.clone()));

    let listener = TcpListener::bind(options.listen).await?;
    tracing::info!("listening on {}", listener.local_addr()?);
    axum::serve(listener, api::routes(store, peers))
        .with_graceful_shutdown(async move {
            terminate.recv().await;
            tracing::info!("stopping");
        })
        .await?;
    Ok(())
}
