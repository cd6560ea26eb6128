//! PostgreSQL's serializable level, tested as in Jepsen's report "PostgreSQL 12.3" (Kingsbury, 2020).

use std::time::Duration;

use seedbed::check::op::ListStep;
use seedbed::check::workload::list_append;
use seedbed::check::{Isolation, ListAppend};
use seedbed::{Outcome, Result, Sim};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Error, IsolationLevel::Serializable};

use crate::server;

const READ: &str = "SELECT list FROM lists WHERE key = $1";
const APPEND: &str = "INSERT INTO lists VALUES ($1, ARRAY[$2::bigint])
    ON CONFLICT (key) DO UPDATE SET list = lists.list || $2::bigint";

async fn commit(client: &mut Client, steps: Vec<ListStep>) -> Result<Vec<Vec<u64>>, Error> {
    let transaction = client.build_transaction().isolation_level(Serializable);
    let (transaction, mut lists) = (transaction.start().await?, Vec::new());
    for step in steps {
        match step {
            ListStep::Read(key) => {
                let row = transaction.query_opt(READ, &[&(key as i64)]).await?;
                let list: Vec<i64> = row.map_or(Vec::new(), |row| row.get(0));
                lists.push(list.into_iter().map(|value| value as u64).collect());
            }
            ListStep::Append(key, value) => {
                transaction
                    .execute(APPEND, &[&(key as i64), &(value as i64)])
                    .await?;
            }
        }
    }
    transaction.commit().await.map(|()| lists)
}

async fn transact(
    own: &mut Option<Client>,
    steps: Vec<ListStep>,
) -> Result<Outcome<Vec<Vec<u64>>>, Error> {
    let client = match own {
        Some(client) => client,
        None => own.insert(server::connect().await?),
    };
    let aborts = [
        SqlState::T_R_SERIALIZATION_FAILURE,
        SqlState::T_R_DEADLOCK_DETECTED,
    ];
    match commit(client, steps).await {
        Err(error) if aborts.iter().any(|code| error.code() == Some(code)) => {
            Ok(Outcome::Failed(error.to_string()))
        }
        answer => answer.map(Outcome::Ok),
    }
}

async fn transactions_are_serializable(sim: Sim, initdb: &str) -> Result {
    server::start(&sim, initdb, &["--deadlock-timeout=20ms"]).await?;
    let table = "CREATE TABLE lists (key bigint PRIMARY KEY, list bigint[])";
    server::connect().await?.batch_execute(table).await?;
    let history = sim
        .workload(list_append(20))
        .clients(10, |_| None)
        .duration(Duration::from_millis(100))
        .run(transact)
        .await?;
    history.check(ListAppend::new(Isolation::Serializable))
}

#[seedbed::test(runs = 20)]
#[ignore = "needs PostgreSQL: see examples/servers.sh"]
async fn no_transactions_form_a_cycle(sim: Sim) -> Result {
    transactions_are_serializable(sim, "initdb").await
}

#[seedbed::test(expect = "G2-item")]
#[ignore = "needs PostgreSQL: see examples/servers.sh"]
async fn version_12_3_commits_a_cycle(sim: Sim) -> Result {
    transactions_are_serializable(sim, "../../target/servers/postgresql-12.3/bin/initdb").await
}
