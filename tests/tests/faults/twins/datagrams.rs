//! Programs that trust datagrams too far.

use std::io;

use seedbed::net::UdpSocket;
use seedbed::time::timeout;

use super::*;

twins! {
    packet_loss: a_request_is_answered(|server| Fault::packet_loss(server, 0.2)),
    isolation: a_request_is_answered(|server| Fault::isolate(server).lasting(3 * SECOND)),
    flapping: a_request_is_answered(|server| Fault::flap(server, Target::clients(), 3 * SECOND)),
    duplication: a_deposit_counts_once(|server| Fault::duplication(server, 0.5)),
    one_way_partition: a_deposit_counts_once(|server| Fault::one_way(server, Target::clients()).lasting(3 * SECOND)),
    reordering: the_last_write_wins(),
    corruption: a_value_is_one_that_was_sent(),
    latency: an_answer_belongs_to_its_question(|server| Fault::latency(server, SECOND / 2..=SECOND)),
    clog: an_answer_belongs_to_its_question(|server| Fault::clog(server).lasting(SECOND * 3 / 2)),
    slow_node: an_answer_belongs_to_its_question(|server| Fault::slow_node(server, 500)),
    bridge: news_reaches_everyone(|nodes| Fault::bridge(nodes)),
    ring: news_reaches_everyone(|nodes| Fault::ring(nodes)),
    two_way_partition: only_one_node_leads(),
}

struct Port(UdpSocket);

impl Port {
    async fn on(trial: &Trial, node: Node) -> Result<Self> {
        Ok(Self(
            trial
                .sim
                .run_on(node, UdpSocket::bind("0.0.0.0:7"))
                .await??,
        ))
    }

    async fn send(&self, to: &str, message: &[u8]) -> io::Result<()> {
        self.0.send_to(message, (to, 7)).await.map(drop)
    }

    /// The next message, unless a second passes first.
    async fn next(&self) -> Option<Vec<u8>> {
        let mut message = [0; 16];
        let len = timeout(SECOND, self.0.recv(&mut message))
            .await
            .ok()?
            .ok()?;
        Some(message[..len].to_vec())
    }

    async fn all(&self) -> Vec<Vec<u8>> {
        let mut messages = Vec::new();
        while let Some(message) = self.next().await {
            messages.push(message);
        }
        messages
    }

    /// Sends `message` to the server until something comes back.
    async fn ask(&self, message: &[u8], attempts: u32) -> Result<Option<Vec<u8>>> {
        for _ in 0..attempts {
            self.send("server", message).await?;
            if let Some(answer) = self.next().await {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    /// Echoes while `client` runs, and gives its result with every message that came.
    async fn echo_during<T>(&self, client: impl Future<Output = T>) -> (T, Vec<Vec<u8>>) {
        let mut heard = Vec::new();
        let echo = async {
            loop {
                if let Some(message) = self.next().await {
                    self.send("test", &message).await.unwrap();
                    heard.push(message);
                }
            }
        };
        let result = tokio::select! { biased; result = client => result, never = echo => never };
        (result, heard)
    }
}

/// A client's port and a server's, with `fault` on the server.
async fn pair(trial: &Trial, fault: fn(Node) -> Fault) -> Result<(Port, Port)> {
    let server = trial.node("server").await?;
    let ports = (
        Port(UdpSocket::bind("0.0.0.0:7").await?),
        Port::on(trial, server).await?,
    );
    trial.strike(fault(server)).await?;
    Ok(ports)
}

/// The twin tries again.
async fn a_request_is_answered(trial: Trial, fault: fn(Node) -> Fault) -> Result {
    let (client, server) = pair(&trial, fault).await?;
    let (answer, _) = server
        .echo_during(client.ask(b"?", if trial.careful { 50 } else { 1 }))
        .await;
    promise(answer?.is_some(), "no answer came")
}

/// The twin remembers which deposits it has seen.
async fn a_deposit_counts_once(trial: Trial, fault: fn(Node) -> Fault) -> Result {
    let (client, server) = pair(&trial, fault).await?;
    let (answer, mut deposits) = server.echo_during(client.ask(b"deposit 1", 50)).await;
    answer?;
    if trial.careful {
        deposits.dedup();
    }
    promise(deposits.len() == 1, "one deposit was counted several times")
}

/// The twin goes by the version, and not by the order of arrival.
async fn the_last_write_wins(trial: Trial) -> Result {
    let (client, server) = pair(&trial, |server| Fault::reordering(server, 0.5)).await?;
    for version in 1..=5 {
        client.send("server", &[version]).await?;
        sleep(SECOND / 100).await;
    }
    let writes = server.all().await;
    let value = if trial.careful {
        writes.iter().max()
    } else {
        writes.last()
    };
    promise(value == Some(&vec![5]), "an old write won")
}

/// The twin checks the complement that follows each value.
async fn a_value_is_one_that_was_sent(trial: Trial) -> Result {
    let (client, server) = pair(&trial, |server| Fault::corruption(server, 0.5)).await?;
    for _ in 0..5 {
        client.send("server", &[42, !42]).await?;
    }
    let mut taken = server
        .all()
        .await
        .into_iter()
        .filter(|message| !trial.careful || message[0] == !message[1]);
    promise(
        taken.all(|message| message[0] == 42),
        "a value was taken that nobody sent",
    )
}

/// The twin drops a late answer to a question that it gave up on.
async fn an_answer_belongs_to_its_question(trial: Trial, fault: fn(Node) -> Fault) -> Result {
    let (client, server) = pair(&trial, fault).await?;
    let questions = async {
        for question in [[1], [2], [3]] {
            let answer = client
                .ask(&question, 1)
                .await?
                .filter(|answer| !trial.careful || *answer == question);
            promise(
                answer.is_none_or(|answer| answer == question),
                "an answer was taken for another question's",
            )?;
        }
        Ok(())
    };
    server.echo_during(questions).await.0
}

async fn five_nodes(trial: &Trial) -> Result<(Vec<Node>, Vec<Port>)> {
    let (mut nodes, mut ports) = (Vec::new(), Vec::new());
    for name in ["a", "b", "c", "d", "e"] {
        let node = trial.node(name).await?;
        nodes.push(node);
        ports.push(Port::on(trial, node).await?);
    }
    Ok((nodes, ports))
}

async fn tell_all(port: &Port, nodes: &[Node], message: &[u8]) -> Result {
    for node in nodes {
        port.send(node.name(), message).await?;
    }
    Ok(())
}

/// The twin passes on what it hears.
async fn news_reaches_everyone(trial: Trial, fault: fn(&[Node]) -> Fault) -> Result {
    let (nodes, ports) = five_nodes(&trial).await?;
    trial.strike(fault(&nodes)).await?;
    tell_all(&ports[0], &nodes, b"news").await?;
    let hear = async |port: &Port| {
        let news = port.next().await;
        if let Some(news) = news.as_ref().filter(|_| trial.careful) {
            tell_all(port, &nodes, news).await.unwrap();
        }
        news.is_some()
    };
    let heard = futures::future::join_all(ports.iter().map(hear)).await;
    promise(!heard.contains(&false), "a node never heard")
}

/// A node leads if it hears from none before it. The twin must hear from a majority too.
async fn only_one_node_leads(trial: Trial) -> Result {
    let (nodes, ports) = five_nodes(&trial).await?;
    trial
        .strike(Fault::partition(&nodes[..2], &nodes[2..]))
        .await?;
    for (rank, port) in (0..).zip(&ports) {
        tell_all(port, &nodes, &[rank]).await?;
    }
    let mut leaders = 0;
    for (rank, port) in (0..).zip(&ports) {
        let heard = port.all().await;
        leaders += u32::from(
            heard.iter().min() == Some(&vec![rank]) && (!trial.careful || heard.len() > 2),
        );
    }
    promise(leaders == 1, "there is not exactly one leader")
}
