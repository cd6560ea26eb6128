//! One page that needs no network. The templates escape every value, and the scripts write only
//! text nodes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use minijinja::{Environment, UndefinedBehavior, Value, context};

use super::Sheet;
use crate::output::count;
use crate::provenance::Provenance;
use crate::story::Story;

const TEMPLATES: [(&str, &str); 7] = [
    ("page.html", include_str!("page/page.html")),
    ("sweep.html", include_str!("page/sweep.html")),
    ("attention.html", include_str!("page/attention.html")),
    ("story.html", include_str!("page/story.html")),
    ("timeline.html", include_str!("page/timeline.html")),
    ("failure.html", include_str!("page/failure.html")),
    ("history.html", include_str!("page/history.html")),
];
const STYLE: &str = include_str!("page/style.css");
/// Each may use those before it.
const SCRIPT: &str = concat!(
    include_str!("page/draw.js"),
    include_str!("page/witness.js"),
    include_str!("page/charts.js"),
    include_str!("page/ruler.js"),
    include_str!("page/run.js"),
    include_str!("page/plot.js"),
    include_str!("page/panels.js"),
    include_str!("page/steering.js"),
    include_str!("page/timeline.js"),
    include_str!("page/sharing.js"),
    include_str!("page/start.js"),
);

fn render(template: &str, values: Value) -> Result<String> {
    let mut engine = Environment::new();
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    for (name, source) in TEMPLATES {
        engine.add_template(name, source)?;
    }
    engine.add_global("style", Value::from_safe_string(STYLE.into()));
    engine.add_global("script", Value::from_safe_string(SCRIPT.into()));
    engine.add_filter("count", |number: u64, noun: &str| count(number, noun));
    engine.add_filter("seconds", |nanos: u64| {
        format!("{:.3} s", nanos as f64 / 1e9)
    });
    engine.add_filter("instant", |nanos: u64| {
        format!("{:.6} s", nanos as f64 / 1e9)
    });
    engine.add_filter("promise", promise);
    engine.add_function("label", seedbed_engine::text::label);
    Ok(engine.get_template(template)?.render(values)?)
}

/// A claim is named after its promise.
fn promise(claim: &str) -> String {
    claim.rsplit("::").next().unwrap_or(claim).replace('_', " ")
}

pub fn sweep(sheet: &Sheet) -> Result<String> {
    let claims = sheet.summary.claims.iter();
    let kinds = claims.flat_map(|claim| claim.evidence.landed.keys());
    let kinds: BTreeSet<_> = kinds.collect();
    let (summary, details) = (&sheet.summary, &sheet.details);
    let headline = summary.headline();
    let (mut unexpected, mut expected) = (Vec::new(), Vec::new());
    for (claim, details) in summary.claims.iter().zip(details) {
        for (failure, detail) in claim.failures.iter().zip(details) {
            let is_known = failure.is_expected && !failure.is_flaky;
            let list = if is_known {
                &mut expected
            } else {
                &mut unexpected
            };
            list.push((claim, failure, detail));
        }
    }
    unexpected.sort_by_key(|(claim, ..)| Reverse(claim.verdict));
    let provenance = &sheet.provenance;
    let values = context! { summary, details, kinds, headline, unexpected, expected, provenance };
    render("sweep.html", values)
}

/// Steps can be left out of a repro, and not of a seed.
pub fn failure(
    story: &Story,
    command: &str,
    has_repro: bool,
    provenance: &Provenance,
) -> Result<String> {
    render(
        "failure.html",
        context! { story, command, has_repro, provenance },
    )
}

pub fn history(
    name: &str,
    result: &serde_json::Value,
    lines: &BTreeMap<usize, u64>,
) -> Result<String> {
    render("history.html", context! { name, result, lines })
}
