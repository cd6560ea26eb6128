//! A short notation for history files.

use seedbed_check::Verdict;
use seedbed_check::file::Check;

/// Events are `process type f value`, separated by `;`. `process f value` is an invocation and its
/// acknowledgement, and `process f -> value` the same for an operation that takes nothing.
/// An event's time is its line, in seconds.
pub fn edn(script: &str) -> String {
    let mut lines = Vec::new();
    for event in script.split(';') {
        let words: Vec<&str> = event.split_whitespace().collect();
        let mut push = |kind: &str, f: &str, value: &[&str]| {
            let value = if value.is_empty() {
                "nil".into()
            } else {
                value.join(" ")
            };
            let (process, time) = (words[0], lines.len() + 1);
            lines.push(format!("{{:process {process}, :type :{kind}, :f :{f}, :value {value}, :time {time}000000000}}\n"));
        };
        match words[1..] {
            [
                kind @ ("invoke" | "ok" | "fail" | "info"),
                f,
                ref value @ ..,
            ] => push(kind, f, value),
            [f, "->", ref value @ ..] => {
                push("invoke", f, &[]);
                push("ok", f, value);
            }
            [f, ref value @ ..] => {
                push("invoke", f, value);
                push("ok", f, value);
            }
            [] => panic!("an event has no function"),
        }
    }
    lines.concat()
}

pub fn file_check(model: &str) -> Check {
    Check::new(model.parse().unwrap())
}

/// The anomalies, `valid`, `unknown` or the error.
pub fn answer(check: &Check, file: impl AsRef<[u8]>) -> String {
    match check.run(file.as_ref()) {
        Err(error) => error.to_string(),
        Ok(checked) => match checked.verdict() {
            Verdict::Valid => "valid".into(),
            Verdict::Unknown(_) => "unknown".into(),
            _ => checked.anomalies().join(" "),
        },
    }
}
