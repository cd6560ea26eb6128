//! No input makes a reader or a checker panic, and values survive being printed and parsed.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use seedbed_check::file::{self, Check, ModelName, Value};

use crate::random::for_all;
use crate::script::edn;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "{", "}", "[", "]", "(", ")", "#{", "#", "#_", "##", "#'", "#\"", "^", "\\", "\\u", "d83d", "\"", ";", ":", ",",
    " ", "\t", "\n", "\r", "\u{feff}", "é", "\0", "nil", "null", "-", ".", "e", "N", "0", "1", "12345678",
    "9223372036854775807", "-9223372036854775808", ":type", ":invoke", ":ok", ":nemesis", ":r", "jepsen.util",
];

fn judge(model: ModelName, bytes: &[u8]) -> bool {
    let judged = Check::new(model).run(bytes);
    if let Err(file::Error::Input { line, cause, .. }) = &judged {
        assert!((1..=bytes.len() as u64 + 1).contains(line) && !cause.is_empty());
    }
    judged.is_ok()
}

#[test]
fn no_jumble_of_tokens_or_bytes_makes_a_parser_panic() {
    let starts = select(&[
        "",
        "[",
        "{:value ",
        "{\"value\":",
        "0\t:invoke\t:write\t",
        "INFO jepsen.util - ",
    ]);
    let piece = prop_oneof![9 => select(PIECES).prop_map(Vec::from), 1 => vec(any::<u8>(), 1..3)];
    let accepted = for_all(20.0, (starts, vec(piece, 0..20)), |(start, pieces)| {
        let rest = pieces.concat();
        let _ = String::from_utf8_lossy(&rest).parse::<Value>();
        Ok(judge(
            ModelName::Register,
            &[start.as_bytes(), &rest].concat(),
        ))
    });
    assert!(accepted > 0.0 && accepted < 0.5, "{accepted}");
}

#[test]
fn no_damage_to_a_history_makes_a_parser_panic() {
    let files = vec![
        edn(r#"0 write "a\u00e9"; 1 invoke cas [1 2]; 1 info cas; 0 read -> #{1 {:a 2.5}}"#),
        r#"[{"type":"invoke","f":"write","value":[1,"\ud83d\ude00"]}, {"type":"ok","time":1e3}]"#
            .into(),
        "INFO  jepsen.util - 0\t:invoke\t:cas\t[1 2]\nINFO  jepsen.util - 0\t:ok\t:cas\t[1 2]\n"
            .into(),
    ];
    let edits = vec((any::<Index>(), 0..4_usize, select(PIECES)), 1..4);
    let accepted = for_all(20.0, (select(files), edits), |(file, edits)| {
        let mut bytes = file.into_bytes();
        for (at, removed, piece) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + removed), piece.bytes());
        }
        Ok(judge(ModelName::CasRegister, &bytes))
    });
    assert!(accepted > 0.0 && accepted < 0.5, "{accepted}");
}

/// Common entries of `list-append` take a shortcut, which a space at the front rules out.
#[test]
fn the_shortcut_reads_what_the_general_parser_reads() {
    let file = edn(
        "0 invoke txn [[:append 1 1] [:r 2 nil]]; 1 txn [[:append 1 123456789]]; 2 txn [[:r 1 [1 123456789]]]; \
        0 ok txn [[:append 1 1] [:r 2 []]]; 1 invoke txn [[:append 2 1]]; 1 info txn []; 2 txn [[:r 2 [1]] [:r 1 [1]]]",
    );
    let piece = prop_oneof![
        select(PIECES),
        select(&["1", "2", " 1", "", ", :time 1", " :value []"])
    ];
    let edits = vec((any::<Index>(), 0..3_usize, piece), 0..3);
    let accepted = for_all(20.0, edits, |edits| {
        let mut bytes = file.clone().into_bytes();
        for (at, removed, piece) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + removed), piece.bytes());
        }
        let text = String::from_utf8_lossy(&bytes);
        let [quick, general] =
            [text.to_string(), text.replace("{:process ", "{ :process ")].map(|text| {
                let judged = Check::new(ModelName::ListAppend).run(text.as_bytes());
                judged
                    .map(|checked| (checked.reports, checked.lines))
                    .map_err(|error| error.to_string())
            });
        prop_assert_eq!(&quick, &general, "{}", text);
        Ok(quick.is_ok())
    });
    assert!((0.3..0.9).contains(&accepted), "{accepted}");
}

#[test]
fn no_well_formed_nonsense_makes_a_checker_panic() {
    #[rustfmt::skip]
    let functions = select(&["read", "write", "cas", "add", "append", "get", "put", "acquire", "release", "enqueue", "dequeue", "generate", "transfer"]);
    #[rustfmt::skip]
    let values = select(&[
        "nil", "1", "2", "9223372036854775807", "-9223372036854775808", "\"a\"", "[]", "[1 2]", "[2 1 1]", "[1 nil]", "[1 [1 2]]",
        "#{1}", "{0 9223372036854775807 1 1}", "[[:r 1 nil]]", "[[:r 1 [1 2]] [:append 1 2]]", "[[:w 1 1] [:r 1 2]]", "[1 [[:r 1 nil]]]",
    ]);
    let operation = (
        any::<Index>(),
        any::<[Index; 2]>(),
        select(&["ok", "ok", "info", "fail"]),
    );
    let cases = (vec(functions, 2), vec(values, 3), vec(operation, 0..5));
    let accepted = for_all(4.0, cases, |(functions, values, operations)| {
        let script = operations.iter().map(|(f, [given, returned], kind)| {
            let (f, given, returned) =
                (f.get(&functions), given.get(&values), returned.get(&values));
            edn(&format!("0 invoke {f} {given}; 0 {kind} {f} {returned}"))
        });
        let text: String = script.collect();
        let judged = ModelName::ALL
            .iter()
            .filter(|&&model| judge(model, text.as_bytes()));
        Ok(judged.count() > 0 && !operations.is_empty())
    });
    assert!(accepted > 0.1, "{accepted}");
}

#[test]
fn a_printed_value_parses_back_the_same() {
    let leaf = prop_oneof![
        Just(Value::Nil),
        any::<bool>().prop_map(Value::Bool),
        (any::<i64>(), 0..64).prop_map(|(number, shift)| Value::Int(number >> shift)),
        any::<String>().prop_map(|text| Value::Text(text.into())),
        "[a-z][a-z0-9/-]{0,20}".prop_map(|name| Value::Keyword(name.into())),
    ];
    let values = leaf.prop_recursive(3, 30, 8, |inner| {
        vec(inner, 0..8).prop_map(|items| Value::List(Arc::new(items)))
    });
    for_all(8.0, values, |value| {
        prop_assert_eq!(format!("{value:?}").parse::<Value>().ok(), Some(value));
        Ok(true)
    });
}
