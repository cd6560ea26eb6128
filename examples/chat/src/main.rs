//! A chat room over TCP. A client sends lines, and gets every line that was ever said.
//!
//! Run it with `cargo run -p chat -- 127.0.0.1:7000 history.txt`, and join with `nc`.
//! `cargo test -p chat` runs the same source on the simulator.

#[cfg(test)]
extern crate seedbed_tokio as tokio;

#[cfg(test)]
mod claims;
mod room;
mod server;

use std::process::ExitCode;

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [address, history] = &arguments[..] else {
        eprintln!("usage: chat ADDRESS HISTORY_FILE");
        return ExitCode::from(2);
    };
    match server::serve(address, history.as_ref()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("chat: cannot serve {history} on {address}: {error}");
            ExitCode::FAILURE
        }
    }
}
