//! Tells what each power loss took, for whoever has to explain a run.
//!
//! All of it is done on the side, and holds on to nothing of the disk's, so the run stays the same.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use super::content::Content;
use super::inode::Inode;
use super::sectors::SECTOR;
use crate::{Kernel, NodeId, Time};

/// Lost bytes that are closer than this count as one range, as some agree with the old by chance.
const GAP: u64 = 64;

/// Runs its argument so that what it allocates moves nothing in the run.
pub type Aside = fn(&mut dyn FnMut());

/// One file or directory that a power loss did not leave as it was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    /// When the power went.
    pub time: Time,
    /// Whose disk it is on.
    pub node: NodeId,
    /// Its path.
    pub path: String,
    /// What became of it.
    pub harm: Harm,
    /// When it was last synced, or its directory if the harm is to its name.
    pub last_sync: Option<Time>,
}

/// What a power loss did to a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Harm {
    /// It leads nowhere.
    Vanished,
    /// It had been removed, and is there again.
    Returned,
    /// It leads to the file that had it before.
    Reverted,
    /// The file's content changed.
    Data {
        /// The bytes that no longer read as they did.
        lost: Vec<Range<u64>>,
        /// Its size before and after.
        sizes: [u64; 2],
        /// Whether some of what was not synced has survived.
        is_torn: bool,
    },
}

/// For each path, its inode and that of its directory.
type Names = BTreeMap<String, (u64, u64)>;

#[derive(Default)]
struct Ledger {
    losses: Vec<Loss>,
    /// By node and inode. `None` stands for the whole disk.
    synced: BTreeMap<(NodeId, Option<u64>), Time>,
    /// Of the disk that is losing power.
    names: Names,
    /// How the file that is being struck differed from what was durable.
    unsynced: (Vec<Range<u64>>, u64),
}

/// Does nothing until it is given an [`Aside`].
#[derive(Default)]
pub(super) struct Losses {
    aside: Option<Aside>,
    ledger: Ledger,
}

impl Losses {
    #[inline]
    fn edit(&mut self, mut edit: impl FnMut(&mut Ledger)) {
        if let Some(aside) = self.aside {
            aside(&mut || edit(&mut self.ledger));
        }
    }

    pub(super) fn note_sync(&mut self, node: NodeId, inode: Option<u64>, time: Time) {
        self.edit(|ledger| _ = ledger.synced.insert((node, inode), time));
    }

    pub(super) fn before_names(&mut self, root: &Rc<Inode>) {
        self.edit(|ledger| ledger.names = names(root));
    }

    pub(super) fn after_names(&mut self, node: NodeId, time: Time, root: &Rc<Inode>) {
        self.edit(|ledger| {
            let before = std::mem::replace(&mut ledger.names, names(root));
            let paths = before.keys().chain(ledger.names.keys()).cloned();
            let mut harmed = BTreeSet::new();
            for path in BTreeSet::from_iter(paths) {
                let (harm, directory) = match (before.get(&path), ledger.names.get(&path)) {
                    (Some(old), None) => (Harm::Vanished, old.1),
                    (None, Some(new)) => (Harm::Returned, new.1),
                    (Some(old), Some(new)) if old.0 != new.0 => (Harm::Reverted, old.1),
                    _ => continue,
                };
                // What is in a directory shares its fate.
                let parent = path.rsplit_once('/').map_or("", |(parent, _)| parent);
                if !harmed.contains(parent) {
                    ledger.add(node, time, path.clone(), harm, directory);
                }
                harmed.insert(path);
            }
        });
    }

    pub(super) fn before_file(&mut self, content: &Content) {
        self.edit(|ledger| ledger.unsynced = (differing(content), content.durable.size));
    }

    /// Call it while the cache still has what the program wrote.
    pub(super) fn after_file(&mut self, node: NodeId, time: Time, inode: u64, content: &Content) {
        self.edit(|ledger| {
            let (lost, sizes) = (
                differing(content),
                [content.cached.size, content.durable.size],
            );
            if lost.is_empty() && sizes[0] == sizes[1] {
                return;
            }
            let is_torn = (&ledger.unsynced.0, ledger.unsynced.1) != (&lost, sizes[1]);
            let path = ledger.names.iter().find(|(_, (own, _))| *own == inode);
            let path = path.map(|(path, _)| path.clone()).unwrap_or_default();
            let harm = Harm::Data {
                lost,
                sizes,
                is_torn,
            };
            ledger.add(node, time, path, harm, inode);
        });
    }
}

impl Ledger {
    fn add(&mut self, node: NodeId, time: Time, path: String, harm: Harm, synced: u64) {
        let syncs = [Some(synced), None].map(|what| self.synced.get(&(node, what)).copied());
        self.losses.push(Loss {
            time,
            node,
            path,
            harm,
            last_sync: syncs[0].max(syncs[1]),
        });
    }
}

fn names(root: &Rc<Inode>) -> Names {
    let (mut names, mut unread) = (Names::new(), vec![(String::new(), root.clone())]);
    let mut seen = BTreeSet::new();
    while let Some((path, inode)) = unread.pop() {
        let Some(directory) = inode.directory().ok().filter(|_| seen.insert(inode.number)) else {
            continue;
        };
        for (name, child) in &directory.cached {
            let path = format!("{path}/{}", String::from_utf8_lossy(name));
            names.insert(path.clone(), (child.number, inode.number));
            unread.push((path, child.clone()));
        }
    }
    names
}

/// The bytes of the cached file that the durable one lacks, or has otherwise.
fn differing(
    Content {
        cached, durable, ..
    }: &Content,
) -> Vec<Range<u64>> {
    let mut ranges: Vec<Range<u64>> = Vec::new();
    let mut add = |range: Range<u64>| match ranges.last_mut() {
        Some(last) if range.start < last.end + GAP => last.end = range.end,
        _ => ranges.push(range),
    };
    let shared = cached.size.min(durable.size);
    let indices = BTreeSet::from_iter(cached.sectors.indices().chain(durable.sectors.indices()));
    for index in indices.into_iter().filter(|index| index * SECTOR < shared) {
        if cached.sectors.get(index) == durable.sectors.get(index) {
            continue;
        }
        let (start, mut bytes) = (index * SECTOR, [[0; SECTOR as usize]; 2]);
        let len = (cached.read(start, &mut bytes[0])).min(durable.read(start, &mut bytes[1]));
        let places = (0..len).filter(|place| bytes[0][*place] != bytes[1][*place]);
        places.for_each(|place| add(start + place as u64..start + place as u64 + 1));
    }
    if shared < cached.size {
        add(shared..cached.size);
    }
    ranges
}

impl Kernel {
    /// From now on, keeps what each power loss takes.
    pub fn note_losses(&mut self, aside: Aside) {
        self.storage.losses.aside = Some(aside);
    }

    /// What was kept, in order.
    pub fn losses(&self) -> &[Loss] {
        &self.storage.losses.ledger.losses
    }
}
