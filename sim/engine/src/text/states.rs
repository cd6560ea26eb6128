//! The states of nodes that had to converge, and how they differ.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::phrase::{count, listed};
use crate::failure::SharedState;

const STATES_SHOWN: usize = 6;
const ITEMS_SHOWN: usize = 6;
const LETTERS_AT_EACH_END: usize = 120;

pub(super) fn held(states: &[SharedState]) -> String {
    let mut text = String::new();
    for one in states.iter().take(STATES_SHOWN) {
        let _ = write!(text, "\n{}: {}", listed(&one.nodes), brief(&one.state));
    }
    match states.len().saturating_sub(STATES_SHOWN) {
        0 if states.len() == 1 && states[0].nodes.len() > 1 => text + "\nThe states are equal.",
        0 => text,
        more => text + &format!("\nand {}", count(more, "other state")),
    }
}

/// Each state against the first, by the items of their `Debug` forms.
pub(super) fn differences(states: &[SharedState]) -> String {
    let Some((first, others)) = states.split_first() else {
        return String::new();
    };
    let line = |other: &SharedState| {
        let [base, node] = [first, other].map(|one| one.nodes.first().map_or("", String::as_str));
        match (
            beyond(&other.state, &first.state),
            beyond(&first.state, &other.state),
        ) {
            (None, None) => format!("\n{node} has the items of {base} in another order"),
            (Some(more), None) => format!("\n{node} has {more}, which {base} lacks"),
            (None, Some(less)) => format!("\n{node} lacks {less}, which {base} has"),
            (Some(more), Some(less)) => format!("\n{node} has {more} where {base} has {less}"),
        }
    };
    others.iter().take(STATES_SHOWN - 1).map(line).collect()
}

/// The items that `state` has more often than `other`.
fn beyond(state: &str, other: &str) -> Option<String> {
    let mut spare = BTreeMap::new();
    items(other).for_each(|item| *spare.entry(item).or_insert(0) += 1);
    let extra = Vec::from_iter(items(state).filter(|item| {
        let left = spare.entry(item).or_insert(0);
        *left -= 1;
        *left < 0
    }));
    let shown = extra.iter().take(ITEMS_SHOWN);
    let shown = listed(shown.map(|item| format!("`{}`", brief(item))));
    match extra.len().saturating_sub(ITEMS_SHOWN) {
        0 => (!extra.is_empty()).then_some(shown),
        more => Some(format!("{shown} and {more} more")),
    }
}

fn items(state: &str) -> impl Iterator<Item = &str> {
    let items = state.split([',', '[', ']', '{', '}']).map(str::trim);
    items.filter(|item| !item.is_empty())
}

fn brief(text: &str) -> String {
    if text.len() <= 3 * LETTERS_AT_EACH_END {
        return text.into();
    }
    let head = text.floor_char_boundary(LETTERS_AT_EACH_END);
    let tail = text.ceil_char_boundary(text.len() - LETTERS_AT_EACH_END);
    format!("{} ... {}", &text[..head], &text[tail..])
}
