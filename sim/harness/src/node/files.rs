//! The test's own way onto a node's disk, past its faults and whether or not it is up.

use std::io;
use std::path::{Path, PathBuf};

use seedbed_kernel::{Errno, NodeId, with};

use crate::error::{Error, Result};
use crate::host;
use crate::journal::Journal;
use crate::kernel::name_of;

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

fn failure(verb: &str, node: NodeId, path: &Path, errno: Errno) -> Error {
    Error::plain(format!(
        "cannot {verb} {} on {}: {errno}",
        path.display(),
        name_of(node)
    ))
}

/// Files with their contents, and folders with none.
pub(crate) type Tree = Vec<(PathBuf, Option<Vec<u8>>)>;

/// All that is below `host`.
fn read_tree(host: &Path, own: &Path, found: &mut Tree) -> io::Result<()> {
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

pub(crate) fn write_file(node: NodeId, path: &Path, contents: &[u8]) -> Result {
    with(|kernel| kernel.load_file(node, bytes(path), contents))
        .map_err(|errno| failure("write", node, path, errno))
}

pub(crate) fn read_file(node: NodeId, path: &Path) -> Result<Vec<u8>> {
    host::before_reading(node);
    with(|kernel| kernel.copy_file_out(node, bytes(path)))
        .map_err(|errno| failure("read", node, path, errno))
}

pub(crate) fn list_files(node: NodeId, folder: &Path) -> Result<Vec<String>> {
    let names = with(|kernel| kernel.copy_names_out(node, bytes(folder)))
        .map_err(|errno| failure("list", node, folder, errno))?;
    Ok(names
        .iter()
        .map(|name| String::from_utf8_lossy(name).into())
        .collect())
}

pub(super) fn read_from_host(journal: &Journal, package_dir: &str, path: &Path) -> Result<Tree> {
    let (source, mut found) = (Path::new(package_dir).join(path), Vec::new());
    host::on_host(|| read_tree(&source, path, &mut found)).map_err(|error| {
        journal.misuse(format!(
            "cannot copy {} from the host: {error}",
            source.display()
        ))
    })?;
    Ok(found)
}

pub(crate) fn write_tree(node: NodeId, tree: &Tree) -> Result {
    tree.iter().try_for_each(|(path, contents)| match contents {
        Some(contents) => write_file(node, path, contents),
        None => with(|kernel| kernel.load_directory(node, bytes(path)))
            .map_err(|errno| failure("write", node, path, errno)),
    })
}

pub(crate) fn copy_from_host(
    journal: &Journal,
    package_dir: &str,
    node: NodeId,
    path: &Path,
) -> Result {
    write_tree(node, &read_from_host(journal, package_dir, path)?)
}
