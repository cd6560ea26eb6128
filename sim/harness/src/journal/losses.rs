//! What power losses took, from the kernel to the run's result.

use seedbed_engine::loss::{Harm, Loss};
use seedbed_kernel::{self as kernel, Time, try_with, with};

use crate::host::aside;

pub(super) fn start() {
    with(|kernel| kernel.note_losses(|work| aside(work)));
}

pub(super) fn take() -> Vec<Loss> {
    let all = try_with(|kernel| {
        let loss = |loss: &kernel::Loss| Loss {
            time: loss.time.since_start(),
            node: kernel.name(loss.node).to_string(),
            path: loss.path.clone(),
            harm: harm(loss.harm.clone()),
            last_sync: loss.last_sync.map(Time::since_start),
        };
        kernel.losses().iter().map(loss).collect()
    });
    all.unwrap_or_default()
}

fn harm(harm: kernel::Harm) -> Harm {
    match harm {
        kernel::Harm::Vanished => Harm::Vanished,
        kernel::Harm::Returned => Harm::Returned,
        kernel::Harm::Reverted => Harm::Reverted,
        kernel::Harm::Data {
            lost,
            sizes,
            is_torn,
        } => Harm::Data {
            lost,
            sizes,
            is_torn,
        },
    }
}
