//! Cuts a stream of bytes into entries, and keeps count of the lines.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::edn::{self, is_line_end, is_space};
use super::error::{Syntax, too_long};
use super::tape::{Form, Tape, Token};
use super::{Error, MOST_ENTRY_BYTES, json, log_line};

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// Maps or objects one after another, up to this bracket if they are inside one.
    Entries(Option<u8>),
    /// The closing bracket has been read.
    Closed,
    Log {
        operations: bool,
        last_was_one: bool,
    },
}

pub(super) struct Source<'a> {
    input: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    start: usize,
    ended: bool,
    line: u64,
    after_return: bool,
    layout: Layout,
    tape: Tape,
}

impl<'a> Source<'a> {
    const CHUNK: usize = 256 << 10;

    pub fn new(input: impl Read + 'a) -> Result<Self, Error> {
        let input = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(input);
        let mut source = Self {
            input: Box::new(input),
            buffer: Vec::new(),
            start: 0,
            ended: false,
            line: 1,
            after_return: false,
            layout: Layout::Entries(None),
            tape: Tape::default(),
        };
        let log = Layout::Log {
            operations: false,
            last_was_one: false,
        };
        source.layout = match source.skip_space()? {
            None | Some(b'{' | b'#') => Layout::Entries(None),
            Some(opener @ (b'[' | b'(')) => {
                source.consume(1);
                match source.skip_space()? {
                    None | Some(b'{' | b'#' | b'[' | b']' | b')') => {
                        Layout::Entries(Some(if opener == b'[' { b']' } else { b')' }))
                    }
                    Some(_) => log,
                }
            }
            Some(_) => log,
        };
        Ok(source)
    }

    /// The next entry, a map, and the line on which it starts.
    pub fn next(&mut self) -> Result<Option<(u64, Form<'_>)>, Error> {
        let line = match self.layout {
            Layout::Log { .. } => self.next_log_line()?,
            _ => self.next_entry()?,
        };
        Ok(line.map(|line| (line, self.tape.root())))
    }

    /// The line on which the next entry should start, and as much of it as has been read.
    #[inline]
    pub fn upcoming(&mut self) -> Result<(u64, &[u8]), Error> {
        if !matches!(self.layout, Layout::Entries(_)) || self.skip_space()?.is_none() {
            return Ok((self.line, &[]));
        }
        let waiting = &self.buffer[self.start..];
        Ok((self.line, &waiting[..waiting.len().min(MOST_ENTRY_BYTES)]))
    }

    /// Moves past an upcoming entry that has no line end in it, and a line feed after it.
    #[inline]
    pub fn skip_entry(&mut self, len: usize) {
        let ends_line = self.buffer.get(self.start + len) == Some(&b'\n');
        self.start += len + usize::from(ends_line);
        self.line += u64::from(ends_line);
        self.after_return = false;
    }

    fn next_entry(&mut self) -> Result<Option<u64>, Error> {
        loop {
            let cause = match (self.skip_space()?, self.layout) {
                (None, Layout::Entries(Some(closer))) => format!(
                    "the file ends before the closing `{}`; it was cut short",
                    closer as char
                ),
                (None, _) => return Ok(None),
                (Some(_), Layout::Closed) => {
                    "the file goes on after the history's closing bracket".into()
                }
                (Some(byte), layout) if layout == Layout::Entries(Some(byte)) => {
                    self.layout = Layout::Closed;
                    self.consume(1);
                    continue;
                }
                (Some(b'{' | b'#'), _) => {
                    let line = self.line;
                    if self.parse_entry()? {
                        return Ok(Some(line));
                    }
                    continue;
                }
                (Some(byte), _) => format!(
                    "expected an entry, a map or object, but found `{}`",
                    byte.escape_ascii()
                ),
            };
            return Err(Error::at(self.line, cause));
        }
    }

    /// False for an entry that `#_` comments out.
    fn parse_entry(&mut self) -> Result<bool, Error> {
        loop {
            let bytes = &self.buffer[self.start..];
            let discarded = bytes.starts_with(b"#_");
            let is_json = bytes[0] == b'{' && bytes[1..].trim_ascii_start().starts_with(b"\"");
            let skipped = if discarded { 2 } else { 0 };
            self.tape.clear();
            let parse = if is_json { json::parse } else { edn::parse };
            match parse(&bytes[skipped..], &mut self.tape) {
                Ok(len) if len > MOST_ENTRY_BYTES => return Err(Error::at(self.line, too_long())),
                Ok(len) if discarded || matches!(self.tape.root().token(), Token::Map(_)) => {
                    self.consume(skipped + len);
                    return Ok(!discarded);
                }
                Ok(_) => return Err(Error::at(self.line, "expected an entry, a map or object")),
                Err(Syntax::Incomplete) if self.refill()? => {}
                Err(Syntax::Incomplete) => {
                    return Err(Error::at(
                        self.line,
                        "the file ends inside the entry that starts here",
                    ));
                }
                Err(Syntax::Bad(at, mut cause)) => {
                    let first = self.line;
                    self.consume(skipped + at);
                    if self.line > first {
                        cause += &format!(
                            ", on line {} of the file, in the entry that starts here",
                            self.line
                        );
                    }
                    return Err(Error::at(first, cause));
                }
            }
        }
    }

    fn next_log_line(&mut self) -> Result<Option<u64>, Error> {
        while let Layout::Log {
            operations,
            last_was_one,
        } = self.layout
        {
            if self.skip_space()?.is_none() {
                let cause =
                    "this is not a history: expected EDN maps, JSON objects or Jepsen's log lines";
                return if operations {
                    Ok(None)
                } else {
                    Err(Error::at(1, cause))
                };
            }
            let (line, len) = (self.line, self.rest_of_line()?);
            self.tape.clear();
            let found = log_line::parse(&self.buffer[self.start..][..len], &mut self.tape);
            let found = found.map_err(|cause| Error::at(line, cause))?;
            self.consume(len);
            if found {
                self.layout = Layout::Log {
                    operations: true,
                    last_was_one: true,
                };
                return Ok(Some(line));
            }
            if last_was_one && self.start == self.buffer.len() {
                return Err(Error::at(line, "the file ends inside this line"));
            }
            self.layout = Layout::Log {
                operations,
                last_was_one: false,
            };
        }
        Ok(None)
    }

    /// Skips white space, commas and comments, and gives the byte after them.
    fn skip_space(&mut self) -> Result<Option<u8>, Error> {
        loop {
            let spaces = self.buffer[self.start..]
                .iter()
                .take_while(|&&byte| is_space(byte));
            self.consume(spaces.count());
            match self.buffer.get(self.start).copied() {
                Some(b';') => {
                    let len = self.rest_of_line()?;
                    self.consume(len);
                }
                Some(byte) => return Ok(Some(byte)),
                None if self.refill()? => {}
                None => return Ok(None),
            }
        }
    }

    fn rest_of_line(&mut self) -> Result<usize, Error> {
        loop {
            match self.buffer[self.start..].iter().position(is_line_end) {
                Some(len) => return Ok(len),
                None if self.refill()? => {}
                None => return Ok(self.buffer.len() - self.start),
            }
        }
    }

    fn consume(&mut self, len: usize) {
        let bytes = &self.buffer[self.start..][..len];
        self.start += len;
        // Most entries are one line, and between two there is one byte.
        if len > 2 && memchr::memchr2(b'\n', b'\r', bytes).is_none() {
            self.after_return = false;
            return;
        }
        for &byte in bytes {
            self.line += u64::from(byte == b'\r' || byte == b'\n' && !self.after_return);
            self.after_return = byte == b'\r';
        }
    }

    /// Reads at least as much again as is waiting, so that long entries are parsed few times.
    fn refill(&mut self) -> Result<bool, Error> {
        let waiting = self.buffer.len() - self.start;
        if waiting > MOST_ENTRY_BYTES {
            return Err(Error::at(self.line, too_long()));
        }
        if self.ended {
            return Ok(false);
        }
        self.buffer.drain(..std::mem::take(&mut self.start));
        let wanted = waiting.max(Self::CHUNK).min(MOST_ENTRY_BYTES + 1 - waiting);
        let read = self
            .input
            .by_ref()
            .take(wanted as u64)
            .read_to_end(&mut self.buffer)?;
        self.ended = read < wanted;
        Ok(read > 0)
    }
}
