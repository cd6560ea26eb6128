//! Unix sockets.

use super::net::{UnixDatagram, UnixListener, UnixStream};
use super::*;

pub async fn a_socket_file_outlasts_its_listener(folder: PathBuf) -> Transcript {
    let (mut seen, path, moved) = (
        Transcript::default(),
        folder.join("socket"),
        folder.join("moved"),
    );
    seen.outcome("connect before", UnixStream::connect(&path).await);
    let listener = UnixListener::bind(&path).unwrap();
    fs::rename(&path, &moved).await.unwrap();
    let client = UnixStream::connect(&moved).await.unwrap();
    seen.note(
        "the client has no name",
        listener.accept().await.unwrap().1.is_unnamed(),
    );
    seen.note(
        "the server has its old one",
        client.peer_addr().unwrap().as_pathname() == Some(&path),
    );
    seen.outcome(
        "connect a datagram socket",
        UnixDatagram::unbound().unwrap().connect(&moved),
    );
    drop(listener);
    seen.outcome("connect after", UnixStream::connect(&moved).await);
    seen.outcome("bind again", UnixListener::bind(&moved));
    seen.outcome("open it", fs::File::open(&moved).await);
    fs::remove_file(&moved).await.unwrap();
    seen.outcome("bind after removing it", UnixListener::bind(&moved));
    seen.outcome(
        "bind in no directory",
        UnixListener::bind(path.join("inside")),
    );
    seen.outcome(
        "bind a long path",
        UnixListener::bind(folder.join("x".repeat(108))),
    );
    seen
}

pub async fn a_full_datagram_socket_holds_its_sender_back(_: PathBuf) -> Transcript {
    let (mut seen, (sender, receiver)) = (Transcript::default(), UnixDatagram::pair().unwrap());
    let mut sent = 0;
    while at_once(sender.send(&[0; 50_000])).await.is_ok() {
        sent += 1;
    }
    let drain = async {
        for _ in 0..=sent {
            receiver.recv(&mut [0]).await.unwrap();
        }
    };
    seen.result(
        "one more, while the peer reads",
        futures::join!(sender.send(b"x"), drain).0,
    );
    drop(receiver);
    for _ in 0..2 {
        seen.result("send to a closed peer", at_once(sender.send(b"x")).await);
    }
    seen
}

pub async fn datagrams_name_their_sender(folder: PathBuf) -> Transcript {
    let (mut seen, target) = (Transcript::default(), folder.join("receiver"));
    let receiver = UnixDatagram::bind(&target).unwrap();
    for sender in [
        UnixDatagram::bind(folder.join("sender")),
        UnixDatagram::unbound(),
    ] {
        seen.result("send", sender.unwrap().send_to(b"too long", &target).await);
        let (len, from) = receiver.recv_from(&mut [0; 3]).await.unwrap();
        seen.note(
            "receive",
            (len, from.as_pathname().and_then(|path| path.file_name())),
        );
    }
    seen.result("send to nobody", receiver.send(b"x").await);
    seen
}

pub async fn random_operations_on_a_pair_agree(_: PathBuf) -> Transcript {
    let mut seen = Transcript::default();
    for seed in 0..80 {
        let ends: [UnixStream; 2] = UnixStream::pair().unwrap().into();
        random_stream_operations!(seen, seed, ends, |_| ());
    }
    seen
}
