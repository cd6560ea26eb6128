//! The executable's sites, in memory that all workers share with their runs.
//!
//! The first run that needs them has them found by a process of its own. So that run is like any
//! other, and a program with one thread never pays.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use seedbed_kernel::hash_bytes;

use super::decode::{Decoded, decode};
use super::site::{Kind, Site};
use super::table_memory::{self, ADDRESS, SIZE};
use crate::aside::on_host;
use crate::fatal::own_limit;
use crate::image::Layout;
use crate::raw::{self, exit_now};

const MOST_SITES: usize = 1 << 19;
const MOST_FUNCTIONS: usize = 1 << 18;
const MOST_GROUPS: usize = 1 << 12;

#[derive(Clone, Copy)]
struct Group {
    name: u64,
    /// Where its sites of each kind begin in `by_group`, and where the last end.
    bounds: [u32; 4],
}

/// All zeros until it is filled.
struct Table {
    is_filled: AtomicBool,
    shared: Shared,
}

const _: () = assert!(size_of::<Table>() <= SIZE);
const TABLE: *mut Table = ADDRESS as *mut Table;

/// Only the counted start of each array is ever read.
struct Shared {
    counts: [usize; 3],
    sites: [std::mem::MaybeUninit<Site>; MOST_SITES],
    by_group: [u32; MOST_SITES],
    functions: [[u32; 2]; MOST_FUNCTIONS],
    groups: [Group; MOST_GROUPS],
}

/// The instructions before which a thread can be held, numbered in the order of their addresses.
#[derive(Clone, Copy)]
pub struct Sites {
    pub(super) all: &'static [Site],
    by_group: &'static [u32],
    functions: &'static [[u32; 2]],
    groups: &'static [Group],
}

/// The sites of one crate.
pub struct SiteGroup {
    /// The hash of its name. Closures that are inlined into std count as `std`, and all C as `C`.
    pub name: u64,
    /// Locks and atomics.
    pub atomic: &'static [u32],
    /// Other loads and stores.
    pub plain: &'static [u32],
    pub(super) pauses: &'static [u32],
}

impl Sites {
    /// There are none if the executable has no symbols.
    pub(super) fn load() -> Self {
        if !(table_memory::is_mapped() && (is_filled() || fill_in_a_child() && is_filled())) {
            own_limit(format_args!(
                "the executable's locks and atomics could not be listed; if `ulimit -u` or \
                 `ulimit -v` is set, raise it"
            ));
        }
        // SAFETY: it is never written again, and so many sites have been.
        let (shared, all) = unsafe {
            let shared = &(*TABLE).shared;
            (shared, shared.sites[..shared.counts[0]].assume_init_ref())
        };
        Self {
            all,
            by_group: &shared.by_group,
            functions: &shared.functions[..shared.counts[1]],
            groups: &shared.groups[..shared.counts[2]],
        }
    }

    /// One for each crate.
    pub fn groups(self) -> impl Iterator<Item = SiteGroup> {
        self.groups.iter().map(move |group| {
            let of = |kind: Kind| {
                let (start, end) = (group.bounds[kind as usize], group.bounds[kind as usize + 1]);
                &self.by_group[start as usize..end as usize]
            };
            SiteGroup {
                name: group.name,
                atomic: of(Kind::Atomic),
                plain: of(Kind::Plain),
                pauses: of(Kind::Pause),
            }
        })
    }

    /// How many there are.
    pub fn count(self) -> u32 {
        self.all.len() as u32
    }

    /// The place among [`groups`](Self::groups) of that of `site`.
    pub fn group_of(self, site: u32) -> usize {
        self.all[site as usize].group.into()
    }

    /// Whether `site` is no lock and no atomic instruction.
    pub fn is_plain(self, site: u32) -> bool {
        self.all[site as usize].kind == Kind::Plain
    }

    /// The plain sites of the function of `site`, up to `reach` places from it.
    pub fn plain_near(self, site: u32, reach: u32) -> impl Iterator<Item = u32> {
        let function = self.function_at(self.offset(site)).unwrap_or_default();
        (site.saturating_sub(reach)..(site + reach + 1).min(self.all.len() as u32))
            .filter(move |other| self.is_plain(*other) && function.contains(&self.offset(*other)))
    }

    /// All sites of the function of `site`.
    pub(super) fn in_function_of(self, site: u32) -> Range<u32> {
        let function = self.function_at(self.offset(site)).unwrap_or_default();
        let first_from = |offset| self.all.partition_point(|it| it.offset < offset) as u32;
        first_from(function.start)..first_from(function.end)
    }

    /// How far into the executable `site` is.
    pub fn offset(self, site: u32) -> u32 {
        self.all[site as usize].offset
    }

    /// The site that is so far into the executable, unless that is a spin loop's or none.
    pub fn at_offset(self, offset: u32) -> Option<u32> {
        self.find(offset)
            .filter(|site| self.all[*site as usize].kind != Kind::Pause)
    }

    pub(super) fn find(self, offset: u32) -> Option<u32> {
        // Every trap comes here, and std's search is slow in a debug build.
        let (mut low, mut high) = (0, self.all.len());
        while low < high {
            let middle = (low + high) / 2;
            match self.all[middle].offset {
                found if found == offset => return Some(middle as u32),
                found if found < offset => low = middle + 1,
                _ => high = middle,
            }
        }
        None
    }

    /// `None` if no thread may be held there.
    pub(super) fn function_at(self, offset: u32) -> Option<Range<u32>> {
        let place = self.functions.partition_point(|[_, end]| *end <= offset);
        let [start, end] = *self.functions.get(place)?;
        (start <= offset).then_some(start..end)
    }

    /// The offsets between which all sites lie.
    pub(super) fn span(self) -> Range<usize> {
        let ends = self.functions.first().zip(self.functions.last());
        ends.map_or(0..0, |(first, last)| first[0] as usize..last[1] as usize)
    }
}

/// The table must be mapped.
fn is_filled() -> bool {
    // SAFETY: it is, and no reference covers the flag but those to the flag itself.
    unsafe { (*TABLE).is_filled.load(Acquire) }
}

fn fill_in_a_child() -> bool {
    // SAFETY: this process has one OS thread, and the child only fills the table, under its lock.
    on_host(|| unsafe {
        // A debugger that follows forks must stay with the run.
        let flags = (libc::CLONE_UNTRACED | libc::SIGCHLD) as usize;
        match raw::syscall(libc::SYS_clone, [flags]) {
            0 => {
                // A panic or a crash here must not answer for the run.
                raw::syscall(libc::SYS_close, [1]);
                if table_memory::lock()
                    && !is_filled()
                    && let Ok(Ok(decoded)) = std::panic::catch_unwind(decode_this_executable)
                {
                    fill(&mut (*TABLE).shared, decoded);
                    (*TABLE).is_filled.store(true, Release);
                }
                exit_now(0)
            }
            child => child > 0 && raw::syscall(libc::SYS_wait4, [child as usize]) == child,
        }
    })
}

fn decode_this_executable() -> std::io::Result<Decoded> {
    Ok(decode(&crate::own_file::map()?, Layout::get().bias).unwrap_or_default())
}

fn fill(shared: &mut Shared, mut decoded: Decoded) {
    // A huge executable keeps an even share of its plain sites.
    while decoded.sites.len() > MOST_SITES {
        let has_plain = decoded.sites.iter().any(|site| site.kind == Kind::Plain);
        let mut turns = [true, false].into_iter().cycle();
        (decoded.sites)
            .retain(|it| has_plain && it.kind != Kind::Plain || turns.next() == Some(true));
    }
    let mut lists = vec![[const { Vec::new() }; 3]; decoded.groups.len()];
    for (site, number) in decoded.sites.iter().zip(0..) {
        shared.sites[number as usize].write(*site);
        lists[usize::from(site.group)][site.kind as usize].push(number);
    }
    let mut end = 0;
    for ((group, name), lists) in shared.groups.iter_mut().zip(&decoded.groups).zip(lists) {
        (group.name, group.bounds[0]) = (hash_bytes(name.as_bytes()), end as u32);
        for (list, bound) in lists.iter().zip(&mut group.bounds[1..]) {
            shared.by_group[end..][..list.len()].copy_from_slice(list);
            end += list.len();
            *bound = end as u32;
        }
    }
    let functions = decoded.functions.len().min(MOST_FUNCTIONS);
    shared.functions[..functions].copy_from_slice(&decoded.functions[..functions]);
    shared.counts = [decoded.sites.len(), functions, decoded.groups.len()];
}
