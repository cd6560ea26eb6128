//! What a node is to run, and how.

use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use seedbed_kernel::Exit;

use super::handle::Node;
use crate::error::{Ending, Result};

/// What happens when a node's program exits, fails or panics of its own accord.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// The run fails.
    #[default]
    Fail,
    /// It is a declared fail-stop: counted, and started again after 100 ms.
    Restart,
    /// Nothing more. A program that ended stays down; a panic ends only its task or thread.
    Allow,
}

pub(crate) type NodeFn = Rc<dyn Fn(Node) -> LocalBoxFuture<'static, Result>>;

pub(crate) fn node_fn<T: Ending>(call: impl AsyncFn(Node) -> T + 'static) -> NodeFn {
    let call = Rc::new(call);
    Rc::new(move |node| {
        let call = call.clone();
        async move { call(node).await.into_result() }.boxed_local()
    })
}

#[derive(Clone)]
pub(crate) enum Entry {
    Task(NodeFn),
    Process(Rc<dyn Fn() -> Exit>),
    /// As the test named it.
    Program(OsString),
}

pub(crate) type ForNode<T> = Box<dyn Fn(Node) -> Vec<T>>;

#[derive(Default)]
pub(crate) struct Spec {
    /// By version. Nodes begin with the first.
    pub(crate) entries: Vec<(String, Entry)>,
    pub(crate) args: Vec<ForNode<OsString>>,
    pub(crate) env: Vec<ForNode<(OsString, OsString)>>,
    /// Programs to run once, each with its arguments.
    pub(crate) preparations: Vec<(OsString, ForNode<OsString>)>,
    pub(crate) files: Vec<(PathBuf, Vec<u8>)>,
    pub(crate) host_paths: Vec<PathBuf>,
    pub(crate) tears_bytes: bool,
    pub(crate) sync_keeps_name: bool,
    pub(crate) cores: Option<usize>,
    pub(crate) zones: Vec<String>,
    pub(crate) ready: Option<NodeFn>,
    pub(crate) on_exit: Policy,
    pub(crate) on_error: Policy,
    pub(crate) on_panic: Policy,
    pub(crate) must_stop_within: Option<Duration>,
}

impl Spec {
    pub(crate) fn has_program(&self) -> bool {
        (self.entries.iter()).any(|(_, entry)| matches!(entry, Entry::Program(_)))
    }

    pub(super) fn args_of(&self, node: Node) -> impl Iterator<Item = OsString> {
        self.args.iter().flat_map(move |args| args(node))
    }

    pub(super) fn env_of(&self, node: Node) -> Vec<(OsString, OsString)> {
        self.env.iter().flat_map(|env| env(node)).collect()
    }
}
