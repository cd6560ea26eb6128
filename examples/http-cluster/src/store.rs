//! One node's numbers, in SQLite.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::Connection;

/// SQLite's setting of that name.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Synchronous {
    Full,
    /// The planted bug: a commit returns while it is only in the page cache.
    Off,
}

#[derive(Clone)]
pub struct Store(Arc<Mutex<Connection>>);

impl Store {
    pub fn open(path: &Path, synchronous: Synchronous) -> rusqlite::Result<Self> {
        let database = Connection::open(path)?;
        database.execute_batch(&format!(
            "PRAGMA journal_mode = WAL;
             CREATE TABLE IF NOT EXISTS numbers (number INTEGER PRIMARY KEY);
             PRAGMA synchronous = {synchronous:?};"
        ))?;
        Ok(Self(Arc::new(Mutex::new(database))))
    }

    pub async fn insert(&self, numbers: Vec<u32>) -> anyhow::Result<()> {
        self.on_a_thread(move |database| {
            let transaction = database.transaction()?;
            let mut insert = transaction.prepare("INSERT OR IGNORE INTO numbers VALUES (?)")?;
            for number in numbers {
                insert.execute([number])?;
            }
            drop(insert);
            transaction.commit()
        })
        .await
    }

    pub async fn all(&self) -> anyhow::Result<Vec<u32>> {
        self.on_a_thread(|database| {
            let mut select = database.prepare("SELECT number FROM numbers ORDER BY number")?;
            select.query_map([], |row| row.get(0))?.collect()
        })
        .await
    }

    async fn on_a_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let database = self.0.clone();
        let locked = move || work(&mut database.lock().unwrap_or_else(PoisonError::into_inner));
        Ok(tokio::task::spawn_blocking(locked).await??)
    }
}
