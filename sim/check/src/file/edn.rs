//! Parses one EDN form, with the extras that Clojure's printer adds: records, `#object`, regular
//! expressions, vars, namespaced maps and metadata.
//!
//! It is our own because entries have to be read without allocating, from a buffer that may end
//! anywhere.

use super::MOST_NESTING;
use super::error::{Syntax, too_deep};
use super::tape::{Tape, Token};

/// Parses the form at the start of `bytes` onto `tape`, and gives its length.
pub(super) fn parse(bytes: &[u8], tape: &mut Tape) -> Result<usize, Syntax> {
    let mut parser = Parser { bytes, at: 0, tape };
    parser.required_form(0)?;
    Ok(parser.at)
}

#[inline]
pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b',' | b'\n' | b'\r' | b'\t' | b'\x0c')
}

pub(super) fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

const ENDS_ATOM: [bool; 256] = {
    let delimiters = b" ,\n\r\t\x0c()[]{}\";";
    let (mut table, mut at) = ([false; 256], 0);
    while at < delimiters.len() {
        table[delimiters[at] as usize] = true;
        at += 1;
    }
    table
};

#[inline(always)]
fn atom_len(bytes: &[u8]) -> usize {
    let end = bytes.iter().position(|&byte| ENDS_ATOM[byte as usize]);
    end.unwrap_or(bytes.len())
}

/// What follows an atom of `len` bytes, and the space that usually ends it.
#[inline(always)]
fn after(bytes: &[u8], len: usize) -> &[u8] {
    match &bytes[len..] {
        [b' ', rest @ ..] | rest => rest,
    }
}

/// A whole atom of up to 16 digits at the start of `bytes`, and its length. Eight bytes are
/// converted at once, since a branch on each digit is mispredicted too often.
#[inline(always)]
pub(super) fn short_number(bytes: &[u8]) -> Option<(i64, usize)> {
    let (mut number, mut len) = leading_digits(*bytes.first_chunk()?);
    if len == 8 {
        let (low, more) = leading_digits(*bytes[8..].first_chunk()?);
        number = number * 10_u64.pow(more as u32) + low;
        len += more;
    }
    ENDS_ATOM[*bytes.get(len)? as usize].then_some((number as i64, len))
}

#[inline(always)]
fn leading_digits(bytes: [u8; 8]) -> (u64, usize) {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let digits = u64::from_le_bytes(bytes) ^ (EACH * b'0' as u64);
    // A byte's top bit is set if it is above 9. A carry can only spoil the bytes after that one.
    let others = (digits.wrapping_add(EACH * 0x76) | digits) & (EACH * 0x80);
    let len = others.trailing_zeros() / 8;
    let ones = digits.unbounded_shl(64 - 8 * len);
    let pairs = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (
        (fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff,
        len as usize,
    )
}

struct Parser<'a> {
    bytes: &'a [u8],
    at: usize,
    tape: &'a mut Tape,
}

impl<'a> Parser<'a> {
    fn bad<T>(&self, cause: impl Into<String>) -> Result<T, Syntax> {
        Err(Syntax::Bad(self.at, cause.into()))
    }

    #[inline]
    fn peek(&self) -> Result<u8, Syntax> {
        self.bytes.get(self.at).copied().ok_or(Syntax::Incomplete)
    }

    fn next(&mut self) -> Result<u8, Syntax> {
        let byte = self.peek()?;
        self.at += 1;
        Ok(byte)
    }

    fn required_form(&mut self, depth: usize) -> Result<(), Syntax> {
        match self.form(depth)? {
            true => Ok(()),
            false => self.bad(format!(
                "expected a value before `{}`",
                self.peek()? as char
            )),
        }
    }

    /// Parses the next form, or stops at a closing bracket and says false.
    fn form(&mut self, depth: usize) -> Result<bool, Syntax> {
        loop {
            match self.peek()? {
                byte if is_space(byte) => {
                    self.at += 1;
                    continue;
                }
                b')' | b']' | b'}' => return Ok(false),
                b':' => {
                    self.at += 1;
                    let name = self.atom();
                    self.tape.push_text(Token::Keyword, name);
                }
                b'[' => self.collection(b']', Token::List, depth)?,
                b'(' => self.collection(b')', Token::List, depth)?,
                b'{' => self.collection(b'}', Token::Map, depth)?,
                b'"' => self.string()?,
                b';' | b'#' | b'^' | b'\\' => {
                    if !self.special(depth)? {
                        continue;
                    }
                }
                _ => self.symbol(),
            }
            return Ok(true);
        }
    }

    /// Parses forms up to a closing bracket, and counts them. What large files consist of is
    /// handled here, with the position in a register, and all else by [`form`](Self::form).
    #[inline(always)]
    fn forms(&mut self, depth: usize) -> Result<usize, Syntax> {
        let (mut rest, mut count) = (&self.bytes[self.at..], 0);
        loop {
            rest = match rest {
                [b' ' | b',', rest @ ..] => rest,
                [b'0'..=b'9', ..] if let Some((number, len)) = short_number(rest) => {
                    self.tape.tokens.push(Token::Int(number));
                    count += 1;
                    after(rest, len)
                }
                [b':', name @ ..] => {
                    let len = atom_len(name);
                    self.tape.push_prefix(Token::Keyword, name, len);
                    count += 1;
                    after(name, len)
                }
                [b'n', b'i', b'l', end, ..] if ENDS_ATOM[*end as usize] => {
                    self.tape.tokens.push(Token::Nil);
                    count += 1;
                    &rest[3..]
                }
                _ => {
                    self.at = self.bytes.len() - rest.len();
                    match rest {
                        [b']' | b'}', ..] => return Ok(count),
                        [b'[', ..] => self.collection(b']', Token::List, depth)?,
                        _ if self.form(depth)? => {}
                        _ => return Ok(count),
                    }
                    count += 1;
                    &self.bytes[self.at..]
                }
            };
        }
    }

    fn collection(
        &mut self,
        closer: u8,
        token: fn(u32) -> Token,
        depth: usize,
    ) -> Result<(), Syntax> {
        if depth >= MOST_NESTING {
            return self.bad(too_deep());
        }
        self.at += 1;
        let opened = self.tape.open();
        let unpaired = self.forms(depth + 1)? % 2 == 1;
        self.tape.close(opened, token);
        if self.peek()? != closer {
            return self.bad(format!(
                "expected `{}` but found `{}`",
                closer as char,
                self.peek()? as char
            ));
        }
        if unpaired && matches!(self.tape.tokens[opened], Token::Map(_)) {
            return self.bad("a map has a key without a value");
        }
        self.at += 1;
        Ok(())
    }

    /// Says whether it left a form on the tape; comments, tags and discards do not.
    #[cold]
    fn special(&mut self, depth: usize) -> Result<bool, Syntax> {
        if depth >= MOST_NESTING {
            return self.bad(too_deep());
        }
        let start = self.at;
        match (self.next()?, self.peek()?) {
            (b';', _) => {
                self.at += self.bytes[self.at..]
                    .iter()
                    .position(is_line_end)
                    .ok_or(Syntax::Incomplete)?;
                return Ok(false);
            }
            (b'#', b'_') | (b'^', _) => {
                self.at += usize::from(self.bytes[start] == b'#');
                let kept = self.tape.tokens.len();
                self.required_form(depth + 1)?;
                self.tape.tokens.truncate(kept);
                return Ok(false);
            }
            (b'#', b'{') => self.collection(b'}', Token::Set, depth)?,
            (b'#', b'"') => self.regex()?,
            (b'#', b'#' | b'\'') | (b'\\', _) => {
                self.at += 1;
                self.atom();
                self.tape
                    .push_text(Token::Symbol, &self.bytes[start..self.at]);
            }
            _ => {
                self.atom();
                self.required_form(depth + 1)?;
            }
        }
        Ok(true)
    }

    fn atom(&mut self) -> &'a [u8] {
        let rest = &self.bytes[self.at..];
        let len = atom_len(rest);
        self.at += len;
        &rest[..len]
    }

    fn symbol(&mut self) {
        let atom = self.atom();
        let token = match atom {
            b"nil" => Token::Nil,
            b"true" => Token::Bool(true),
            b"false" => Token::Bool(false),
            [b'0'..=b'9', ..] | [b'-' | b'+', b'0'..=b'9', ..] => {
                let digits = atom
                    .strip_suffix(b"N")
                    .or(atom.strip_suffix(b"M"))
                    .unwrap_or(atom);
                let text = String::from_utf8_lossy(digits);
                match (text.parse(), text.parse()) {
                    (Ok(whole), _) => Token::Int(whole),
                    (_, Ok(float)) if text.contains(['.', 'e', 'E']) => {
                        return self.tape.push_float(float);
                    }
                    _ => return self.tape.push_text(Token::Symbol, digits),
                }
            }
            _ => return self.tape.push_text(Token::Symbol, atom),
        };
        self.tape.tokens.push(token);
    }

    fn regex(&mut self) -> Result<(), Syntax> {
        let start = self.at;
        self.at += 1;
        loop {
            match self.next()? {
                b'"' => break,
                b'\\' => drop(self.next()?),
                _ => {}
            }
        }
        self.tape
            .push_text(Token::Symbol, &self.bytes[start - 1..self.at]);
        Ok(())
    }

    fn string(&mut self) -> Result<(), Syntax> {
        let start = self.tape.text.len();
        self.at += 1;
        loop {
            let rest = &self.bytes[self.at..];
            let plain = rest
                .iter()
                .position(|byte| matches!(byte, b'"' | b'\\'))
                .ok_or(Syntax::Incomplete)?;
            self.tape.text.extend_from_slice(&rest[..plain]);
            self.at += plain;
            if self.next()? == b'"' {
                self.tape.push_text_since(Token::Text, start);
                return Ok(());
            }
            let character = match self.next()? {
                b'n' => '\n',
                b'r' => '\r',
                b't' => '\t',
                b'b' => '\x08',
                b'f' => '\x0c',
                b'u' => self.unicode_escape()?,
                byte @ (b'"' | b'\\' | b'/') => byte as char,
                byte => {
                    return self.bad(format!(
                        "a string has the unknown escape \\{}",
                        byte.escape_ascii()
                    ));
                }
            };
            self.tape
                .text
                .extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }

    fn unicode_escape(&mut self) -> Result<char, Syntax> {
        let mut units = vec![self.code_unit()?];
        if (0xd800..0xdc00).contains(&units[0]) && [self.next()?, self.next()?] == *b"\\u" {
            units.push(self.code_unit()?);
        }
        match char::decode_utf16(units).next() {
            Some(Ok(character)) => Ok(character),
            _ => self.bad("a string has half of a surrogate pair"),
        }
    }

    fn code_unit(&mut self) -> Result<u16, Syntax> {
        (0..4).try_fold(0, |unit, _| match (self.next()? as char).to_digit(16) {
            Some(digit) => Ok(unit << 4 | digit as u16),
            None => self.bad("a string has \\u without four hexadecimal digits"),
        })
    }
}
