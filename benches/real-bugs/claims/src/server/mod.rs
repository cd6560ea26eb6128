//! The claim for a database server, run as a program: its transactions are serializable, and it
//! keeps those that it acknowledged.

mod etcd;
mod postgres;
mod redis;

use std::path::Path;
use std::time::Duration;

use seedbed::check::op::ListStep;
use seedbed::check::workload::list_append;
use seedbed::check::{Isolation, ListAppend, NoLostAck};
use seedbed::{Fault, Faults, Node, Outcome, Result, Sim};
use tokio::io::BufReader;
use tokio::net::TcpStream;

const KEYS: u64 = 20;
const NODE: &str = "db";

type Connection = BufReader<TcpStream>;
/// The list that each read of a transaction saw.
type Lists = Vec<Vec<u64>>;

#[derive(Default)]
struct Client {
    idle: Option<Connection>,
    /// Between the steps of a transaction, where the server takes them one at a time.
    pause: Duration,
}

impl Client {
    /// Some are slow, so that whole transactions begin and end within one of theirs.
    fn numbered(number: u64) -> Self {
        let pause = Duration::from_millis(number % 2 * 20);
        Self { idle: None, pause }
    }
}

#[derive(Clone, Copy)]
pub enum Server {
    Etcd,
    Postgres,
    Redis,
}

impl Server {
    async fn start(self, sim: &Sim, programs: &Path) -> Result<Node> {
        match self {
            Self::Etcd => etcd::start(sim, programs).await,
            Self::Postgres => postgres::start(sim, programs).await,
            Self::Redis => redis::start(sim, programs).await,
        }
    }

    /// A call that fails or is dropped takes its connection with it, so no late answer is misread.
    async fn transact(
        self,
        Client { idle, pause }: &mut Client,
        steps: Vec<ListStep>,
    ) -> Result<Outcome<Lists>> {
        let mut connection = match (idle.take(), self) {
            (Some(connection), _) => connection,
            (None, Self::Etcd) => connect(etcd::PORT).await?,
            (None, Self::Postgres) => postgres::log_in().await?,
            (None, Self::Redis) => connect(redis::PORT).await?,
        };
        let outcome = match self {
            Self::Etcd => Outcome::Ok(etcd::transact(&mut connection, &steps).await?),
            Self::Postgres => postgres::transact(&mut connection, &steps, *pause).await?,
            Self::Redis => Outcome::Ok(redis::transact(&mut connection, &steps).await?),
        };
        *idle = Some(connection);
        Ok(outcome)
    }

    async fn read_all(self) -> Result<Lists> {
        let steps = (0..KEYS).map(ListStep::Read).collect();
        match self.transact(&mut Client::default(), steps).await? {
            Outcome::Ok(lists) => Ok(lists),
            other => Err(std::io::Error::other(format!("{other:?}")).into()),
        }
    }
}

async fn connect(port: u16) -> std::io::Result<Connection> {
    Ok(BufReader::new(TcpStream::connect((NODE, port)).await?))
}

/// `folder` is where `benches/real-bugs/servers.sh` has put the server, under `target/servers`.
pub async fn claim(sim: Sim, server: Server, folder: &str) -> Result {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(3);
    let servers = project
        .expect("this package is in it")
        .join("target/servers");
    let programs = servers.join(folder).join("bin");
    let node = server.start(&sim, &programs).await?;
    // Under faults few transactions commit, and hardly any of them overlap.
    let has_faults = sim.setting("faults during the work", [false, true]);
    // A burst makes transactions overlap. A longer time lets the server come back between faults.
    let busy = match has_faults {
        true => sim.setting("milliseconds of work", [100, 5_000]),
        false => 100,
    };
    let mut workload = sim
        .workload(list_append(KEYS))
        .clients(10, Client::numbered)
        .duration(Duration::from_millis(busy));
    if has_faults {
        workload = workload.faults(Faults::on(node).kills().power_loss().partitions());
    }
    let history = workload
        .run(async move |client, steps| server.transact(client, steps).await)
        .await?;
    // What is only in memory does not count as kept.
    sim.inject(Fault::power_loss(node)).await?.heal().await;
    let settled = sim.quiesce(node, async |_| server.read_all().await).await?;
    // A transaction's last append stands for it, as a checker of acknowledgements takes one key.
    let last_append = |steps: &Vec<ListStep>| {
        steps.iter().rev().find_map(|step| match step {
            ListStep::Append(_, value) => Some(*value),
            ListStep::Read(_) => None,
        })
    };
    let values = |lists: &Lists| lists.concat();
    settled.check(&history, NoLostAck::by(last_append, values))?;
    history.check(ListAppend::new(Isolation::Serializable))
}
