//! Real tokio for the test's own node, so that a claim can use the system's client library.
//!
//! A simulated thread drives a runtime. The claim and its clients stay the kernel's tasks, and
//! enter that runtime's context each time that they are polled. Other nodes' tasks never do, or
//! their sockets would belong to the test's node.

use std::pin::pin;

use seedbed_kernel::Origin;
use tokio::runtime::{Builder, Handle};

use crate::{Sim, platform};

pub(crate) const DRIVER: &str = "the thread that drives real tokio";

pub(crate) fn start() -> Option<Handle> {
    let runtime = platform::HAS_SHIM.then(|| Builder::new_current_thread().enable_all().build())?;
    let runtime = runtime.expect("the shim serves the calls that tokio starts with");
    let handle = runtime.handle().clone();
    spawn_thread(DRIVER, move || runtime.block_on(std::future::pending()));
    Some(handle)
}

/// Starts a simulated thread that logs as the test does.
pub(crate) fn spawn_thread(name: &str, body: impl FnOnce() + 'static) {
    let logger = tracing::dispatcher::get_default(Clone::clone);
    platform::spawn_thread(Origin::Named(name.into()), move || {
        tracing::dispatcher::with_default(&logger, body)
    });
}

impl Sim {
    pub(crate) fn with_real_tokio<F: Future>(
        &self,
        future: F,
    ) -> impl Future<Output = F::Output> + use<F> {
        let runtime = self.0.real_tokio.get_or_init(start).clone();
        async move {
            let mut future = pin!(future);
            std::future::poll_fn(|cx| {
                let _context = runtime.as_ref().map(Handle::enter);
                future.as_mut().poll(cx)
            })
            .await
        }
    }
}
