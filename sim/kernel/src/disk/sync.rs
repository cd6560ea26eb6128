//! Syncs. One covers what was changed before it began, and makes none of it durable until it
//! completes. It completes even if its process is killed meanwhile, but not if the power goes.
//!
//! `fsync` and `fdatasync` are the same here, as the attributes that set them apart are always
//! durable.
//!
//! As on Linux since 4.13, each open file reports a failure once, whichever sync met it.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::task::{Poll, Waker};

use super::FileId;
use super::inode::Inode;
use super::journal::Subject;
use crate::agenda::Action;
use crate::rarity::Detail;
use crate::table::Key;
use crate::{Errno, EventKind, Kernel, Moment, NodeId, NodeState, Purpose, Waiters};

const SYNC: Purpose = Purpose::named("disk.sync");

/// Names a sync that has begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SyncId(Key);

pub(super) struct Sync {
    scope: Scope,
    outcome: Option<Result<(), Errno>>,
    /// Whether anyone will ask for the outcome.
    awaited: bool,
    waiters: Waiters,
}

/// Counts failed syncs, as Linux's `errseq_t` does.
#[derive(Clone, Copy, Default)]
pub(super) struct SyncErrors {
    count: u64,
    is_unreported: bool,
}

impl SyncErrors {
    /// How many a new open file need not report. It gets one that nobody has heard of.
    pub(super) fn before_opening(self) -> u64 {
        self.count - u64::from(self.is_unreported)
    }

    fn add(errors: &Cell<Self>) {
        errors.update(|old| Self {
            count: old.count + 1,
            is_unreported: true,
        });
    }

    fn report(errors: &Cell<Self>, seen: &mut u64) -> Result<(), Errno> {
        errors.update(|old| Self {
            is_unreported: false,
            ..old
        });
        match std::mem::replace(seen, errors.get().count) == *seen {
            true => Ok(()),
            false => Err(Errno::EIO),
        }
    }
}

#[derive(Clone)]
struct Scope {
    file: FileId,
    /// The bytes that it covers, if not all.
    part: Option<Range<u64>>,
    node: NodeId,
    inode: Rc<Inode>,
    label: Rc<str>,
    content_mark: u64,
    journal_mark: u64,
}

impl Kernel {
    fn scope(&mut self, file: FileId, part: Option<Range<u64>>) -> Result<Scope, Errno> {
        let open = self.storage.file(file)?;
        if !open.flags.read && !open.flags.write {
            return Err(Errno::EBADF);
        }
        let (node, inode, label) = (open.node, open.inode.clone(), open.label.clone());
        let content_mark = inode.content().map_or(0, |content| content.mark());
        Ok(Scope {
            file,
            part,
            node,
            inode,
            label,
            content_mark,
            journal_mark: self.disk(node).journal.mark(),
        })
    }

    fn carry_out(&mut self, scope: &Scope) -> Result<(), Errno> {
        if self.write_out(scope).is_err() {
            SyncErrors::add(&scope.inode.sync_errors);
            SyncErrors::add(&self.disk(scope.node).sync_errors);
        }
        // A process that is killed in a sync still sees it out.
        let unheard = &mut 0;
        let open = self.storage.file(scope.file);
        let seen = open.map_or(unheard, |open| &mut open.errors_seen[0]);
        SyncErrors::report(&scope.inode.sync_errors, seen)
    }

    fn write_out(&mut self, scope: &Scope) -> Result<(), Errno> {
        let Scope {
            part,
            node,
            inode,
            label,
            content_mark,
            journal_mark,
            ..
        } = scope;
        self.disk(*node).last_activity = self.now();
        if let Err(error) = self.sync_error(*node) {
            if let Ok(mut content) = inode.content() {
                match part {
                    Some(bytes) => content.settle_part(*content_mark, bytes, false),
                    None => content.drop_dirty(*content_mark),
                }
            }
            self.record(
                *node,
                EventKind::Damage,
                inode.number,
                format_args!("fails to sync {label}"),
            );
            return Err(error);
        }
        if let Ok(mut content) = inode.content() {
            match part {
                Some(bytes) => content.settle_part(*content_mark, bytes, true),
                None => content.make_durable(*content_mark),
            }
        }
        let disk = self.disk(*node);
        if inode.is_directory() {
            disk.journal
                .make_durable(*journal_mark, [Subject::Entries(inode.number)]);
        }
        if disk.settings.sync_keeps_name {
            // The directories that lead to it, too, or the name would lead nowhere.
            let holds_it = |above: &Rc<Inode>| {
                let entries = above.directory();
                entries.is_ok_and(|it| it.cached.values().any(|below| Rc::ptr_eq(below, inode)))
            };
            let parents = disk.root.tree().into_iter().filter(holds_it);
            let path = parents.flat_map(|parent| parent.ancestry());
            let path = Vec::from_iter(path.chain((inode.names.get() > 0).then(|| inode.clone())));
            disk.journal.make_durable(
                *journal_mark,
                path.iter().map(|step| Subject::Inode(step.number)),
            );
        }
        self.record(
            *node,
            EventKind::Sync,
            inode.number,
            format_args!("has synced {label}"),
        );
        (self.storage.losses).note_sync(*node, Some(inode.number), self.world.now);
        self.world.moment(*node, Moment::Sync, label, Detail::None);
        Ok(())
    }

    /// Begins to sync a file or a directory. Follow it with [`poll_sync`](Self::poll_sync) until
    /// that is ready, or with [`forget_sync`](Self::forget_sync).
    pub fn begin_sync(&mut self, file: FileId) -> Result<SyncId, Errno> {
        self.begin_sync_of_part(file, None)
    }

    /// Like [`begin_sync`](Self::begin_sync), but promises only the bytes of `part`, if given.
    pub fn begin_sync_of_part(
        &mut self,
        file: FileId,
        part: Option<Range<u64>>,
    ) -> Result<SyncId, Errno> {
        let scope = self.scope(file, part)?;
        let latency = self.disk(scope.node).settings.sync;
        let due = self.now()
            + latency.draw(&mut self.world, scope.node, SYNC)
            + self.disk_slowness(scope.node);
        self.world
            .moment(scope.node, Moment::SyncStart, &scope.label, Detail::None);
        let node = scope.node;
        let id = SyncId(self.storage.syncs.insert(Sync {
            scope,
            outcome: None,
            awaited: true,
            waiters: Waiters::default(),
        }));
        self.disk(node).syncs.insert(id);
        self.world.at(due, Action::Sync(id));
        Ok(id)
    }

    pub(crate) fn complete_sync(&mut self, id: SyncId) {
        let Some(scope) = self.storage.syncs.get(id.0).map(|sync| sync.scope.clone()) else {
            return;
        };
        let outcome = self.carry_out(&scope);
        let sync = &mut self.storage.syncs[id.0];
        sync.outcome = Some(outcome);
        sync.waiters.wake_all();
        if !sync.awaited {
            self.remove_sync(id);
        }
    }

    /// The outcome of a sync, once. Until it has one, `waker` is left to hear of it.
    pub fn poll_sync(&mut self, id: SyncId, waker: &Waker) -> Poll<Result<(), Errno>> {
        let Some(sync) = self.storage.syncs.get_mut(id.0) else {
            return Poll::Ready(Err(Errno::EBADF));
        };
        let Some(outcome) = sync.outcome else {
            sync.waiters.add(waker);
            return Poll::Pending;
        };
        self.remove_sync(id);
        Poll::Ready(outcome)
    }

    /// Lets a sync complete with nobody to hear of it.
    pub fn forget_sync(&mut self, id: SyncId) {
        match self.storage.syncs.get_mut(id.0) {
            Some(sync) if sync.outcome.is_none() => sync.awaited = false,
            _ => self.remove_sync(id),
        }
    }

    fn remove_sync(&mut self, id: SyncId) {
        if let Some(sync) = self.storage.syncs.remove(id.0) {
            self.disk(sync.scope.node).syncs.remove(&id);
        }
    }

    pub(super) fn abandon_syncs(&mut self, node: NodeId) {
        for id in self.disk(node).syncs.clone() {
            if self.state(node) == NodeState::Off {
                self.remove_sync(id);
            }
            self.forget_sync(id);
        }
    }

    /// Syncs a file or a directory in no time, for a caller that cannot wait.
    pub fn sync_now(&mut self, file: FileId) -> Result<(), Errno> {
        self.sync_part_now(file, None)
    }

    /// Like [`sync_now`](Self::sync_now), but promises only the bytes of `part`, if given.
    pub fn sync_part_now(&mut self, file: FileId, part: Option<Range<u64>>) -> Result<(), Errno> {
        let scope = self.scope(file, part)?;
        self.carry_out(&scope)
    }

    /// `sync_file_range`. It flushes neither metadata nor the drive's cache, so it makes nothing
    /// durable.
    pub fn sync_range(&mut self, file: FileId) -> Result<(), Errno> {
        self.scope(file, None).map(drop)
    }

    /// `syncfs`: [`sync_disk`](Self::sync_disk), and then any failed sync on that disk that `file`
    /// has not reported this way.
    pub fn sync_disk_of(&mut self, file: FileId) -> Result<(), Errno> {
        let node = self.scope(file, None)?.node;
        self.sync_disk(node);
        let mut seen = self.storage.file(file)?.errors_seen[1];
        let outcome = SyncErrors::report(&self.disk(node).sync_errors, &mut seen);
        self.storage.file(file)?.errors_seen[1] = seen;
        outcome
    }

    fn fail_to_sync_disk(&mut self, node: NodeId) {
        let disk = self.disk(node);
        SyncErrors::add(&disk.sync_errors);
        for inode in disk.root.tree() {
            if let Some(mut content) = inode.content().ok().filter(|it| !it.pending.is_empty()) {
                let mark = content.mark();
                content.drop_dirty(mark);
                SyncErrors::add(&inode.sync_errors);
            }
        }
        self.record(
            node,
            EventKind::Damage,
            0,
            format_args!("fails to sync its disk"),
        );
    }

    /// `sync`: makes everything on the disk of `node` durable, in no time. It can fail, but has no
    /// way to say so.
    pub fn sync_disk(&mut self, node: NodeId) {
        if self.sync_error(node).is_err() {
            return self.fail_to_sync_disk(node);
        }
        let disk = self.disk(node);
        disk.journal.settle(|_| true);
        for inode in disk.root.tree() {
            if let Ok(mut content) = inode.content() {
                let mark = content.mark();
                content.make_durable(mark);
            }
        }
        self.record(
            node,
            EventKind::Sync,
            0,
            format_args!("has synced its disk"),
        );
        self.storage.losses.note_sync(node, None, self.world.now);
        self.world.moment(node, Moment::Sync, &"", Detail::None);
    }

    /// Up to where each sync that has begun covers the content of `inode`.
    pub(super) fn marks_of_syncs(&self, node: NodeId, inode: &Inode) -> Vec<u64> {
        let syncs = self.storage.disk(node).into_iter().flat_map(|it| &it.syncs);
        let scopes = syncs.map(|id| &self.storage.syncs[id.0].scope);
        let own = scopes.filter(|scope| scope.inode.number == inode.number);
        own.map(|scope| scope.content_mark).collect()
    }

    /// How many syncs have begun and not completed on `node`.
    pub fn syncs_in_flight(&self, node: NodeId) -> usize {
        let syncs = self
            .storage
            .disk(node)
            .into_iter()
            .flat_map(|disk| &disk.syncs);
        syncs
            .filter(|id| self.storage.syncs[id.0].outcome.is_none())
            .count()
    }
}
