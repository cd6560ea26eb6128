//! The HTTP interface.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, put};
use axum::{Json, Router};

use crate::peers::Peers;
use crate::store::Store;

pub fn routes(store: Store, peers: Peers) -> Router {
    Router::new()
        .route("/numbers", get(list))
        .route("/numbers/{number}", put(add))
        .route("/copies/{number}", put(keep_copy))
        .with_state((store, peers))
}

type Shared = State<(Store, Peers)>;

fn failure(error: anyhow::Error) -> StatusCode {
    tracing::error!("the database failed: {error:#}");
    StatusCode::INTERNAL_SERVER_ERROR
}

async fn list(State((store, _)): Shared) -> Result<Json<Vec<u32>>, StatusCode> {
    store.all().await.map(Json).map_err(failure)
}

/// After a 503 the number may still spread.
async fn add(State((store, peers)): Shared, Path(number): Path<u32>) -> Result<(), StatusCode> {
    store.insert(vec![number]).await.map_err(failure)?;
    if peers.copy_to_a_majority(number).await {
        Ok(())
    } else {
        tracing::warn!(number, "no majority");
        Err(StatusCode::SERVICE_UNAVAILABLE)
    }
}

async fn keep_copy(State((store, _)): Shared, Path(number): Path<u32>) -> Result<(), StatusCode> {
    store.insert(vec![number]).await.map_err(failure)
}
