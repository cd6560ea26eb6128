//! Keeps a set of numbers in redb, and serves it with a thread for each connection.
//!
//! A request is one line: `durable N`, `eventual N` or `list`. The answer is `ok`, or the numbers.
//! Nothing here knows of the simulator. `claims.rs` hands this `main` to it.

#[cfg(test)]
mod claims;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use anyhow::{Result, bail};
use redb::{Database, Durability, ReadableDatabase, ReadableTable, TableDefinition};

const NUMBERS: TableDefinition<u32, ()> = TableDefinition::new("numbers");

fn main() -> Result<()> {
    let [_, address, folder] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: redb-crash ADDRESS FOLDER");
    };
    let database = open(folder.as_ref())?;
    let listener = TcpListener::bind(address)?;
    std::thread::scope(|threads| {
        loop {
            let (database, (client, peer)) = (&database, listener.accept()?);
            threads.spawn(move || {
                attend(database, client).unwrap_or_else(|error| eprintln!("{peer}: {error}"))
            });
        }
    })
}

/// A new database gets its name only when it is whole. redb does not sync the folder itself.
fn open(folder: &Path) -> Result<Database> {
    let (path, draft) = (folder.join("numbers.redb"), folder.join("draft.redb"));
    if !path.exists() {
        File::create(&draft)?;
        let database = Database::create(&draft)?;
        let transaction = database.begin_write()?;
        transaction.open_table(NUMBERS)?;
        transaction.commit()?;
        fs::rename(draft, &path)?;
    }
    File::open(folder)?.sync_all()?;
    Ok(Database::open(path)?)
}

fn attend(database: &Database, mut client: TcpStream) -> Result<()> {
    for request in BufReader::new(client.try_clone()?).lines() {
        let answer = match request?.split(' ').collect::<Vec<_>>()[..] {
            ["durable", number] => add(database, number.parse()?, Durability::Immediate)?,
            ["eventual", number] => add(database, number.parse()?, Durability::None)?,
            ["list"] => list(database)?,
            _ => bail!("a request is `durable N`, `eventual N` or `list`"),
        };
        client.write_all((answer + "\n").as_bytes())?;
    }
    Ok(())
}

fn add(database: &Database, number: u32, durability: Durability) -> Result<String> {
    let mut transaction = database.begin_write()?;
    transaction.set_durability(durability)?;
    transaction.open_table(NUMBERS)?.insert(number, ())?;
    transaction.commit()?;
    Ok("ok".into())
}

fn list(database: &Database) -> Result<String> {
    let table = database.begin_read()?.open_table(NUMBERS)?;
    let numbers = table.iter()?.map(|entry| Ok(entry?.0.value().to_string()));
    Ok(numbers.collect::<Result<Vec<_>>>()?.join(" "))
}
