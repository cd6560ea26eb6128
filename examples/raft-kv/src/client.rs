//! A client that finds the leader and remembers it.

use seedbed::net::UdpSocket;
use seedbed::time::{Duration, sleep, timeout};
use seedbed::{Node, Outcome, Result};

use crate::wire::{Answer, LARGEST_DATAGRAM, Message, Op, PORT};

const PATIENCE: Duration = Duration::from_millis(300);
const TRIES: usize = 6;

pub struct Client {
    nodes: Vec<Node>,
    /// Where the leader was last found.
    guess: usize,
    last_id: u64,
}

/// `None` if no answer comes in time.
async fn ask(node: Node, id: u64, request: Message) -> Result<Option<Answer>> {
    let (socket, mut buffer) = (
        UdpSocket::bind("0.0.0.0:0").await?,
        vec![0; LARGEST_DATAGRAM],
    );
    request.send(&socket, (node.ip(), PORT).into()).await?;
    while let Ok(received) = timeout(PATIENCE, Message::receive(&socket, &mut buffer)).await {
        if let (
            Message::Reply {
                id: answered,
                answer,
            },
            _,
        ) = received?
            && answered == id
        {
            return Ok(Some(answer));
        }
    }
    Ok(None)
}

/// The value of every put that `node` has applied.
pub async fn applied(node: Node) -> Result<Vec<u64>> {
    match ask(node, 0, Message::Inspect { id: 0 }).await? {
        Some(Answer::Applied(values)) => Ok(values),
        _ => Err("no answer".into()),
    }
}

impl Client {
    pub fn new(process: u64, nodes: Vec<Node>) -> Self {
        Self {
            guess: process as usize % nodes.len(),
            nodes,
            last_id: process << 32,
        }
    }

    pub async fn call(&mut self, op: Op) -> Result<Outcome<Option<u64>>> {
        for _ in 0..TRIES {
            self.last_id += 1;
            let (node, id) = (self.nodes[self.guess], self.last_id);
            let answer = ask(node, id, Message::Request { id, op }).await?;
            if let Some(Answer::Value(value)) = answer {
                return Ok(Outcome::Ok(value));
            }
            self.guess = (self.guess + 1) % self.nodes.len();
            if answer.is_none() {
                return Ok(Outcome::Unknown(format!("{node} did not answer")));
            }
            sleep(Duration::from_millis(20)).await;
        }
        Ok(Outcome::Failed("no leader".into()))
    }
}
