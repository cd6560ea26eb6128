//! Changes to directories that are not yet durable, and which of them can only survive together.
//!
//! Each change is atomic: a rename never leaves both names, or neither. Changes survive in any
//! order, but for what every journalling file system keeps so as not to lose a file that was safe:
//! changes to one name or one inode stay in order, a directory is emptied before it is removed, and
//! it exists before anything is moved into it.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::inode::Inode;

/// What two changes can have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Name(u64, Vec<u8>),
    /// The names of this inode.
    Inode(u64),
    /// The entries of this directory.
    Entries(u64),
    /// Where directories are. Moving them out of order could tie two into a loop.
    Layout,
}

/// Makes a name in a directory lead to an inode, or to nothing.
pub(super) struct Edit {
    pub(super) directory: Rc<Inode>,
    pub(super) name: Vec<u8>,
    pub(super) target: Option<Rc<Inode>>,
}

struct Change {
    serial: u64,
    edits: Vec<Edit>,
    touches: Vec<Subject>,
    /// It survives only if every earlier change that touches one of these does.
    needs: Vec<Subject>,
}

#[derive(Default)]
pub(super) struct Journal {
    pending: Vec<Change>,
    serial: u64,
}

impl Change {
    fn make_durable(&self) {
        for Edit {
            directory,
            name,
            target,
        } in &self.edits
        {
            if let Ok(mut directory) = directory.directory() {
                match target {
                    Some(target) => directory.durable.insert(name.clone(), target.clone()),
                    None => directory.durable.remove(name),
                };
            }
        }
    }
}

impl Journal {
    /// Carries out `edits` in the cache, as one change.
    pub(super) fn apply(&mut self, edits: Vec<Edit>) {
        let (mut ordered, mut touches, mut needs) = (Vec::new(), Vec::new(), Vec::new());
        for Edit {
            directory,
            name,
            target,
        } in &edits
        {
            ordered.push(Subject::Name(directory.number, name.clone()));
            touches.push(Subject::Entries(directory.number));
            if let Some(old) = directory
                .directory()
                .ok()
                .and_then(|entries| entries.cached.get(name).cloned())
            {
                ordered.push(Subject::Inode(old.number));
                needs.push(Subject::Entries(old.number));
            }
            if let Some(target) = target {
                ordered.push(Subject::Inode(target.number));
                if target.names.get() > 0 {
                    needs.extend(
                        directory
                            .ancestry()
                            .map(|above| Subject::Inode(above.number)),
                    );
                    ordered.extend(target.is_directory().then_some(Subject::Layout));
                }
            }
        }
        // A directory that only moves need not be emptied, nor its entries be durable.
        for moved in edits.iter().filter_map(|edit| edit.target.as_ref()) {
            needs.retain(|subject| *subject != Subject::Entries(moved.number));
        }
        for edit in &edits {
            edit.directory.set_entry(&edit.name, edit.target.as_ref());
        }
        touches.extend_from_slice(&ordered);
        needs.append(&mut ordered);
        self.pending.push(Change {
            serial: self.serial,
            edits,
            touches,
            needs,
        });
        self.serial += 1;
    }

    /// Names the present moment for a sync.
    pub(super) fn mark(&self) -> u64 {
        self.serial
    }

    pub(super) fn len(&self) -> usize {
        self.pending.len()
    }

    /// Makes durable each change before `mark` that touches one of `subjects`, and all they need.
    pub(super) fn make_durable(&mut self, mark: u64, subjects: impl IntoIterator<Item = Subject>) {
        let mut wanted: BTreeSet<_> = subjects.into_iter().collect();
        let mut chosen = BTreeSet::new();
        for change in self
            .pending
            .iter()
            .rev()
            .filter(|change| change.serial < mark)
        {
            if change
                .touches
                .iter()
                .any(|subject| wanted.contains(subject))
            {
                wanted.extend(change.needs.iter().cloned());
                chosen.insert(change.serial);
            }
        }
        let durable = self
            .pending
            .extract_if(.., |change| chosen.contains(&change.serial));
        durable.for_each(|change| change.make_durable());
    }

    /// Makes durable each change that `survives`, by its place, if all that it needs did. Forgets
    /// the others, and counts them.
    pub(super) fn settle(&mut self, mut survives: impl FnMut(usize) -> bool) -> usize {
        let (mut lost, mut count) = (BTreeSet::new(), 0);
        for (place, change) in self.pending.drain(..).enumerate() {
            if !change.needs.iter().any(|subject| lost.contains(subject)) && survives(place) {
                change.make_durable();
            } else {
                lost.extend(change.touches);
                count += 1;
            }
        }
        count
    }
}
