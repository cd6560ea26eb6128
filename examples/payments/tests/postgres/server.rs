//! A real PostgreSQL as the node `db`.

use seedbed::{Node, Result, Sim};
use tokio_postgres::{Client, NoTls};

pub const URL: &str = "postgres://user@db/postgres";

const SETTINGS: &str = "
    data_directory = '/data'
    listen_addresses = '*'
    unix_socket_directories = ''
    idle_in_transaction_session_timeout = 5s
    shared_buffers = 16MB
    max_files_per_process = 64
";

/// A crash as it starts can leave its lock file empty, and PostgreSQL then waits for an operator.
const START: &str = r#"rm -f /data/postmaster.pid; exec postgres -D /etc/postgresql "$@""#;

/// It runs the `postgres` that is beside `initdb`.
pub async fn start(sim: &Sim, initdb: &str, flags: &'static [&str]) -> Result<Node> {
    sim.node("db")
        .prepare(initdb, |_| ["--no-sync", "--wal-segsize=1", "/data"])
        .file("/etc/postgresql/postgresql.conf", SETTINGS)
        .file("/etc/postgresql/pg_hba.conf", "host all all all trust")
        .file("/etc/postgresql/pg_ident.conf", "")
        .program("/bin/sh")
        .args(|_| ["-c", START, "start"])
        .args(move |_| flags)
        .ready(async |_| connect().await.map(drop))
        .start()
        .await
}

pub async fn connect() -> Result<Client, tokio_postgres::Error> {
    let (client, connection) = tokio_postgres::connect(URL, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}
