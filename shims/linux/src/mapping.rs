//! Mapped files.
//!
//! The pages are a real anonymous file's, so that mappings of one file agree and a touch beyond its
//! end is a `SIGBUS`. What the program stored there is found by comparing, and written to the
//! simulated page cache before anything could tell: a read, a sync, an unmapping, a crash.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use seedbed_kernel::{FileId, Kernel, NodeId, with};

use crate::abi::PAGE;
use crate::descriptor::file::File;
use crate::descriptor::open::Open;
use crate::guest::Answer;
use crate::host::{Host, Pages};

#[derive(Default)]
pub(crate) struct MappedFiles(RefCell<Vec<Mapped>>);

struct Mapped {
    node: NodeId,
    inode: u64,
    /// A mapping keeps its file open. This one can be written if any mapping may come to be.
    open: Rc<Open>,
    may_write: bool,
    /// Whether any mapping has been writable. Until then there are no stores to look for.
    is_writable: bool,
    pages: Box<dyn Pages>,
    /// What the pages held when they last agreed with the page cache.
    agreed: Vec<u8>,
    views: Vec<View>,
}

/// Whole pages of one process's addresses.
#[derive(Clone)]
pub(crate) struct Span {
    process: i32,
    pub(crate) addresses: Range<usize>,
}

impl Span {
    pub(crate) fn new(process: i32, start: usize, len: usize) -> Self {
        let len = len.checked_next_multiple_of(PAGE).unwrap_or(len);
        Self {
            process,
            addresses: start..start.saturating_add(len),
        }
    }
}

/// Where a part of the file shows.
#[derive(Clone)]
struct View {
    span: Span,
    /// Where the file's first byte would be.
    origin: usize,
}

impl View {
    fn new(span: Span, offset: usize) -> Self {
        Self {
            origin: span.addresses.start.wrapping_sub(offset),
            span,
        }
    }

    /// The part of the file that it shows within `range`.
    fn offsets(&self, range: &Span) -> Option<Range<usize>> {
        let (own, other) = (&self.span.addresses, &range.addresses);
        let (start, end) = (own.start.max(other.start), own.end.min(other.end));
        (start < end && self.span.process == range.process)
            .then(|| start.wrapping_sub(self.origin)..end.wrapping_sub(self.origin))
    }
}

impl Mapped {
    fn id(&self) -> FileId {
        self.open.file().expect("only files are mapped").id
    }

    fn offsets(&self, range: &Span) -> Vec<Range<usize>> {
        self.views
            .iter()
            .filter_map(|view| view.offsets(range))
            .collect()
    }

    fn write_back(&mut self) -> Answer<()> {
        self.write_back_part(0..usize::MAX)
    }

    fn write_back_part(&mut self, offsets: Range<usize>) -> Answer<()> {
        if !self.is_writable {
            return Ok(());
        }
        let (id, now) = (self.id(), self.pages.read(self.agreed.len())?);
        for (place, (page, agreed)) in now
            .chunks(PAGE)
            .zip(self.agreed.chunks_mut(PAGE))
            .enumerate()
            .filter(|(place, _)| offsets.contains(&(place * PAGE)))
        {
            let mut done = if page == agreed { page.len() } else { 0 };
            while done < page.len() {
                done += with(|kernel| {
                    let offset = Some((place * PAGE + done) as u64);
                    through_cache(kernel, id, |kernel| {
                        kernel.write_file(id, offset, &page[done..])
                    })
                })?;
            }
            agreed.copy_from_slice(page);
        }
        Ok(())
    }

    fn follow_size(&mut self) -> Answer<()> {
        let size = with(|kernel| kernel.stat_file(self.id()))?.size as usize;
        self.agreed.resize(size, 0);
        self.pages.resize(size)
    }

    /// Takes everything from the page cache.
    fn load(&mut self) -> Answer<()> {
        self.follow_size()?;
        let id = self.id();
        with(|kernel| {
            through_cache(kernel, id, |kernel| {
                kernel.read_file(id, Some(0), &mut self.agreed)
            })
        })?;
        self.pages.write(0, &self.agreed)
    }

    fn forget(&mut self, gone: &Span) {
        let left = |View {
                        span: Span { process, addresses },
                        origin,
                    }| {
            let hole = if process == gone.process {
                &gone.addresses
            } else {
                &(0..0)
            };
            without(addresses, hole).map(move |addresses| View {
                span: Span { process, addresses },
                origin,
            })
        };
        self.views = self.views.drain(..).flat_map(left).collect();
    }
}

impl MappedFiles {
    fn with_file(&self, file: &File, act: impl FnOnce(&mut Mapped) -> Answer<()>) -> Answer<()> {
        let mut files = self.0.borrow_mut();
        let is_it = |mapped: &&mut Mapped| {
            mapped.inode == file.inode && mapped.node == with(|kernel| kernel.current_node())
        };
        files.iter_mut().find(is_it).map_or(Ok(()), act)
    }

    pub(crate) fn write_back(&self, file: &File) -> Answer<()> {
        self.with_file(file, Mapped::write_back)
    }

    pub(crate) fn follow_size(&self, file: &File) -> Answer<()> {
        self.with_file(file, Mapped::follow_size)
    }

    /// Shows in the mappings what `change` does, which is to write a part of `written` if that is
    /// known.
    pub(crate) fn around_change(
        &self,
        file: &File,
        written: Option<(u64, &[u8])>,
        change: impl FnOnce() -> Answer,
    ) -> Answer {
        self.write_back(file)?;
        let len = change()?;
        self.with_file(file, |mapped| {
            let Some((offset, data)) = written.filter(|_| file.flags() & libc::O_APPEND == 0)
            else {
                return mapped.load();
            };
            mapped.follow_size()?;
            mapped
                .agreed
                .iter_mut()
                .skip(offset as usize)
                .zip(&data[..len])
                .for_each(|(place, byte)| *place = *byte);
            mapped.pages.write(offset as usize, &data[..len])
        })?;
        Ok(len)
    }

    /// A failing disk loses the stores, as a failed write-back would.
    pub(crate) fn write_back_all(&self, node: NodeId) {
        for mapped in self
            .0
            .borrow_mut()
            .iter_mut()
            .filter(|mapped| mapped.node == node)
        {
            let _lost = mapped.write_back();
        }
    }

    pub(crate) fn end_node(&self, node: NodeId) {
        self.write_back_all(node);
        self.0.borrow_mut().retain(|mapped| mapped.node != node);
    }

    fn place_of(&self, range: &Span) -> Option<usize> {
        let overlaps = |view: &View| view.offsets(range).is_some();
        self.0
            .try_borrow()
            .ok()?
            .iter()
            .position(|mapped| mapped.views.iter().any(overlaps))
    }

    /// Gives the parts of files that `range` shows. Stores outside it stay where they are, so that
    /// power loss can still take them.
    pub(crate) fn write_back_range(&self, range: &Span) -> Answer<Vec<(Rc<Open>, Range<u64>)>> {
        let mut written = Vec::new();
        for mapped in self.0.borrow_mut().iter_mut() {
            for offsets in mapped.offsets(range) {
                written.push((
                    mapped.open.clone(),
                    offsets.start as u64..offsets.end as u64,
                ));
                mapped.write_back_part(offsets)?;
            }
        }
        Ok(written)
    }

    /// Has `show` map the pages of `open` from `offset` on, given their descriptor.
    pub(crate) fn map(
        &self,
        host: &dyn Host,
        open: &Rc<Open>,
        (may_write, is_writable): (bool, bool),
        offset: usize,
        show: impl FnOnce(usize) -> Answer<Span>,
    ) -> Answer {
        let (node, inode) = (with(|kernel| kernel.current_node()), open.file()?.inode);
        let files = &mut *self.0.borrow_mut();
        let known = files
            .iter()
            .position(|mapped| (mapped.node, mapped.inode) == (node, inode));
        if known.is_none() {
            let mut mapped = Mapped {
                node,
                inode,
                open: open.clone(),
                may_write: false,
                is_writable: false,
                pages: host.new_pages()?,
                agreed: Vec::new(),
                views: Vec::new(),
            };
            mapped.load()?;
            files.push(mapped);
        }
        let place = known.unwrap_or(files.len() - 1);
        let mapped = &mut files[place];
        if may_write && !mapped.may_write {
            (mapped.open, mapped.may_write) = (open.clone(), true);
        }
        mapped.is_writable |= is_writable;
        let shown = show(mapped.pages.descriptor());
        mapped
            .views
            .extend(shown.clone().map(|span| View::new(span, offset)));
        files.retain(|mapped| !mapped.views.is_empty());
        shown.map(|span| span.addresses.start)
    }

    /// Notes that `range` can now be stored to.
    pub(crate) fn allow_stores(&self, range: &Span) {
        // An allocator may make the call from inside another on these files.
        for mapped in self
            .0
            .try_borrow_mut()
            .iter_mut()
            .flat_map(|all| all.iter_mut())
        {
            let is_shown = mapped
                .views
                .iter()
                .any(|view| view.offsets(range).is_some());
            mapped.is_writable |= mapped.may_write && is_shown;
        }
    }

    /// Notes that what `range` showed now shows at `to`.
    pub(crate) fn moved(&self, range: &Span, to: Span) {
        if let Some(place) = self.place_of(range) {
            let mapped = &mut self.0.borrow_mut()[place];
            let offset = mapped.offsets(range)[0].start;
            mapped.forget(range);
            mapped.views.push(View::new(to, offset));
        }
    }

    /// Gives `child` each mapping that `parent` has.
    pub(crate) fn inherit(&self, parent: i32, child: i32) {
        for mapped in self.0.borrow_mut().iter_mut() {
            let mut copies = mapped.views.clone();
            copies.retain(|view| view.span.process == parent);
            copies.iter_mut().for_each(|view| view.span.process = child);
            mapped.views.extend(copies);
        }
    }

    pub(crate) fn unmap(&self, range: &Span) {
        while let Some(place) = self.place_of(range) {
            let files = &mut *self.0.borrow_mut();
            files[place].forget(range);
            if files[place].views.is_empty() {
                let _lost = files.remove(place).write_back();
            }
        }
    }
}

/// A mapping knows nothing of the `O_APPEND`, `O_SYNC` or `O_DIRECT` of its descriptor.
fn through_cache(
    kernel: &mut Kernel,
    id: FileId,
    act: impl FnOnce(&mut Kernel) -> Answer,
) -> Answer {
    let flags = kernel.file_flags(id)?;
    let own = *flags;
    (flags.append, flags.sync, flags.direct) = (false, false, false);
    let answer = act(kernel);
    *kernel.file_flags(id)? = own;
    answer
}

/// The parts of `range` that are not in `hole`.
pub fn without(
    range: Range<usize>,
    hole: &Range<usize>,
) -> impl Iterator<Item = Range<usize>> + use<> {
    let parts = [
        range.start..range.end.min(hole.start),
        range.start.max(hole.end)..range.end,
    ];
    parts.into_iter().filter(|part| !part.is_empty())
}
