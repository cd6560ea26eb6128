//! What is left of a disk when its power goes.
//!
//! All that was synced survives. The rest mostly meets one fate, and a fifth of the time the
//! directories and each file meet their own.
//!
//! A sector always holds something that it once held, unless the disk `tears_bytes`, and never
//! another file's data: what is missing reads as zeros.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::content::{Change, Content, Image};
use super::inode::Inode;
use super::sectors::{SECTOR, Sector};
use crate::world::World;
use crate::{Cost, EventKind, Kernel, NodeId, Purpose};

const POWER_LOSS: Purpose = Purpose::named("disk.power-loss");

/// What becomes of a list of changes that were not durable.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Kept,
    Lost,
    /// They were written in order, up to some point.
    Torn,
    /// They were written in any order.
    Scattered,
    /// All were written but one, which a reader that looks at only some of them will miss.
    Holed,
    /// The data was written, and no size or name, as when a journal has yet to commit.
    DataOnly,
}

/// Tearing and scattering have the most outcomes, and keeping is no more than a kill.
const FATES: [Fate; 8] = {
    use Fate::{DataOnly, Holed, Kept, Lost, Scattered, Torn};
    [
        Kept, Lost, DataOnly, Torn, Torn, Scattered, Scattered, Holed,
    ]
};

struct Outage<'a> {
    world: &'a mut World,
    node: NodeId,
    /// The fate of everything, if it is one fate.
    overall: Option<Fate>,
    tears_bytes: bool,
}

impl Outage<'_> {
    fn choose(&mut self, n: usize) -> usize {
        let scripted = self.world.scripted(n as u64, Cost::Free);
        scripted.unwrap_or_else(|| self.world.choose(self.node, POWER_LOSS, n as u64)) as usize
    }

    fn fate(&mut self) -> Fate {
        (self.overall).unwrap_or_else(|| FATES[self.choose(FATES.len())])
    }

    /// How many of `count` changes in a row were written.
    fn written(&mut self, fate: Fate, count: usize) -> usize {
        match fate {
            Fate::Kept | Fate::Holed => count,
            Fate::Lost | Fate::DataOnly => 0,
            // None and all are fates of their own, unless the first can be torn within a sector.
            Fate::Torn if count > 1 => {
                count - 1 - self.choose(count - usize::from(!self.tears_bytes))
            }
            Fate::Torn | Fate::Scattered => count - self.choose(count + 1),
        }
    }

    /// Which of `count` things is the one that was not written, if that is their fate.
    fn hole(&mut self, fate: Fate, count: usize) -> Option<usize> {
        (fate == Fate::Holed && count > 0).then(|| self.choose(count))
    }

    /// A number of changes after which the file had one of its sizes.
    fn last_of_a_size(&mut self, mut size: u64, changes: &[Change]) -> usize {
        let resizes = |place: &usize| std::mem::replace(&mut size, changes[*place].size) != size;
        let mut counts: Vec<usize> = (0..changes.len()).filter(resizes).collect();
        counts.push(changes.len());
        counts[counts.len() - 1 - self.choose(counts.len())]
    }

    /// Decides what is durable of a file, and says whether that is less than was written.
    fn strike_file(&mut self, content: &mut Content) -> bool {
        let mut changes = content.take_pending(content.mark());
        if changes.is_empty() {
            return false;
        }
        let keeps_size = changes.iter().all(|it| it.size == content.durable.size);
        let fate = match self.fate() {
            // It would be no more than a kill.
            Fate::DataOnly if keeps_size => Fate::Lost,
            fate => fate,
        };
        let count = changes.len();
        let written = match fate {
            Fate::Scattered => self.last_of_a_size(content.durable.size, &changes),
            _ => self.written(fate, count),
        };
        let image = &mut content.durable;
        if let Fate::Scattered | Fate::Holed | Fate::DataOnly = fate {
            self.scatter(image, changes, written, fate);
            return true;
        }
        let interrupted = changes.drain(written..).next();
        image.apply(changes);
        if let (
            Fate::Torn,
            true,
            Some(Change {
                sector: Some((index, data)),
                size,
                ..
            }),
        ) = (fate, self.tears_bytes, interrupted)
        {
            let reached = self.tear(image, index, &data);
            image.size = image.size.max(reached.min(size));
        }
        written < count
    }

    /// Gives the file the size that it had after `written` changes, and each sector any one of its
    /// versions. So the size may take in sectors that were never written, or leave out some that were.
    fn scatter(&mut self, image: &mut Image, changes: Vec<Change>, written: usize, fate: Fate) {
        let mut versions: BTreeMap<u64, Vec<Sector>> = BTreeMap::new();
        let (mut size, mut previous) = (image.size, image.size);
        for (place, change) in changes.into_iter().enumerate() {
            if change.size < previous {
                // What was written after a truncation went to blocks that only it leads to.
                if place >= written {
                    break;
                }
                self.write_any(image, std::mem::take(&mut versions), fate);
                image.cut(change.size);
            }
            previous = change.size;
            if place < written {
                size = change.size;
            }
            if let Some((index, data)) = change.sector {
                versions.entry(index).or_default().push(data);
            }
        }
        versions.retain(|index, _| index * SECTOR < size);
        self.write_any(image, versions, fate);
        image.cut(size);
    }

    fn write_any(&mut self, image: &mut Image, versions: BTreeMap<u64, Vec<Sector>>, fate: Fate) {
        let hole = self.hole(fate, versions.len());
        for (place, (index, versions)) in versions.into_iter().enumerate() {
            let written = match hole == Some(place) {
                true => versions.len() - 1 - self.choose(versions.len()),
                false if fate == Fate::DataOnly => versions.len(),
                false => self.written(fate, versions.len()),
            };
            if let Some(data) = versions[..written].last() {
                image.sectors.insert(index, data.clone());
            }
            if let Some(next) = versions.get(written).filter(|_| self.tears_bytes) {
                self.tear(image, index, next);
            }
        }
    }

    /// Writes a sector up to one of the bytes that differ, and gives that byte's offset in the file.
    fn tear(&mut self, image: &mut Image, index: u64, data: &Sector) -> u64 {
        let sector = image.edit(index);
        let differing: Vec<_> = (0..data.len())
            .filter(|place| sector[*place] != data[*place])
            .collect();
        let reached = differing
            .get(self.choose(differing.len()))
            .copied()
            .unwrap_or(0);
        sector[..reached].copy_from_slice(&data[..reached]);
        index * SECTOR + reached as u64
    }
}

/// Makes the cached entries of every directory the durable ones.
fn reread_directories(root: &Rc<Inode>) {
    let (mut unread, mut seen) = (vec![root.clone()], BTreeSet::new());
    while let Some(inode) = unread.pop() {
        let Ok(mut directory) = inode.directory() else {
            continue;
        };
        directory.cached.clear();
        let entries = directory.durable.clone();
        drop(directory);
        for (name, child) in entries {
            if seen.insert(child.number) {
                child.names.set(0);
                unread.push(child.clone());
            }
            inode.set_entry(&name, Some(&child));
        }
    }
}

impl Kernel {
    pub(super) fn lose_power(&mut self, node: NodeId) {
        let disk = self.disk(node);
        let (root, tears_bytes) = (disk.root.clone(), disk.settings.tears_bytes);
        disk.sync_errors.take();
        let mut journal = std::mem::take(&mut disk.journal);
        let (now, losses) = (self.world.now, &mut self.storage.losses);
        losses.before_names(&root);
        let mut outage = Outage {
            world: &mut self.world,
            node,
            overall: None,
            tears_bytes,
        };
        // A script is offered every state, and scattering can give each of them.
        outage.overall = match outage.world.script {
            Some(_) => Some(Fate::Scattered),
            None => FATES.get(outage.choose(FATES.len() + 2)).copied(),
        };

        let fate = outage.fate();
        let written = (fate != Fate::Scattered).then(|| outage.written(fate, journal.len()));
        let hole = outage.hole(fate, journal.len());
        let names = journal.settle(|place| match written {
            Some(_) if hole == Some(place) => false,
            Some(written) => place < written,
            None => outage.choose(2) == 0,
        });
        reread_directories(&root);
        losses.after_names(node, now, &root);
        let mut files = 0;
        for inode in root.tree() {
            if let Ok(mut content) = inode.content() {
                losses.before_file(&content);
                files += usize::from(outage.strike_file(&mut content));
                losses.after_file(node, now, inode.number, &content);
                content.cached = content.durable.clone();
            }
            inode.sync_errors.take();
        }
        if names + files > 0 {
            let words = format_args!(
                "loses {names} changes to directories, and unsynced data of {files} files"
            );
            self.record(
                node,
                EventKind::Damage,
                (names as u64) << 32 | files as u64,
                words,
            );
        }
    }
}
