//! Connections. Each has a task of its own, so a slow client holds up nobody else.

use std::io;
use std::path::Path;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::room::{Room, is_whole};

const LONGEST_LINE: u64 = 4096;
/// How long a client may take no bytes before it is dropped.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Serves until Ctrl-C, or until the history cannot be written.
pub async fn serve(address: &str, history: &Path) -> io::Result<()> {
    let interrupted = tokio::signal::ctrl_c();
    tokio::pin!(interrupted);
    let mut room = Room::open(history).await?;
    let listener = TcpListener::bind(address).await?;
    println!("listening on {}", listener.local_addr()?);
    let (say, mut said) = mpsc::channel::<Vec<u8>>(64);
    let mut clients = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                clients.spawn(attend(accepted?.0, say.clone(), room.listen()));
            }
            Some(line) = said.recv() => room.say(&line).await?,
            Some(_left) = clients.join_next() => {}
            result = &mut interrupted => return result,
        }
    }
}

async fn attend(
    mut client: TcpStream,
    say: mpsc::Sender<Vec<u8>>,
    history: watch::Receiver<Vec<u8>>,
) -> io::Result<()> {
    let (reader, writer) = client.split();
    tokio::select! {
        result = hear(reader, say) => result,
        result = tell(writer, history) => result,
    }
}

/// Passes lines on until the client leaves, or sends one that is too long or not text.
async fn hear(client: impl AsyncRead + Unpin, say: mpsc::Sender<Vec<u8>>) -> io::Result<()> {
    let mut client = BufReader::new(client);
    loop {
        let mut line = Vec::new();
        (&mut client)
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut line)
            .await?;
        if !is_whole(&line) || say.send(line).await.is_err() {
            return Ok(());
        }
    }
}

async fn tell(
    mut client: impl AsyncWrite + Unpin,
    mut history: watch::Receiver<Vec<u8>>,
) -> io::Result<()> {
    let mut told = 0;
    while let Ok(news) = history
        .wait_for(|all| all.len() > told)
        .await
        .map(|all| all[told..].to_vec())
    {
        for piece in news.chunks(LONGEST_LINE as usize) {
            timeout(PATIENCE, client.write_all(piece)).await??;
        }
        told += news.len();
    }
    Ok(())
}
