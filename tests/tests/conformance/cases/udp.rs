//! UDP.

use super::net::UdpSocket;
use super::*;

async fn socket() -> UdpSocket {
    UdpSocket::bind(ANY_PORT).await.unwrap()
}

/// A sender, and the socket that it is connected to.
async fn pair() -> (UdpSocket, UdpSocket) {
    let (sender, receiver) = (socket().await, socket().await);
    sender
        .connect(receiver.local_addr().unwrap())
        .await
        .unwrap();
    (sender, receiver)
}

pub async fn a_datagram_keeps_its_bounds_and_is_truncated_to_fit(_: PathBuf) -> Transcript {
    let (mut seen, (sender, receiver)) = (Transcript::default(), pair().await);
    for message in ["too long", "", "ok"] {
        seen.result("send", sender.send(message.as_bytes()).await);
    }
    for _ in 0..3 {
        let mut buffer = [0; 4];
        seen.result(
            "peek",
            receiver.peek_from(&mut [0]).await.map(|(len, _)| len),
        );
        let (len, from) = receiver.recv_from(&mut buffer).await.unwrap();
        seen.note(
            "receive",
            (&buffer[..len], from == sender.local_addr().unwrap()),
        );
    }
    seen.result("receive more", at_once(receiver.recv(&mut [0])).await);
    seen
}

pub async fn a_full_buffer_drops_the_newest_datagrams(_: PathBuf) -> Transcript {
    let (mut seen, (sender, receiver)) = (Transcript::default(), pair().await);
    for number in 0..=u8::MAX {
        sender.send(&[number; 60_000]).await.unwrap();
    }
    let (mut arrived, mut number) = (Vec::new(), [0]);
    while at_once(receiver.recv(&mut number)).await.is_ok() {
        arrived.push(number[0]);
    }
    seen.note("some are dropped", (1..256).contains(&arrived.len()));
    seen.note(
        "the oldest are kept",
        arrived.iter().zip(0..).all(|(got, sent)| *got == sent),
    );
    seen
}

pub async fn only_a_connected_socket_hears_a_refusal(_: PathBuf) -> Transcript {
    // A socket that is connected elsewhere holds the port, and takes nothing from others.
    let (mut seen, (holder, _elsewhere)) = (Transcript::default(), pair().await);
    let (sender, closed) = (socket().await, holder.local_addr().unwrap());
    for _ in 0..3 {
        seen.result(
            "send unconnected",
            at_once(sender.send_to(b"x", closed)).await,
        );
    }
    settle().await;
    sender.connect(closed).await.unwrap();
    for _ in 0..3 {
        seen.result("send connected", at_once(sender.send(b"x")).await);
    }
    seen.result("receive", sender.recv(&mut [0]).await);
    seen
}

pub async fn a_connected_socket_hears_only_its_peer(_: PathBuf) -> Transcript {
    let (mut seen, (listener, peer)) = (Transcript::default(), pair().await);
    let address = listener.local_addr().unwrap();
    socket().await.send_to(b"stranger", address).await.unwrap();
    peer.send_to(b"peer", address).await.unwrap();
    for _ in 0..2 {
        seen.result("receive", at_once(listener.recv(&mut [0; 16])).await);
    }
    seen
}

pub async fn impossible_sends_are_refused(_: PathBuf) -> Transcript {
    let (mut seen, (sender, receiver)) = (Transcript::default(), pair().await);
    seen.result("the largest", sender.send(&[0; 65_507]).await);
    seen.result("too large", sender.send(&[0; 65_508]).await);
    seen.result("to nobody", receiver.send(b"x").await);
    seen.result("to port 0", receiver.send_to(b"x", ANY_PORT).await);
    seen.outcome("no peer", receiver.peer_addr());
    seen.outcome(
        "a port in use",
        UdpSocket::bind(receiver.local_addr().unwrap()).await,
    );
    seen
}
