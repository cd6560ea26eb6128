//! A server for one engine. A request and its answer are each a line of JSON.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::engine::{Batch, Engine};

pub const PORT: u16 = 7000;
const FOLDER: &str = "/var/lib";

#[derive(Serialize, Deserialize)]
pub enum Request {
    Write(Batch),
    List,
}

pub fn main<E: Engine>() -> Result<()> {
    let engine = E::open(format!("{FOLDER}/store").as_ref())?;
    File::open(FOLDER)?.sync_all()?;
    let listener = TcpListener::bind(("0.0.0.0", PORT))?;
    std::thread::scope(|threads| {
        loop {
            let (engine, (client, _)) = (&engine, listener.accept()?);
            threads.spawn(move || attend(engine, client));
        }
    })
}

fn attend(engine: &impl Engine, mut client: TcpStream) -> Result<()> {
    let mut line = String::new();
    BufReader::new(&client).read_line(&mut line)?;
    let answer = match serde_json::from_str(&line)? {
        Request::Write(batch) => engine.write(&batch).map(|()| Vec::new()),
        Request::List => engine.list(),
    };
    // Both engines must be opened anew after an error.
    let answer = answer.unwrap_or_else(|error| {
        eprintln!("{error}");
        std::process::exit(1)
    });
    Ok(client.write_all((serde_json::to_string(&answer)? + "\n").as_bytes())?)
}
