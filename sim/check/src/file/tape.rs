//! One parsed entry as a flat list of tokens, reused so that parsing allocates nothing.

use std::sync::Arc;

use super::Value;

#[derive(Clone, Copy, Debug)]
pub(super) struct Span(pub u32, pub u32);

#[derive(Clone, Copy, Debug)]
pub(super) enum Token {
    Nil,
    Bool(bool),
    Int(i64),
    /// A number that the parser had to round.
    Rounded,
    Symbol(Span),
    Text(Span),
    Keyword(Span),
    /// A collection's items follow it, and take up this many tokens.
    List(u32),
    Set(u32),
    Map(u32),
}

#[derive(Default)]
pub(super) struct Tape {
    pub tokens: Vec<Token>,
    pub text: Vec<u8>,
}

impl Tape {
    pub fn clear(&mut self) {
        self.tokens.clear();
        self.text.clear();
    }

    #[inline]
    pub fn push_text(&mut self, token: fn(Span) -> Token, text: &[u8]) {
        let start = self.text.len();
        self.text.extend_from_slice(text);
        self.push_text_since(token, start);
    }

    /// Pushes the first `len` bytes of `text`. Copying a fixed amount is faster than a short one.
    #[inline(always)]
    pub fn push_prefix(&mut self, token: fn(Span) -> Token, text: &[u8], len: usize) {
        let start = self.text.len();
        match text.first_chunk::<16>() {
            Some(chunk) if len <= chunk.len() => {
                self.text.extend_from_slice(chunk);
                self.text.truncate(start + len);
            }
            _ => self.text.extend_from_slice(&text[..len]),
        }
        self.push_text_since(token, start);
    }

    #[inline(always)]
    pub fn push_text_since(&mut self, token: fn(Span) -> Token, start: usize) {
        self.tokens
            .push(token(Span(start as u32, self.text.len() as u32)));
    }

    /// 1.0 is 1: a file that went through another tool may have either.
    pub fn push_float(&mut self, number: f64) {
        if number.abs() >= (1_u64 << f64::MANTISSA_DIGITS) as f64 {
            self.tokens.push(Token::Rounded);
        } else if number.fract() == 0.0 {
            self.tokens.push(Token::Int(number as i64));
        } else {
            self.push_text(Token::Symbol, number.to_string().as_bytes());
        }
    }

    /// Starts a collection, to be finished by [`close`](Self::close).
    #[inline]
    pub fn open(&mut self) -> usize {
        self.tokens.push(Token::Nil);
        self.tokens.len() - 1
    }

    #[inline]
    pub fn close(&mut self, opened: usize, token: fn(u32) -> Token) {
        self.tokens[opened] = token((self.tokens.len() - opened - 1) as u32);
    }

    pub fn root(&self) -> Form<'_> {
        Form {
            tokens: &self.tokens,
            text: &self.text,
        }
    }
}

/// A value on a tape: its own token, then those of its items.
#[derive(Clone, Copy)]
pub(super) struct Form<'a> {
    tokens: &'a [Token],
    text: &'a [u8],
}

impl<'a> Form<'a> {
    pub const NIL: Self = Self {
        tokens: &[Token::Nil],
        text: &[],
    };

    /// A form that is not a collection.
    pub fn atom(token: &'a Token, text: &'a [u8]) -> Self {
        Self {
            tokens: std::slice::from_ref(token),
            text,
        }
    }

    #[inline]
    pub fn token(self) -> Token {
        self.tokens[0]
    }

    /// About how much memory the value takes once it is kept.
    #[inline]
    pub fn bytes(self) -> usize {
        let bytes = |token: &Token| match *token {
            Token::Symbol(Span(start, end)) | Token::Text(Span(start, end)) => {
                96 + (end - start) as usize
            }
            Token::List(_) | Token::Set(_) | Token::Map(_) => 24,
            _ => size_of::<Value>(),
        };
        self.tokens.iter().map(bytes).sum()
    }

    /// The text of a keyword or a string.
    #[inline]
    pub fn name(self) -> Option<&'a [u8]> {
        match self.token() {
            Token::Keyword(span) | Token::Text(span) => Some(self.slice(span)),
            _ => None,
        }
    }

    #[inline]
    fn slice(self, Span(start, end): Span) -> &'a [u8] {
        &self.text[start as usize..end as usize]
    }

    /// A collection's items, a map's keys and values in turn, and nothing for other forms.
    #[inline]
    pub fn items(self) -> impl Iterator<Item = Form<'a>> {
        let mut rest = &self.tokens[1..];
        std::iter::from_fn(move || {
            let inner = match *rest.first()? {
                Token::List(inner) | Token::Set(inner) | Token::Map(inner) => inner as usize,
                _ => 0,
            };
            let tokens = rest.split_off(..=inner)?;
            Some(Form {
                tokens,
                text: self.text,
            })
        })
    }

    /// A collection's items as values.
    pub fn values(self) -> Result<Vec<Value>, String> {
        let mut values = Vec::with_capacity(self.tokens.len() - 1);
        for item in self.items() {
            values.push(item.value()?);
        }
        values.shrink_to_fit();
        Ok(values)
    }

    #[inline]
    pub fn value(self) -> Result<Value, String> {
        match self.token() {
            Token::Int(number) => Ok(Value::Int(number)),
            _ => self.any_value(),
        }
    }

    fn any_value(self) -> Result<Value, String> {
        let text = |span| match std::str::from_utf8(self.slice(span)) {
            Ok(text) => Ok(Arc::new(text.to_owned())),
            Err(_) => Err("a value is not valid UTF-8; save the file as UTF-8"),
        };
        Ok(match self.token() {
            Token::Nil => Value::Nil,
            Token::Bool(truth) => Value::Bool(truth),
            Token::Int(number) => Value::Int(number),
            Token::Rounded => {
                return Err(
                    "a number is too large to be read exactly; write it as a string".into(),
                );
            }
            Token::Symbol(span) => Value::Symbol(text(span)?),
            Token::Text(span) => Value::Text(text(span)?),
            Token::Keyword(span) => Value::Keyword(text(span)?),
            Token::List(_) => Value::List(self.values()?.into()),
            Token::Set(_) => {
                let mut items = self.values()?;
                items.sort_unstable();
                Value::Set(items.into())
            }
            Token::Map(_) => {
                let items = self.values()?;
                let fields = items
                    .as_chunks()
                    .0
                    .iter()
                    .map(|[key, value]| (key.clone(), value.clone()));
                let mut fields: Vec<_> = fields.collect();
                fields.sort_unstable();
                Value::Map(fields.into())
            }
        })
    }

    /// For messages.
    pub fn brief(self) -> String {
        self.value().map_or("an unreadable value".into(), |value| {
            crate::report::brief(&value)
        })
    }
}
