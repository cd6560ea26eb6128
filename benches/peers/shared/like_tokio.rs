//! The calls whose signatures madsim changes, for those that keep tokio's.

use std::io::Result;
use std::net::SocketAddr;

use tokio::io::AsyncWriteExt;

use super::{File, UdpSocket};

pub async fn send_to(socket: &UdpSocket, bytes: &[u8], target: SocketAddr) -> Result<()> {
    socket.send_to(bytes, target).await.map(drop)
}

pub async fn append(file: &mut File, _: u64, bytes: &[u8]) -> Result<()> {
    file.write_all(bytes).await
}
