//! The binary that `cargo test` builds is the real program.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

struct Server {
    process: Child,
    address: String,
    /// Kept open, so that the server can go on logging.
    _log: BufReader<ChildStdout>,
}

impl Server {
    fn start(database: &Path, peer: Option<&Server>) -> Self {
        let mut process = Command::new(env!("CARGO_BIN_EXE_http-cluster"))
            .args(["--listen", "127.0.0.1:0", "--database"])
            .arg(database)
            .args(peer.map(|peer| format!("--peers={}", peer.address)))
            .env_clear()
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut log, mut line) = (
            BufReader::new(process.stdout.take().unwrap()),
            String::new(),
        );
        log.read_line(&mut line).unwrap();
        let (_, address) = line.trim().split_once("listening on ").unwrap();
        Self {
            process,
            address: address.into(),
            _log: log,
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[tokio::test]
async fn a_number_reaches_the_real_database_of_a_peer() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let client = reqwest::Client::builder().no_proxy().build()?;
    let peer = Server::start(&folder.path().join("peer"), None);
    let first = Server::start(&folder.path().join("first"), Some(&peer));
    let added = client.put(format!("http://{}/numbers/7", first.address));
    added.send().await?.error_for_status()?;
    drop((first, peer));

    let peer = Server::start(&folder.path().join("peer"), None);
    let listed = client.get(format!("http://{}/numbers", peer.address));
    assert_eq!(listed.send().await?.json::<Vec<u32>>().await?, [7]);
    Ok(())
}
