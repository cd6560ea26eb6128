//! tonic, unary and streaming. The routing is what `tonic-prost-build` would generate.

use std::convert::Infallible;

use axum::http;
use futures::{StreamExt, TryStreamExt, stream};
use tonic::body::Body;
use tonic::transport::{Endpoint, Server};
use tonic::{Request, Response, Streaming};
use tonic_prost::ProstCodec;
use tower::service_fn;

use super::*;

#[derive(Clone, prost::Message)]
struct Number {
    #[prost(uint32, tag = "1")]
    value: u32,
}

fn doubled(Number { value }: Number) -> Number {
    Number { value: value * 2 }
}

async fn route(request: http::Request<Body>) -> Result<http::Response<Body>, Infallible> {
    let mut grpc = tonic::server::Grpc::new(ProstCodec::default());
    let one = async |one: Request<Number>| Ok(Response::new(doubled(one.into_inner())));
    let each =
        async |all: Request<Streaming<Number>>| Ok(Response::new(all.into_inner().map_ok(doubled)));
    Ok(match request.uri().path() {
        "/Doubler/One" => grpc.unary(service_fn(one), request).await,
        _ => grpc.streaming(service_fn(each), request).await,
    })
}

#[tokio::main]
async fn main() -> Result<(), tonic::transport::Error> {
    Server::builder()
        .serve(([0; 4], 50051).into(), service_fn(route))
        .await
}

#[seedbed::claim(runs = 5)]
pub async fn calls_and_streams_cross_a_lossy_network_and_a_restart(sim: Sim) -> Result {
    let server = sim
        .node("doubler")
        .process(main)
        .ready_on_port(50051)
        .start()
        .await?;
    let channel = Endpoint::from_static("http://doubler:50051")
        .connect()
        .await?;
    let mut client = tonic::client::Grpc::new(channel);
    let codec = ProstCodec::<Number, Number>::default;
    sim.inject(Fault::packet_loss(server, 0.1)).await?;

    let slowly = stream::iter(0..).then(async |value| {
        tokio::time::sleep(SECOND / 10).await;
        Number { value }
    });
    client.ready().await?;
    let answers = client.streaming(Request::new(slowly), "/Doubler/Each".parse()?, codec());
    let mut answers = answers.await?.into_inner();
    for expected in [0, 2, 4, 6, 8] {
        assert_eq!(answers.message().await?.unwrap().value, expected);
    }

    sim.inject(Fault::power_loss(server).lasting(SECOND))
        .await?;
    while let Ok(answer) = answers.message().await {
        assert!(answer.is_some(), "the stream ended as if all were well");
    }
    sim.wait_until_ready([server]).await?;
    client.ready().await?;
    let answer = client.unary(
        Request::new(Number { value: 21 }),
        "/Doubler/One".parse()?,
        codec(),
    );
    assert_eq!(answer.await?.into_inner().value, 42);
    Ok(())
}
