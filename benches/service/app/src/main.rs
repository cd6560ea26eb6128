//! A book that guests sign with their numbers.

use std::sync::{Arc, Mutex};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, put};
use axum::{Json, Router};
use rusqlite::Connection;

type Book = Arc<Mutex<Connection>>;

async fn with_book<T: Send + 'static>(
    book: Book,
    work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
) -> Result<T, StatusCode> {
    let done = tokio::task::spawn_blocking(move || work(&book.lock().unwrap())).await;
    (done.ok().and_then(Result::ok)).ok_or(StatusCode::INTERNAL_SERVER_ERROR)
}

async fn sign(State(book): State<Book>, Path(guest): Path<i64>) -> Result<(), StatusCode> {
    const SIGN: &str = "INSERT OR IGNORE INTO guests VALUES (?1)";
    with_book(book, move |book| book.execute(SIGN, [guest]).map(drop)).await
}

async fn guests(State(book): State<Book>) -> Result<Json<Vec<i64>>, StatusCode> {
    let read = |book: &Connection| {
        let mut query = book.prepare("SELECT number FROM guests")?;
        query.query_map([], |row| row.get(0))?.collect()
    };
    with_book(book, read).await.map(Json)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let book = Connection::open("book.db")?;
    book.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = FULL;
         CREATE TABLE IF NOT EXISTS guests (number INTEGER PRIMARY KEY);",
    )?;
    let routes = Router::new()
        .route("/guests", get(guests))
        .route("/guests/{number}", put(sign))
        .with_state(Arc::new(Mutex::new(book)));
    let listener = tokio::net::TcpListener::bind("0.0.0.0:3000").await?;
    Ok(axum::serve(listener, routes).await?)
}

#[cfg(test)]
mod claims {
    use reqwest::Client;
    use seedbed::check::{NoLostAck, workload};
    use seedbed::{Faults, Outcome, Result, Sim};

    const GUESTS: &str = "http://server:3000/guests";

    async fn sign(client: &mut Client, guest: u64) -> Result<Outcome<()>> {
        let answer = client.put(format!("{GUESTS}/{guest}")).send().await?;
        answer.error_for_status()?;
        Ok(Outcome::Ok(()))
    }

    #[seedbed::test]
    async fn a_signature_is_never_lost(sim: Sim) -> Result {
        let server = sim.node("server").process(crate::main).ready_on_port(3000);
        let server = server.start().await?;
        let faults = Faults::on(server).kills().partitions().power_loss();
        let signing = sim.workload(workload::unique()).faults(faults);
        let signing = signing.clients(4, |_| Client::new());
        let history = signing.run(sign).await?;
        let guests =
            async |_| -> Result<Vec<u64>> { Ok(reqwest::get(GUESTS).await?.json().await?) };
        let settled = sim.quiesce(server, guests).await?;
        settled.check(&history, NoLostAck)
    }
}
