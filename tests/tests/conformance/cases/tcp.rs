//! TCP.

use std::io::IoSlice;
use std::net::{Ipv4Addr, SocketAddr};

use super::net::{TcpListener, TcpSocket, TcpStream};
use super::*;

async fn connect_to(listener: &TcpListener) -> (TcpStream, TcpStream) {
    let client = TcpStream::connect(listener.local_addr().unwrap())
        .await
        .unwrap();
    let (server, peer) = listener.accept().await.unwrap();
    assert_eq!(peer, client.local_addr().unwrap());
    (client, server)
}

async fn connection() -> (TcpStream, TcpStream) {
    let (client, server) = connect_to(&TcpListener::bind(ANY_PORT).await.unwrap()).await;
    client.set_nodelay(true).unwrap();
    server.set_nodelay(true).unwrap();
    (client, server)
}

fn bound(address: SocketAddr, reuse_address: bool, reuse_port: bool) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(reuse_address)?;
    socket.set_reuseport(reuse_port)?;
    socket.bind(address).map(|()| socket)
}

fn unused_socket() -> TcpSocket {
    bound(ANY_PORT.parse().unwrap(), false, false).unwrap()
}

async fn rest_of(stream: &mut (impl AsyncReadExt + Unpin)) -> io::Result<String> {
    let mut text = String::new();
    stream.read_to_string(&mut text).await.map(|_| text)
}

pub async fn a_write_is_sent_without_a_flush(_: PathBuf) -> Transcript {
    let (mut seen, (mut client, mut server)) = (Transcript::default(), connection().await);
    seen.result(
        "write",
        client
            .write_vectored(&[IoSlice::new(b"ab"), IoSlice::new(b"cd")])
            .await,
    );
    seen.result("peek", server.peek(&mut [0; 9]).await);
    seen.result("read", server.read_u32().await);
    seen.result("read again", server.try_read(&mut [0; 9]));
    seen
}

pub async fn a_small_buffer_reads_a_stream_in_pieces(_: PathBuf) -> Transcript {
    let (mut seen, (mut client, mut server)) = (Transcript::default(), connection().await);
    client.write_all(b"four").await.unwrap();
    client.write_all(b"five!").await.unwrap();
    for _ in 0..4 {
        let mut piece = [0; 3];
        let read = at_once(server.read(&mut piece)).await;
        seen.result("read", read.map(|len| &piece[..len]));
    }
    seen
}

pub async fn a_peer_that_does_not_read_causes_short_writes_and_then_back_pressure(
    _: PathBuf,
) -> Transcript {
    let (mut seen, (mut client, mut server)) = (Transcript::default(), connection().await);
    let bytes: Vec<u8> = (0..=250).collect::<Vec<_>>().repeat(64 << 10);
    let mut sent = client.write(&bytes).await.unwrap();
    seen.note("the first write is short", sent < bytes.len());
    let refusal = loop {
        match at_once(client.write(&bytes[sent..])).await {
            Ok(len @ 1..) => sent += len,
            other => break other,
        }
    };
    seen.result("the last write", refusal);
    let mut received = vec![0; bytes.len()];
    let (written, read) = futures::join!(
        client.write_all(&bytes[sent..]),
        server.read_exact(&mut received)
    );
    seen.result("the rest, once the peer reads", written.and(read));
    seen.note("it is all intact", received == bytes);
    seen
}

pub async fn closing_with_unread_data_resets_the_peer(_: PathBuf) -> Transcript {
    let (mut seen, (mut client, mut server)) = (Transcript::default(), connection().await);
    client.write_all(b"unread").await.unwrap();
    server.write_all(b"!").await.unwrap();
    server.peek(&mut [0]).await.unwrap();
    drop(server);
    for _ in 0..3 {
        seen.result("read", at_once(client.read(&mut [0; 9])).await);
    }
    seen.result("write", client.write(b"x").await);
    seen
}

pub async fn a_half_closed_connection_still_carries_the_answer(_: PathBuf) -> Transcript {
    let (mut seen, (mut client, mut server)) = (Transcript::default(), connection().await);
    client.write_all(b"question").await.unwrap();
    seen.result("shut down", client.shutdown().await);
    seen.result("write after that", client.write(b"x").await);
    seen.result("the server reads", rest_of(&mut server).await);
    server.write_all(b"answer").await.unwrap();
    drop(server);
    seen.result("the client reads", rest_of(&mut client).await);
    seen
}

pub async fn dropping_a_write_half_ends_its_direction(_: PathBuf) -> Transcript {
    let (mut seen, (client, mut server)) = (Transcript::default(), connection().await);
    let (reader, writer) = client.into_split();
    let (mut reader, writer) = reader.reunite(writer).unwrap().into_split();
    seen.result("after reuniting", at_once(server.read(&mut [0])).await);
    drop(writer);
    seen.result("after dropping", server.read(&mut [0]).await);
    server.split().1.write_all(b"x").await.unwrap();
    seen.result("the other direction", reader.read_u8().await);
    seen
}

pub async fn a_port_that_nobody_listens_on_refuses(_: PathBuf) -> Transcript {
    let (mut seen, holder) = (Transcript::default(), unused_socket());
    seen.outcome(
        "connect",
        TcpStream::connect(holder.local_addr().unwrap()).await,
    );
    seen
}

pub async fn closing_a_listener_resets_its_queue(_: PathBuf) -> Transcript {
    let (mut seen, listener) = (
        Transcript::default(),
        TcpListener::bind(ANY_PORT).await.unwrap(),
    );
    let mut client = TcpStream::connect(listener.local_addr().unwrap())
        .await
        .unwrap();
    settle().await;
    drop(listener);
    seen.result("read", client.read(&mut [0]).await);
    seen
}

pub async fn a_full_backlog_keeps_a_connection_waiting(_: PathBuf) -> Transcript {
    let (mut seen, listener) = (Transcript::default(), unused_socket().listen(1).unwrap());
    let address = listener.local_addr().unwrap();
    let queued = [
        TcpStream::connect(address).await,
        TcpStream::connect(address).await,
    ];
    seen.note("two are queued", queued.iter().all(Result::is_ok));
    settle().await;
    let third = time::timeout(Duration::from_millis(50), TcpStream::connect(address)).await;
    seen.note("the third waits", third.is_err());
    seen
}

pub async fn a_port_is_shared_only_as_the_reuse_options_allow(_: PathBuf) -> Transcript {
    let mut seen = Transcript::default();
    let options = [(false, false), (true, false), (false, true)];
    for (first, second) in options
        .into_iter()
        .flat_map(|first| options.map(|second| (first, second)))
    {
        let holder = bound(ANY_PORT.parse().unwrap(), first.0, first.1).unwrap();
        let address = holder.local_addr().unwrap();
        let mut try_beside = |what| {
            seen.outcome(
                format!("{second:?} beside {what} with {first:?}"),
                bound(address, second.0, second.1),
            )
        };
        try_beside("a socket");
        let listener = holder.listen(8).unwrap();
        try_beside("a listener");
        let (mut client, server) = connect_to(&listener).await;
        drop(listener);
        try_beside("a connection");
        drop(server);
        rest_of(&mut client).await.unwrap();
        drop(client);
        settle().await;
        try_beside("a closed connection");
    }
    seen
}

pub async fn an_ipv6_socket_speaks_ipv4_through_mapped_addresses(_: PathBuf) -> Transcript {
    let mut seen = Transcript::default();
    let listener = TcpListener::bind("[::ffff:127.0.0.1]:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    seen.outcome(
        "an IPv4 listener beside it",
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await,
    );
    let client = TcpStream::connect((Ipv4Addr::LOCALHOST, port))
        .await
        .unwrap();
    let (server, peer) = listener.accept().await.unwrap();
    seen.note(
        "addresses",
        [
            client.peer_addr().unwrap(),
            server.local_addr().unwrap(),
            peer,
        ]
        .map(|address| address.ip()),
    );
    seen
}

pub async fn options_read_back_and_are_inherited(_: PathBuf) -> Transcript {
    let (mut seen, socket) = (Transcript::default(), unused_socket());
    seen.note(
        "defaults",
        (
            socket.nodelay().ok(),
            socket.keepalive().ok(),
            socket.linger().ok(),
        ),
    );
    for size in [1, 10_000] {
        socket.set_send_buffer_size(size).unwrap();
        socket.set_recv_buffer_size(size).unwrap();
        seen.note(
            "buffers",
            (
                socket.send_buffer_size().ok(),
                socket.recv_buffer_size().ok(),
            ),
        );
    }
    socket.set_nodelay(true).unwrap();
    let (client, server) = connect_to(&socket.listen(8).unwrap()).await;
    seen.note("nodelay", (client.nodelay().ok(), server.nodelay().ok()));
    seen
}

pub async fn bad_addresses_are_refused(_: PathBuf) -> Transcript {
    let mut seen = Transcript::default();
    for address in ["", "127.0.0.1", "127.0.0.1:65536", "127.0.0.1:http"] {
        seen.outcome(address, TcpListener::bind(address).await);
    }
    seen.outcome("no address", TcpStream::connect(&[] as &[SocketAddr]).await);
    seen.outcome(
        "bound twice",
        unused_socket().bind(ANY_PORT.parse().unwrap()),
    );
    seen.outcome(
        "the wrong family",
        TcpSocket::new_v4()
            .unwrap()
            .bind("[::1]:0".parse().unwrap()),
    );
    seen
}

pub async fn random_operations_on_a_connection_agree(_: PathBuf) -> Transcript {
    let mut seen = Transcript::default();
    for seed in 0..120 {
        let ends: [TcpStream; 2] = connection().await.into();
        random_stream_operations!(seen, seed, ends, |end: &TcpStream| end
            .set_zero_linger()
            .unwrap());
    }
    seen
}
