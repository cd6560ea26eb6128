//! Books each payment once, however often it is sent. It knows nothing of Seedbed.

use std::time::Duration;

use anyhow::{Context, Result};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, put};
use axum::{Json, Router};
use deadpool_postgres::{Config, Pool, Runtime};
use tokio_postgres::NoTls;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS payments (id bigint PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS ledger (line bigserial PRIMARY KEY, payment bigint NOT NULL)";

async fn book(pool: &Pool, id: i64) -> Result<()> {
    let mut connection = pool.get().await?;
    let transaction = connection.transaction().await?;
    let claim = "INSERT INTO payments VALUES ($1) ON CONFLICT DO NOTHING";
    if transaction.execute(claim, &[&id]).await? == 1 {
        let line = "INSERT INTO ledger (payment) VALUES ($1)";
        transaction.execute(line, &[&id]).await?;
    }
    Ok(transaction.commit().await?)
}

async fn ledger(pool: &Pool) -> Result<Json<Vec<i64>>> {
    let all = "SELECT payment FROM ledger ORDER BY line";
    let rows = pool.get().await?.query(all, &[]).await?;
    Ok(Json(rows.iter().map(|row| row.get(0)).collect()))
}

async fn migrate(pool: &Pool) -> Result<()> {
    Ok(pool.get().await?.batch_execute(SCHEMA).await?)
}

/// A database that has lost power says nothing, so no answer is waited for long.
async fn patiently<T>(work: impl Future<Output = Result<T>>) -> Result<T, (StatusCode, String)> {
    let answer = tokio::time::timeout(Duration::from_secs(5), work).await;
    let answer = answer.unwrap_or_else(|late| Err(late.into()));
    answer.map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}")))
}

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config {
        url: Some(std::env::var("DATABASE_URL").context("DATABASE_URL")?),
        ..Config::default()
    };
    let pool = config.create_pool(Some(Runtime::Tokio1), NoTls)?;
    while let Err((_, error)) = patiently(migrate(&pool)).await {
        eprintln!("waiting for the database: {error}");
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let routes = Router::new()
        .route(
            "/payments/{id}",
            put(async |State(pool), Path(id)| patiently(book(&pool, id)).await),
        )
        .route(
            "/ledger",
            get(async |State(pool)| patiently(ledger(&pool)).await),
        )
        .with_state(pool);
    let listener = tokio::net::TcpListener::bind("0.0.0.0:8080").await?;
    Ok(axum::serve(listener, routes).await?)
}
