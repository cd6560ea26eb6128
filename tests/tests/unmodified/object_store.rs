//! A stand-in for an outside service: an object store that can answer 503, or apply a request and
//! lose the reply. Its faults are custom ones, so they are drawn, pinned and minimized like any.

use std::sync::Mutex;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::{get, put};
use axum::{Json, Router};
use reqwest::blocking::Client;
use seedbed::check::{ExactlyOnce, NoLostAck};
use seedbed::proptest::prelude::any;

use super::{Faults, Node, Outcome, Result, Sim, io};

const UNAVAILABLE: &str = "answer-503";
const FORGETFUL: &str = "lose-replies";

/// By number, from 0.
static OBJECTS: Mutex<Vec<u64>> = Mutex::new(Vec::new());
static TROUBLES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Like a PUT with `If-None-Match: *`.
async fn create(Path(number): Path<usize>, Json(contents): Json<u64>) -> StatusCode {
    let has = |trouble| TROUBLES.lock().unwrap().iter().any(|own| own == trouble);
    if has(UNAVAILABLE) {
        return StatusCode::SERVICE_UNAVAILABLE;
    }
    match OBJECTS.lock().unwrap() {
        mut objects if objects.len() == number => objects.push(contents),
        _ => return StatusCode::PRECONDITION_FAILED,
    }
    if has(FORGETFUL) {
        std::future::pending().await
    }
    StatusCode::CREATED
}

#[tokio::main]
async fn store() -> io::Result<()> {
    let begin = async |Path(trouble)| TROUBLES.lock().unwrap().push(trouble);
    let end =
        async |Path(trouble): Path<String>| TROUBLES.lock().unwrap().retain(|own| *own != trouble);
    let routes = Router::new()
        .route(
            "/objects",
            get(async || Json(OBJECTS.lock().unwrap().clone())),
        )
        .route("/objects/{number}", put(create))
        .route("/troubles/{trouble}", put(begin).delete(end));
    axum::serve(tokio::net::TcpListener::bind("0.0.0.0:80").await?, routes).await
}

/// Appends to a log of objects. A careful writer first looks for its own earlier attempt.
fn append(client: &Client, event: u64, is_careful: bool) -> reqwest::Result<Outcome<()>> {
    loop {
        let log: Vec<u64> = client.get("http://store/objects").send()?.json()?;
        if is_careful && log.contains(&event) {
            return Ok(Outcome::Ok(()));
        }
        let create = client.put(format!("http://store/objects/{}", log.len()));
        match create.json(&event).send()?.status() {
            StatusCode::CREATED => return Ok(Outcome::Ok(())),
            StatusCode::PRECONDITION_FAILED => {}
            status => return Ok(Outcome::Unknown(status.to_string())),
        }
    }
}

async fn each_event_is_logged_once(sim: Sim, is_careful: bool) -> Result {
    let node = sim
        .node("store")
        .process(store)
        .ready_on_port(80)
        .start()
        .await?;
    for trouble in [UNAVAILABLE, FORGETFUL] {
        let switch = move |method: reqwest::Method| {
            async move |node: Node| {
                let url = format!("http://{node}/troubles/{trouble}");
                reqwest::Client::new()
                    .request(method.clone(), url)
                    .send()
                    .await
                    .map(drop)
            }
        };
        sim.define_fault(
            trouble,
            switch(reqwest::Method::PUT),
            switch(reqwest::Method::DELETE),
        );
    }
    let history = sim
        .workload(any::<u64>())
        .operations(15)
        .clients(2, |_| Client::new())
        .retry_unknown(3)
        .faults(Faults::on(node).custom(UNAVAILABLE).custom(FORGETFUL))
        .run_blocking(move |client, event| append(client, event, is_careful))
        .await?;
    let objects = async |_| {
        reqwest::get("http://store/objects")
            .await?
            .json::<Vec<u64>>()
            .await
    };
    sim.quiesce(node, objects)
        .await?
        .check(&history, (NoLostAck, ExactlyOnce))
}

#[seedbed::claim(runs = 5)]
pub async fn a_careful_writer_logs_each_event_once(sim: Sim) -> Result {
    each_event_is_logged_once(sim, true).await
}

#[seedbed::test(expect = "duplicate-effect")]
async fn a_lost_reply_makes_a_careless_writer_log_an_event_twice(sim: Sim) -> Result {
    each_event_is_logged_once(sim, false).await
}
