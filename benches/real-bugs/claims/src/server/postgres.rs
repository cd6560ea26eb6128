//! One PostgreSQL, through simple queries. A list is an array in a row.

use std::io;
use std::path::Path;
use std::time::Duration;

use seedbed::check::op::ListStep;
use seedbed::time::sleep;
use seedbed::{Node, Outcome, Result, Sim};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Connection, Lists, NODE, connect};

const SETTINGS: &str = "
    data_directory = '/data'
    listen_addresses = '*'
    unix_socket_directories = ''
    idle_in_transaction_session_timeout = 5s
    deadlock_timeout = 20ms
    shared_buffers = 16MB
    max_files_per_process = 64
";

/// A crash as it starts can leave its lock file empty, and PostgreSQL then waits for an operator.
const START: &str = "rm -f /data/postmaster.pid; exec postgres -D /etc/postgresql";

pub async fn start(sim: &Sim, programs: &Path) -> Result<Node> {
    let node = sim
        .node(NODE)
        .prepare(programs.join("initdb"), |_| {
            ["--no-sync", "--wal-segsize=1", "/data"]
        })
        .file("/etc/postgresql/postgresql.conf", SETTINGS)
        .file("/etc/postgresql/pg_hba.conf", "host all all all trust")
        .file("/etc/postgresql/pg_ident.conf", "")
        .program("/bin/sh")
        .args(|_| ["-c", START])
        .sync_keeps_name()
        .ready(async |_| log_in().await.map(drop))
        .start()
        .await?;
    let table = "CREATE TABLE lists (key bigint PRIMARY KEY, list bigint[])";
    query(&mut log_in().await?, table).await?;
    Ok(node)
}

pub async fn log_in() -> io::Result<Connection> {
    let mut connection = connect(5432).await?;
    let version_and_names = b"\0\x03\0\0user\0user\0database\0postgres\0\0";
    exchange(&mut connection, b"", version_and_names).await?;
    Ok(connection)
}

pub async fn transact(
    connection: &mut Connection,
    steps: &[ListStep],
    pause: Duration,
) -> Result<Outcome<Lists>> {
    match commit(connection, steps, pause).await {
        // The class of errors with which the server says that it rolled back.
        Err(error) if error.to_string().contains(" C40") => {
            query(connection, "ROLLBACK").await?;
            Ok(Outcome::Failed(error.to_string()))
        }
        lists => Ok(Outcome::Ok(lists?)),
    }
}

async fn commit(
    connection: &mut Connection,
    steps: &[ListStep],
    pause: Duration,
) -> io::Result<Lists> {
    query(connection, "BEGIN ISOLATION LEVEL SERIALIZABLE").await?;
    let mut lists = Vec::new();
    for step in steps {
        match step {
            ListStep::Read(key) => {
                let select = format!("SELECT to_json(list) FROM lists WHERE key = {key}");
                let list = query(connection, &select).await?;
                lists.push(serde_json::from_slice(list.as_deref().unwrap_or(b"[]"))?);
            }
            ListStep::Append(key, value) => {
                let upsert = format!(
                    "INSERT INTO lists VALUES ({key}, '{{{value}}}')
                    ON CONFLICT (key) DO UPDATE SET list = lists.list || excluded.list"
                );
                query(connection, &upsert).await?;
            }
        }
        sleep(pause).await;
    }
    query(connection, "COMMIT").await?;
    Ok(lists)
}

async fn query(connection: &mut Connection, text: &str) -> io::Result<Option<Vec<u8>>> {
    exchange(connection, b"Q", format!("{text}\0").as_bytes()).await
}

/// Sends a message, and reads until the server is ready again. Gives a row's only column.
async fn exchange(
    connection: &mut Connection,
    kind: &[u8],
    body: &[u8],
) -> io::Result<Option<Vec<u8>>> {
    let length = (body.len() as u32 + 4).to_be_bytes();
    connection
        .write_all(&[kind, &length, body].concat())
        .await?;
    let mut answer = Ok(None);
    loop {
        let kind = match connection.read_u8().await {
            Ok(kind) => kind,
            // The server hangs up after a fatal error, which says more.
            Err(error) => return answer.and(Err(error)),
        };
        let mut body = vec![0; connection.read_u32().await? as usize - 4];
        connection.read_exact(&mut body).await?;
        match kind {
            // After the number of columns, and the length of the first.
            b'D' => answer = Ok(Some(body.split_off(6))),
            b'E' => {
                answer = Err(io::Error::other(
                    String::from_utf8_lossy(&body).replace('\0', " "),
                ))
            }
            b'Z' => return answer,
            _ => {}
        }
    }
}
