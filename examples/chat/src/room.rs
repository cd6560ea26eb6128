//! What has been said. A line is on the disk before anybody sees it.

use std::io;
use std::path::Path;

use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::watch;

pub struct Room {
    file: File,
    history: watch::Sender<Vec<u8>>,
}

impl Room {
    pub async fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)
            .await?;
        let mut history = Vec::new();
        file.read_to_end(&mut history).await?;

        // Power loss can leave the last line cut short, or with zeros in it.
        let lines = history.split_inclusive(|byte| *byte == b'\n');
        history.truncate(
            lines
                .take_while(|line| is_whole(line))
                .map(<[u8]>::len)
                .sum(),
        );
        file.set_len(history.len() as u64).await?;

        // After a kill, what was just read may be only in the page cache.
        file.sync_all().await?;
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        File::open(folder.unwrap_or(Path::new(".")))
            .await?
            .sync_all()
            .await?;
        Ok(Self {
            file,
            history: watch::Sender::new(history),
        })
    }

    pub fn listen(&self) -> watch::Receiver<Vec<u8>> {
        self.history.subscribe()
    }

    pub async fn say(&mut self, line: &[u8]) -> io::Result<()> {
        self.file.write_all(line).await?;
        self.file.flush().await?;
        self.file.sync_data().await?;
        self.history.send_modify(|history| history.extend(line));
        Ok(())
    }
}

pub fn is_whole(line: &[u8]) -> bool {
    line.ends_with(b"\n") && !line.contains(&0)
}
