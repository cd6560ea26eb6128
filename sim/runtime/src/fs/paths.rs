//! The calls that take the path of a file. None of them syncs anything.

use std::io;
use std::path::{Path, PathBuf};

use seedbed_kernel::{Errno, FileKind, Follow, Kernel, OpenFlags, Place, Replace, with};

use super::background::{self, Handle, access_time, call_on, while_open};
use super::{Metadata, OpenOptions};
use crate::path::{from_bytes, to_bytes};

fn read_whole(kernel: &mut Kernel, place: Place<'_>) -> Result<Vec<u8>, Errno> {
    while_open(
        kernel,
        place,
        OpenOptions::new().read(true).flags()?,
        |kernel, file| {
            let size = u32::try_from(kernel.stat_file(file)?.size).or(Err(Errno::EFBIG))?;
            let mut bytes = vec![0; size as usize];
            kernel.read_file(file, None, &mut bytes)?;
            Ok(bytes)
        },
    )
}

/// Empties the file and then fills it, with time in between for a crash to find it empty.
async fn write_whole(path: Vec<u8>, bytes: Vec<u8>, mode: Option<u32>) -> io::Result<()> {
    let flags = OpenFlags {
        create: Some(0o666 & !background::UMASK),
        write: true,
        truncate: true,
        ..OpenFlags::default()
    };
    let file = Handle(with(|kernel| {
        kernel.open(Place::new(kernel.current_node(), &path), flags)
    })?);
    if let Some(mode) = mode {
        with(|kernel| kernel.set_mode(file.0, mode))?;
    }
    access_time().await;
    Ok(with(|kernel| {
        background::write_all(kernel, file.0, &bytes)
    })?)
}

/// The whole of a file.
pub async fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    call_on(path, read_whole).await
}

/// The whole of a file, which must be UTF-8.
pub async fn read_to_string(path: impl AsRef<Path>) -> io::Result<String> {
    io::read_to_string(&read(path).await?[..])
}

/// Makes or empties a file, and then writes `contents` to it.
pub async fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    background::start(write_whole(
        to_bytes(path),
        contents.as_ref().to_vec(),
        None,
    ))
    .await?
}

/// Copies the content and the mode of a file, and gives its length.
pub async fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<u64> {
    let (from, to) = (to_bytes(from), to_bytes(to));
    let copy = async move {
        let (mode, bytes) = with(|kernel| {
            let node = kernel.current_node();
            let source = kernel.stat(Place::new(node, &from), Follow::Yes)?;
            if source.kind != FileKind::File {
                return Err(Errno::EINVAL);
            }
            // A file that is copied onto itself is emptied before it is read.
            let itself = kernel
                .stat(Place::new(node, &to), Follow::Yes)
                .is_ok_and(|target| target.inode == source.inode);
            Ok((
                source.mode,
                if itself {
                    Vec::new()
                } else {
                    read_whole(kernel, Place::new(node, &from))?
                },
            ))
        })?;
        let len = bytes.len() as u64;
        write_whole(to, bytes, Some(mode)).await.map(|()| len)
    };
    background::start(copy).await?
}

/// Moves a file or a directory, in place of any that is at `to`.
pub async fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    let to = to_bytes(to);
    call_on(from, move |kernel, from| {
        kernel.rename(from, Place::new(from.node, &to), Replace::Yes)
    })
    .await
}

/// Gives a file a further name.
pub async fn hard_link(original: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    let link = to_bytes(link);
    call_on(original, move |kernel, from| {
        kernel.link(from, Place::new(from.node, &link), Follow::No)
    })
    .await
}

/// Makes `link` a symbolic link to `original`.
pub async fn symlink(original: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    let original = to_bytes(original);
    call_on(link, move |kernel, link| kernel.symlink(&original, link)).await
}

/// Where a symbolic link points.
pub async fn read_link(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    Ok(from_bytes(call_on(path, Kernel::read_link).await?).into())
}

/// The absolute form of `path`, without links.
pub async fn canonicalize(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    Ok(from_bytes(call_on(path, Kernel::canonical_path).await?).into())
}

/// Removes a name. A file that is open lives on without it.
pub async fn remove_file(path: impl AsRef<Path>) -> io::Result<()> {
    call_on(path, Kernel::unlink).await
}

/// Describes what `path` leads to.
pub async fn metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    call_on(path, |kernel, place| kernel.stat(place, Follow::Yes))
        .await
        .map(Metadata)
}

/// Describes what is at `path`, even if that is a symbolic link.
pub async fn symlink_metadata(path: impl AsRef<Path>) -> io::Result<Metadata> {
    call_on(path, |kernel, place| kernel.stat(place, Follow::No))
        .await
        .map(Metadata)
}

/// Whether `path` leads to anything.
pub async fn try_exists(path: impl AsRef<Path>) -> io::Result<bool> {
    match metadata(path).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        found => found.map(|_| true),
    }
}

/// Sets the mode of a file, which is kept but not enforced.
#[cfg(unix)]
pub async fn set_permissions(path: impl AsRef<Path>, perm: std::fs::Permissions) -> io::Result<()> {
    let mode = std::os::unix::fs::PermissionsExt::mode(&perm);
    call_on(path, move |kernel, place| {
        while_open(kernel, place, OpenFlags::default(), |kernel, file| {
            kernel.set_mode(file, mode)
        })
    })
    .await
}
