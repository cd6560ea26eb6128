//! Reads an EDN entry of the most common kind in one pass, without a tape: one line, Jepsen's six
//! usual keys, and a value that the decoder takes straight from the bytes.
//!
//! It only saves time. At anything unexpected it gives up, and the general parser decides.

use super::edn::short_number;
use super::tape::{Span, Token};

/// The bytes that are left.
pub(super) struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    /// Skips `text` if it comes next.
    #[inline(always)]
    pub fn eat<const LEN: usize>(&mut self, text: &[u8; LEN]) -> bool {
        let rest = self.0.strip_prefix(text);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    #[inline(always)]
    pub fn expect<const LEN: usize>(&mut self, text: &[u8; LEN]) -> Option<()> {
        self.eat(text).then_some(())
    }

    #[inline(always)]
    pub fn number(&mut self) -> Option<i64> {
        let (number, len) = short_number(self.0).filter(|(_, len)| *len > 0)?;
        self.0 = &self.0[len..];
        Some(number)
    }

    /// Reads the rest of a vector whose `[` has been read.
    #[inline(always)]
    pub fn items(&mut self, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        if self.eat(b"]") {
            return Some(());
        }
        loop {
            item(self)?;
            if !self.eat(b" ") {
                return self.expect(b"]");
            }
        }
    }
}

/// An entry's fields, but for its value. A missing one is nil.
pub(super) struct Header {
    pub kind: Token,
    pub process: Token,
    pub f: Token,
    pub time: Token,
    /// The length of the entry.
    pub len: usize,
}

impl Header {
    /// What the spans of the keywords refer to.
    pub const TEXT: &[u8] = b"invokefailinfotxn";
    const INVOKE: Span = Span(0, 6);
    const OK: Span = Span(3, 5);
    const FAIL: Span = Span(6, 10);
    const INFO: Span = Span(10, 14);
    const TXN: Span = Span(14, 17);
}

#[inline(always)]
pub(super) fn entry(
    bytes: &[u8],
    mut value: impl FnMut(&mut Cursor) -> Option<()>,
) -> Option<Header> {
    let mut cursor = Cursor(bytes);
    let [mut kind, mut process, mut f, mut time] = [Token::Nil; 4];
    let (mut has_index, mut has_value) = (false, false);
    let is_new = |token: Token| matches!(token, Token::Nil);
    cursor.expect(b"{")?;
    loop {
        if !has_index && cursor.eat(b":index ") {
            has_index = true;
            cursor.number()?;
        } else if is_new(time) && cursor.eat(b":time ") {
            time = Token::Int(cursor.number()?);
        } else if is_new(kind) && cursor.eat(b":type ") {
            kind = Token::Keyword(match () {
                () if cursor.eat(b":invoke") => Header::INVOKE,
                () if cursor.eat(b":ok") => Header::OK,
                () if cursor.eat(b":fail") => Header::FAIL,
                () => cursor.eat(b":info").then_some(Header::INFO)?,
            });
        } else if is_new(process) && cursor.eat(b":process ") {
            process = Token::Int(cursor.number()?);
        } else if is_new(f) && cursor.eat(b":f :txn") {
            f = Token::Keyword(Header::TXN);
        } else if !has_value && cursor.eat(b":value ") {
            has_value = true;
            value(&mut cursor)?;
        } else {
            return None;
        }
        if !cursor.eat(b", ") && !cursor.eat(b" ") {
            cursor.expect(b"}")?;
            let len = bytes.len() - cursor.0.len();
            return has_value.then_some(Header {
                kind,
                process,
                f,
                time,
                len,
            });
        }
    }
}
