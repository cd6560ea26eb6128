//! What a power loss took.

use std::ops::Range;

use super::phrase::{instant, listed};
use crate::loss::{Harm, Loss};

const RANGES_SHOWN: usize = 4;

pub(super) fn loss(loss: &Loss) -> String {
    let Loss { node, path, .. } = loss;
    let (harm, synced) = match &loss.harm {
        Harm::Vanished => ("is gone".into(), "its directory"),
        Harm::Returned => ("had been removed, and is back".into(), "its directory"),
        Harm::Reverted => (
            "is the file that had this name before".into(),
            "its directory",
        ),
        Harm::Data {
            lost,
            sizes,
            is_torn,
        } => (data(lost, *sizes, *is_torn), "it"),
    };
    let when = match loss.last_sync {
        Some(time) => format!("was last synced at {}", instant(time)),
        None => "was not synced in this run".into(),
    };
    format!("on {node}, {path} {harm}; {synced} {when}")
}

fn data(lost: &[Range<u64>], [before, after]: [u64; 2], is_torn: bool) -> String {
    let mut parts = Vec::from_iter(is_torn.then(|| "is torn".to_owned()));
    if !lost.is_empty() {
        let shown = lost.iter().take(RANGES_SHOWN);
        let shown = listed(shown.map(|range| format!("{range:?}")));
        parts.push(match lost.len().saturating_sub(RANGES_SHOWN) {
            0 => format!("has lost bytes {shown}"),
            more => format!("has lost bytes {shown} and {more} more"),
        });
    }
    parts.extend((before != after).then(|| format!("is {after} bytes long, not {before}")));
    parts.join(", and ")
}
