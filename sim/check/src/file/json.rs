//! Parses one JSON value onto a tape.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::MOST_NESTING;
use super::error::{Syntax, too_deep};
use super::tape::{Tape, Token};

/// Parses the value at the start of `bytes` onto `tape`, and gives its length.
pub(super) fn parse(bytes: &[u8], tape: &mut Tape) -> Result<usize, Syntax> {
    let mut parser = serde_json::Deserializer::from_slice(bytes);
    match (Taper { tape, depth: 0 }).deserialize(&mut parser) {
        Ok(()) => Ok(parser.into_iter::<&RawValue>().byte_offset()),
        Err(error) if error.is_eof() => Err(Syntax::Incomplete),
        Err(error) => {
            let lines = bytes
                .split_inclusive(|&byte| byte == b'\n')
                .take(error.line().saturating_sub(1));
            let at = lines.map(<[u8]>::len).sum::<usize>() + error.column().saturating_sub(1);
            // Its own position counts from the entry, not from the file.
            let message = error.to_string();
            let cause = message
                .rsplit_once(" at line ")
                .map_or(&*message, |(cause, _)| cause);
            Err(Syntax::Bad(
                at.min(bytes.len()),
                format!("bad JSON: {cause}"),
            ))
        }
    }
}

struct Taper<'a> {
    tape: &'a mut Tape,
    depth: usize,
}

impl Taper<'_> {
    fn push<E>(self, token: Token) -> Result<(), E> {
        self.tape.tokens.push(token);
        Ok(())
    }

    fn open<E: de::Error>(&mut self) -> Result<usize, E> {
        if self.depth >= MOST_NESTING {
            return Err(E::custom(too_deep()));
        }
        Ok(self.tape.open())
    }

    fn inner(&mut self) -> Taper<'_> {
        Taper {
            tape: self.tape,
            depth: self.depth + 1,
        }
    }
}

impl<'de> DeserializeSeed<'de> for Taper<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Taper<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.push(Token::Nil)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<(), E> {
        self.push(Token::Bool(truth))
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.push(Token::Int(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        match i64::try_from(number) {
            Ok(number) => self.tape.tokens.push(Token::Int(number)),
            Err(_) => self
                .tape
                .push_text(Token::Symbol, number.to_string().as_bytes()),
        }
        Ok(())
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.tape.push_float(number);
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.tape.push_text(Token::Text, text.as_bytes());
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let opened = self.open()?;
        while items.next_element_seed(self.inner())?.is_some() {}
        self.tape.close(opened, Token::List);
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<(), A::Error> {
        let opened = self.open()?;
        while fields.next_key_seed(self.inner())?.is_some() {
            fields.next_value_seed(self.inner())?;
        }
        self.tape.close(opened, Token::Map);
        Ok(())
    }
}
