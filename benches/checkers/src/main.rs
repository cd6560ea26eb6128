//! Measures the history checkers. A wrong verdict ends the run with an error.

mod cost;
mod generate;
mod peer;
mod scale;

use anyhow::{Result, bail};
use serde_json::Value;

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let print: fn(Value) = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => print_text,
        ["--json"] => |row| println!("{row}"),
        [scale::CHILD, model, file] => return scale::child(model, file),
        _ => bail!("usage: benches/run checkers [--json]"),
    };
    let data = peer::data_folder()?;
    print(peer::etcd(&data)?);
    print(peer::kv(&data)?);
    scale::registers(print)?;
    scale::lists(print)
}

fn print_text(row: Value) {
    let fields = row.as_object().into_iter().flatten().skip(1);
    let fields: Vec<String> = fields
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    println!(
        "{:<28} {}",
        row["name"].as_str().unwrap_or_default(),
        fields.join(" ")
    );
}
