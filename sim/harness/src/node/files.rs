//! The test's own way onto a node's disk, past its faults and whether or not it is up.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use seedbed_kernel::{Errno, NodeId, Time, with};

use super::Node;
use crate::claim::declared::CLAIMS;
use crate::{Error, Result, Sim, platform};

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

fn failure(verb: &str, node: NodeId, path: &Path, errno: Errno) -> Error {
    let node = with(|kernel| kernel.name(node).clone());
    Error::violation(
        "error",
        format!("cannot {verb} {} on {node}: {errno}", path.display()),
    )
}

/// Each file below `host` with its contents, and each folder with none.
fn read_tree(
    host: &Path,
    own: &Path,
    found: &mut Vec<(PathBuf, Option<Vec<u8>>)>,
) -> io::Result<()> {
    if !host.is_dir() {
        found.push((own.into(), Some(std::fs::read(host)?)));
        return Ok(());
    }
    found.push((own.into(), None));
    let mut names = host
        .read_dir()?
        .map(|entry| Ok(entry?.file_name()))
        .collect::<io::Result<Vec<_>>>()?;
    names.sort();
    names
        .iter()
        .try_for_each(|name| read_tree(&host.join(name), &own.join(name), found))
}

impl Sim {
    /// Puts a file, and the folders above it, durably on the disk of `node`.
    pub fn write_file(
        &self,
        node: Node,
        path: impl AsRef<Path>,
        contents: impl AsRef<[u8]>,
    ) -> Result {
        let path = path.as_ref();
        with(|kernel| kernel.load_file(node.id, bytes(path), contents.as_ref()))
            .map_err(|errno| failure("write", node.id, path, errno))
    }

    /// The bytes of a file on `node`, synced or not.
    pub fn read_file(&self, node: Node, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let path = path.as_ref();
        platform::before_reading(node.id);
        with(|kernel| kernel.copy_file_out(node.id, bytes(path)))
            .map_err(|errno| failure("read", node.id, path, errno))
    }

    /// The names in a folder on `node`, sorted.
    pub fn list_files(&self, node: Node, folder: impl AsRef<Path>) -> Result<Vec<String>> {
        let folder = folder.as_ref();
        let names = with(|kernel| kernel.copy_names_out(node.id, bytes(folder)))
            .map_err(|errno| failure("list", node.id, folder, errno))?;
        Ok(names
            .iter()
            .map(|name| String::from_utf8_lossy(name).into())
            .collect())
    }

    /// Like [`Builder::copy_from_host`](crate::Builder::copy_from_host), for the test's own node.
    pub fn copy_from_host(&self, path: impl AsRef<Path>) -> Result {
        self.copy_host_path(NodeId::TEST, path.as_ref())
    }

    pub(super) fn copy_host_path(&self, node: NodeId, path: &Path) -> Result {
        let (host, mut found) = (
            Path::new(CLAIMS[self.0.job.claim].package_dir).join(path),
            Vec::new(),
        );
        platform::on_host(|| read_tree(&host, path, &mut found)).map_err(|error| {
            Error::misuse(format!(
                "cannot copy {} from the host: {error}",
                host.display()
            ))
        })?;
        found.iter().try_for_each(|(path, contents)| {
            let loaded = with(|kernel| match contents {
                Some(contents) => kernel.load_file(node, bytes(path), contents),
                None => kernel.load_directory(node, bytes(path)),
            });
            loaded.map_err(|errno| failure("write", node, path, errno))
        })
    }

    pub(crate) fn disk_was_busy_since(&self, node: Node, since: Duration) -> bool {
        with(|kernel| kernel.disk_busy_since(node.id, Time::START + since))
    }
}
