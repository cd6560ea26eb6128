//! Operations in Jepsen's log and in its `history.txt`: a process, a type, a function and a value,
//! after whatever the logger puts first.

use super::edn;
use super::error::Syntax;
use super::tape::{Tape, Token};

/// Puts the line on `tape` as a map, or says that it is not an operation.
pub(super) fn parse(line: &[u8], tape: &mut Tape) -> Result<bool, String> {
    let mut rest = line;
    let mut words = std::iter::from_fn(|| next_word(&mut rest)).peekable();
    let (mut from_jepsen, mut may_start) = (false, true);
    let process = loop {
        let Some(word) = words.next() else {
            return Ok(false);
        };
        let is_number = word.iter().all(u8::is_ascii_digit);
        if may_start
            && (is_number || word == b":nemesis")
            && words.peek().map_or(from_jepsen, |next| next[0] == b':')
        {
            break word;
        }
        let is_logger = matches!(
            word.strip_suffix(b":").unwrap_or(word),
            b"jepsen.util" | b"jepsen.print"
        );
        from_jepsen |= is_logger;
        // A number before the process is the operation's index.
        may_start = is_logger || from_jepsen && word == b"-" || may_start && is_number;
    };
    let (kind, f) = (
        words.next().unwrap_or_default(),
        words.next().unwrap_or_default(),
    );
    drop(words);
    // Only a client's invocation and its result have a value that matters.
    let matters = process != b":nemesis" && matches!(kind, b":invoke" | b":ok");
    let value = if matters { rest } else { b"nil" };
    match push_map(
        tape,
        &[
            (b"process", process),
            (b"type", kind),
            (b"f", f),
            (b"value", value),
        ],
    ) {
        Ok(()) => Ok(true),
        Err(Syntax::Incomplete) => Err("the line ends inside an operation".into()),
        Err(Syntax::Bad(_, cause)) => Err(cause),
    }
}

fn next_word<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    *rest = rest.trim_ascii_start();
    let len = rest
        .iter()
        .position(u8::is_ascii_whitespace)
        .unwrap_or(rest.len());
    rest.split_off(..len).filter(|word| !word.is_empty())
}

fn push_map(tape: &mut Tape, fields: &[(&[u8], &[u8])]) -> Result<(), Syntax> {
    let opened = tape.open();
    for (key, value) in fields {
        tape.push_text(Token::Keyword, key);
        edn::parse(value, tape)?;
    }
    tape.close(opened, Token::Map);
    Ok(())
}
