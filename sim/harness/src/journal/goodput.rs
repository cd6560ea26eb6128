//! A load's requests over time, for the report to plot.

use std::collections::BTreeSet;
use std::time::Duration;

use seedbed_engine::timeline::{Span, Stretch, nanos};

const SECOND: u64 = 1_000_000_000;
/// A shorter stretch has too few requests to show a rate.
const SHORTEST: u64 = SECOND / 4;
const MOST_SECONDS: u64 = 2_000;

/// Stretches of about a second, cut where faults begin and end, so that none mixes before with after.
pub(super) fn stretches(requests: &[(Duration, bool)], faults: &[Span]) -> Vec<Stretch> {
    let (Some((first, _)), Some((last, _))) = (requests.first(), requests.last()) else {
        return Vec::new();
    };
    let (start, end) = (nanos(*first), nanos(*last) + 1);
    let step = (end - start).div_ceil(SECOND).div_ceil(MOST_SECONDS) * SECOND;
    let mut edges = BTreeSet::from([start, end]);
    let wanted = (faults.iter().map(|fault| fault.start))
        .chain(faults.iter().filter_map(|fault| fault.end))
        .chain((start / step..=end / step).map(|nth| nth * step));
    for edge in wanted.filter(|edge| (start..end).contains(edge)) {
        let near = edge.saturating_sub(SHORTEST)..edge + SHORTEST;
        if edges.range(near).next().is_none() {
            edges.insert(edge);
        }
    }
    let place = |time: u64| requests.partition_point(|(begun, _)| nanos(*begun) < time);
    let stretch = |(&start, &end): (&u64, &u64)| {
        let begun = &requests[place(start)..place(end)];
        Stretch {
            start,
            end,
            begun: begun.len() as u64,
            ok: begun.iter().filter(|(_, is_ok)| *is_ok).count() as u64,
        }
    };
    edges
        .iter()
        .zip(edges.iter().skip(1))
        .map(stretch)
        .collect()
}
