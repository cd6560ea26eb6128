//! Carries out the disk's faults.

use seedbed_kernel::{DiskFault, DiskSettings, FaultId, Latency, NodeId, try_with, with};

use super::inject::{Undo, undo};
use super::kind::Kind;

fn faults(kind: &Kind) -> Vec<DiskFault> {
    vec![match *kind {
        Kind::IoErrors(chance) => {
            return vec![
                DiskFault::ReadError(chance.ratio()),
                DiskFault::WriteError(chance.ratio()),
            ];
        }
        Kind::FullDisk => DiskFault::Full { free: 0 },
        Kind::ShortWrites(chance) => DiskFault::ShortWrite(chance.ratio()),
        Kind::FailedSyncs(chance) => DiskFault::SyncError(chance.ratio()),
        Kind::MisdirectedWrites(chance) => DiskFault::MisdirectedWrite(chance.ratio()),
        Kind::BitRot => DiskFault::BitRot { under: None },
        Kind::SlowDisk { factor } | Kind::SlowNode { factor } => {
            let usual = DiskSettings::default().access;
            DiskFault::Slow(Latency::uniform(
                usual.least * (factor - 1),
                usual.most * (factor - 1),
            ))
        }
        _ => return Vec::new(),
    }]
}

pub(super) fn begin(id: FaultId, kind: &Kind, nodes: &[NodeId]) -> Undo {
    for fault in faults(kind) {
        with(|kernel| {
            nodes
                .iter()
                .for_each(|node| kernel.begin_disk_fault(id, *node, fault.clone()))
        });
    }
    undo(move || try_with(|kernel| kernel.end_disk_fault(id)).unwrap_or_default())
}

pub(super) fn wipe(id: FaultId, node: NodeId) {
    with(|kernel| kernel.begin_disk_fault(id, node, DiskFault::Wipe));
}
