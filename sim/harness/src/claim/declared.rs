//! The link-time registry in which a worker finds a claim.

use futures::future::LocalBoxFuture;

use crate::error::sealed::IntoResult;
use crate::{Claim, Ending, Result, Sim};

/// Every claim of this binary.
#[linkme::distributed_slice]
pub static CLAIMS: [Declared];

/// What the attribute knows about a claim.
#[derive(Debug)]
pub struct Declared {
    /// Its path, with the crate's name first.
    pub name: &'static str,
    /// Its package's name.
    pub package: &'static str,
    /// Its package's folder.
    pub package_dir: &'static str,
    /// The name of its binary target, if it is in one.
    pub binary: Option<&'static str>,
    /// Whether libtest runs it.
    pub is_test: bool,
    /// Whether it was built with debug assertions.
    pub is_debug: bool,
    /// For `cargo seedbed`, which finds claims by looking for these in the executable.
    pub label: &'static str,
    /// Begins one run.
    pub body: fn(Sim) -> LocalBoxFuture<'static, Result>,
}

impl Declared {
    /// The claim, with default options.
    pub fn claim(&'static self) -> Claim {
        Claim::new(self)
    }

    pub(crate) fn place_in_registry(&self) -> usize {
        // By address, as claims that one macro makes can share their name and their line.
        let is_this = |other: &Self| std::ptr::eq(other, self);
        CLAIMS
            .iter()
            .position(is_this)
            .expect("the attribute registered it")
    }
}

/// Gives every claim's body one type.
pub fn erase(body: impl Future<Output: Ending> + 'static) -> LocalBoxFuture<'static, Result> {
    Box::pin(async { body.await.into_result() })
}
