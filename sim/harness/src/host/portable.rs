//! Inside a run on a plain thread, where only Seedbed's own APIs are simulated.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use seedbed_engine::failure::{Frame, Wait};
use seedbed_kernel::{Exit, NodeId, Process};

pub(crate) fn start_process(
    _: Process,
    _: Vec<OsString>,
    _: Vec<(OsString, OsString)>,
    _: Rc<dyn Fn() -> Exit>,
) -> Result<(), String> {
    Err("a process node needs x86-64 Linux with glibc and seedbed's `linux` feature; `.task` works anywhere".into())
}

/// No node can have one here.
#[derive(Default)]
pub(crate) struct Programs(());

impl Programs {
    fn refuse<T>(&self) -> Result<T, String> {
        Err("a program node needs x86-64 Linux with glibc and seedbed's `linux` feature; `.task` works anywhere".into())
    }

    pub(crate) fn find(&self, _: &OsStr, _: &str) -> Result<PathBuf, String> {
        self.refuse()
    }

    pub(crate) fn furnish(&self, _: NodeId, _: &str, _: Option<&str>) -> Result<(), String> {
        self.refuse()
    }

    pub(crate) fn start(
        &self,
        _: Process,
        _: &[PathBuf],
        _: Vec<OsString>,
        _: Vec<(OsString, OsString)>,
    ) -> Result<(), String> {
        self.refuse()
    }

    pub(crate) fn stop(&self, _: NodeId) {}

    pub(crate) fn end(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

pub(crate) fn start_real_tokio() -> Option<tokio::runtime::Handle> {
    None
}

/// There are no simulated threads, so each request is handled in the step that sends it.
pub(crate) fn on_its_own_thread<Request: 'static, Handler: FnMut(Request) + 'static>(
    _: &str,
    make: impl FnOnce() -> Handler + 'static,
) -> Box<dyn FnMut(Request)> {
    Box::new(make())
}

/// A `HashMap` prints in another order each time here, which would not be the run's fault.
pub(crate) fn digest(_: fmt::Arguments<'_>) -> u64 {
    0
}

/// Only probes that were reached are known here.
pub(crate) fn probe_names() -> impl Iterator<Item = &'static str> {
    std::iter::empty()
}

pub(crate) fn uncontrolled() -> Vec<String> {
    vec![
        "std's clocks, entropy, files, sockets and threads, and statics, as the Linux shim is off"
            .into(),
    ]
}

pub(crate) fn aside<R>(work: impl FnOnce() -> R) -> R {
    work()
}

pub(crate) use {aside as on_host, aside as unswitched};

pub(crate) fn vet_captures<F>(_: &F) -> Result<(), String> {
    Ok(())
}

pub(crate) fn describe_threads(_: &mut BTreeMap<u64, Wait>, _: bool) {}

pub(crate) fn use_side_heap() {}

pub(crate) fn offer_switch() {}

pub(crate) fn before_reading(_: NodeId) {}

pub(crate) fn before_stop(_: NodeId) {}

/// There are no threads here, and so no sites.
#[derive(Clone, Copy)]
pub(crate) enum Sites {}

pub(crate) struct SiteGroup {
    pub(crate) name: u64,
    pub(crate) atomic: &'static [u32],
    pub(crate) plain: &'static [u32],
}

impl Sites {
    pub(crate) fn groups(self) -> std::iter::Empty<SiteGroup> {
        match self {}
    }

    pub(crate) fn count(self) -> u32 {
        match self {}
    }

    pub(crate) fn group_of(self, _: u32) -> usize {
        match self {}
    }

    pub(crate) fn is_plain(self, _: u32) -> bool {
        match self {}
    }

    pub(crate) fn plain_near(self, _: u32, _: u32) -> std::iter::Empty<u32> {
        match self {}
    }

    pub(crate) fn offset(self, _: u32) -> u32 {
        match self {}
    }

    pub(crate) fn at_offset(self, _: u32) -> Option<u32> {
        match self {}
    }
}

pub(crate) fn observe_switches(
    _: impl Fn(NodeId, Option<Sites>),
    _: impl Fn(Option<u32>) -> Option<Duration>,
) {
}

pub(crate) fn arm_site(_: u32) {}

pub(crate) use arm_site as disarm_site;

pub(crate) fn watch_sites(_: &[u32], _: usize) {}

pub(crate) fn unwatch_sites(_: &[u32]) {}

pub(crate) fn watch_calls(_: bool) {}

pub(crate) fn held_callers(_: u64) -> Vec<Frame> {
    Vec::new()
}

pub(crate) fn has_spinner() -> bool {
    false
}
