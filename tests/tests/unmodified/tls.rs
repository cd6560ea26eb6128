//! TLS with rustls, whose keys and nonces follow the seed and whose clock is the node's.

#![allow(
    deprecated,
    reason = "rustls prefers aws-lc, which takes minutes to build"
)]

use std::fs;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::*;

#[tokio::main]
async fn server() -> Result {
    let key = PrivateKeyDer::try_from(fs::read("/key")?)?;
    let config = ServerConfig::builder().with_no_client_auth();
    let config = config.with_single_cert(vec![fs::read("/certificate")?.into()], key)?;
    let (acceptor, listener) = (
        TlsAcceptor::from(Arc::new(config)),
        TcpListener::bind("0.0.0.0:443").await?,
    );
    loop {
        let handshake = acceptor.accept(listener.accept().await?.0);
        tokio::spawn(async {
            let mut stream = handshake.await?;
            stream.write_all(b"secret").await?;
            stream.shutdown().await
        });
    }
}

/// Prints what the server says, or why it could not hear it.
#[tokio::main]
async fn client() -> Result {
    let mut roots = RootCertStore::empty();
    roots.add(fs::read("/certificate")?.into())?;
    let config = ClientConfig::builder()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let (connector, mut text) = (TlsConnector::from(Arc::new(config)), String::new());
    tokio::time::sleep(SECOND).await;
    let hear = async {
        let stream = TcpStream::connect("server:443").await?;
        let mut stream = connector
            .connect("server".try_into().unwrap(), stream)
            .await?;
        stream.read_to_string(&mut text).await
    };
    match tokio::time::timeout(10 * SECOND, hear)
        .await
        .unwrap_or_else(|late| Err(late.into()))
    {
        Ok(_) => print!("{text}"),
        Err(error) => print!("refused: {error}"),
    }
    Ok(())
}

#[seedbed::claim(runs = 5)]
pub async fn a_handshake_notices_a_wrong_clock_and_a_flipped_bit(sim: Sim) -> Result {
    let (key, mut subject) = (
        rcgen::KeyPair::generate()?,
        rcgen::CertificateParams::new(["server".into()])?,
    );
    subject.not_after = rcgen::date_time_ymd(2030, 1, 2);
    let certificate = subject.self_signed(&key)?.der().to_vec();
    let builder = sim
        .node("server")
        .process(server)
        .file("/key", key.serialize_der());
    builder
        .file("/certificate", &*certificate)
        .ready_on_port(443)
        .start()
        .await?;

    for (name, fault, expected) in [
        ("sound", Fault::packet_loss("sound", 0.05), "secret"),
        (
            "ahead",
            Fault::clock_ahead("ahead", 2 * 86_400 * SECOND),
            "expired",
        ),
        ("garbled", Fault::corruption("garbled", 1.0), "refused"),
    ] {
        let builder = sim.node(name).process(client).on_exit(Policy::Allow);
        let node = builder.file("/certificate", &*certificate).start().await?;
        sim.inject(fault).await?;
        sim.stopped(node).await;
        assert!(sim.output(node).contains(expected), "{}", sim.output(node));
    }
    Ok(())
}
