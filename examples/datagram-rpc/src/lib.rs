//! Requests and answers as JSON datagrams. Nothing is retried, and nothing times out.

use std::net::SocketAddr;
use std::sync::Arc;

use seedbed::Result;
use seedbed::net::UdpSocket;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Where every server listens.
pub const PORT: u16 = 7000;
const LONGEST: usize = 4096;

/// One socket, for a client or a server.
#[derive(Clone, Debug)]
pub struct Endpoint(Arc<UdpSocket>);

impl Endpoint {
    /// Listens on [`PORT`].
    pub async fn server() -> Result<Self> {
        Self::on(PORT).await
    }

    /// Has a port of its own, so that no late answer to another request reaches it.
    pub async fn client() -> Result<Self> {
        Self::on(0).await
    }

    async fn on(port: u16) -> Result<Self> {
        Ok(Self(Arc::new(UdpSocket::bind(("0.0.0.0", port)).await?)))
    }

    /// Sends `request` to the server on `node`.
    pub async fn ask(&self, node: &str, request: &impl Serialize) -> Result {
        let bytes = serde_json::to_vec(request)?;
        self.0.send_to(&bytes, (node, PORT)).await?;
        Ok(())
    }

    /// Sends `answer` to where a request came from.
    pub async fn answer(&self, client: SocketAddr, answer: &impl Serialize) -> Result {
        let bytes = serde_json::to_vec(answer)?;
        self.0.send_to(&bytes, client).await?;
        Ok(())
    }

    /// The next message, and its sender.
    pub async fn next<T: DeserializeOwned>(&self) -> Result<(T, SocketAddr)> {
        let mut bytes = vec![0; LONGEST];
        let (length, sender) = self.0.recv_from(&mut bytes).await?;
        Ok((serde_json::from_slice(&bytes[..length])?, sender))
    }
}

/// Asks the server on `node`, and waits for its answer.
pub async fn call<A: DeserializeOwned>(node: &str, request: &impl Serialize) -> Result<A> {
    let endpoint = Endpoint::client().await?;
    endpoint.ask(node, request).await?;
    Ok(endpoint.next().await?.0)
}

/// Answers one request after another, until `handle` fails.
pub async fn serve<Q: DeserializeOwned, A: Serialize>(
    mut handle: impl AsyncFnMut(Q) -> Result<A>,
) -> Result {
    let endpoint = Endpoint::server().await?;
    loop {
        let (request, client) = endpoint.next().await?;
        endpoint.answer(client, &handle(request).await?).await?;
    }
}
