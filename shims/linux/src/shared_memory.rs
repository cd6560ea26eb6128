//! Memory that several processes can see: where each has it, and System V's segments.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use seedbed_kernel::{NodeId, hash_bytes};

use crate::host::Pages;
use crate::mapping::without;

/// What a shared mapping shows.
#[derive(Clone)]
pub(crate) enum Shared {
    /// The pages that this process mapped at this address.
    Anonymous(i32, usize),
    /// This inode.
    File(NodeId, u64),
    Segment(Rc<Segment>),
}

pub(crate) struct Segment {
    pub(crate) id: i32,
    /// `IPC_PRIVATE` once it has been removed.
    pub(crate) key: Cell<i32>,
    pub(crate) size: usize,
    pub(crate) mode: u32,
    pub(crate) creator: i32,
    pub(crate) pages: Box<dyn Pages>,
}

/// The segments that can still be found. They end with their node's processes, as in a container.
#[derive(Default)]
pub(crate) struct Segments {
    pub(crate) by_id: RefCell<BTreeMap<(NodeId, i32), Rc<Segment>>>,
    pub(crate) made: Cell<i32>,
}

impl Segments {
    pub(crate) fn end_node(&self, node: NodeId) {
        self.by_id.borrow_mut().retain(|(own, _), _| *own != node);
    }
}

#[derive(Clone)]
struct Region {
    addresses: Range<usize>,
    /// Where the first byte of what it shows would be.
    origin: usize,
    shows: Shared,
}

/// One process's shared mappings.
#[derive(Clone, Default)]
pub(crate) struct SharedMemory(RefCell<Vec<Region>>);

impl SharedMemory {
    pub(crate) fn map(&self, addresses: Range<usize>, shows: Shared, offset: usize) {
        self.0.borrow_mut().push(Region {
            origin: addresses.start.wrapping_sub(offset),
            addresses,
            shows,
        });
    }

    pub(crate) fn unmap(&self, gone: &Range<usize>) {
        let left = |region: Region| {
            without(region.addresses.clone(), gone).map(move |addresses| Region {
                addresses,
                ..region.clone()
            })
        };
        let regions = self.0.take().into_iter().flat_map(left);
        self.0.replace(regions.collect());
    }

    #[inline]
    fn at(&self, address: usize) -> Option<Region> {
        let regions = self.0.borrow();
        (regions.iter().find(|it| it.addresses.contains(&address))).cloned()
    }

    pub(crate) fn moved(&self, from: &Range<usize>, to: Range<usize>) {
        if let Some(region) = self.at(from.start) {
            self.unmap(from);
            self.map(to, region.shows, from.start.wrapping_sub(region.origin));
        }
    }

    /// A name for the word at `address`, if it is shared, which is the same wherever it shows.
    #[inline]
    pub(crate) fn word_at(&self, address: usize) -> Option<usize> {
        let region = self.at(address)?;
        let name = match &region.shows {
            Shared::Anonymous(process, start) => [0, *process as u64, *start as u64],
            Shared::File(node, inode) => [1, node.index() as u64, *inode],
            Shared::Segment(segment) => [2, segment.id as u64, 0],
        };
        let first = hash_bytes(bytemuck::bytes_of(&name)) as usize;
        Some(first.wrapping_add(address.wrapping_sub(region.origin)))
    }

    /// Each segment that it has attached, and where.
    pub(crate) fn segments(&self) -> Vec<(Rc<Segment>, Range<usize>)> {
        let attached = |region: &Region| match &region.shows {
            Shared::Segment(segment) => Some((segment.clone(), region.addresses.clone())),
            _ => None,
        };
        self.0.borrow().iter().filter_map(attached).collect()
    }
}
