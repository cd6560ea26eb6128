//! The figures and rows that every suite prints.

use serde_json::{Value, json};

/// Whether `--json` was given. `benches/run` lets no other flag through.
pub fn as_json() -> bool {
    std::env::args().any(|argument| argument == "--json")
}

/// Prints an object whose first field is its `name`.
pub fn print(row: Value) {
    if as_json() {
        return println!("{row}");
    }
    let fields = row.as_object().into_iter().flatten().skip(1);
    let fields = fields.map(|(name, value)| format!(" {name}={value}"));
    let name = row["name"].as_str().unwrap_or_default();
    println!("{name:<28}{}", String::from_iter(fields));
}

/// NaN if there are no figures.
pub fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(f64::total_cmp);
    figures.get(figures.len() / 2).map_or(f64::NAN, |upper| {
        (figures[(figures.len() - 1) / 2] + upper) / 2.0
    })
}

/// To so many decimal places.
pub fn rounded(figure: f64, places: i32) -> Value {
    match 10_f64.powi(places) {
        1.0 => json!(figure.round() as u64),
        scale => json!((figure * scale).round() / scale),
    }
}
