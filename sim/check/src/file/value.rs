//! A value from a file.

use std::fmt::{self, Debug, Write};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A value from a history file. Its `Debug` form is EDN. Lists and vectors are not told apart, and tags
/// are dropped.
///
/// The pointers are thin so that a value takes two words: a history holds many millions.
#[derive(Clone, Default, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Value {
    /// `nil` or `null`.
    #[default]
    Nil,
    /// `true` or `false`.
    Bool(bool),
    /// A whole number that fits.
    Int(i64),
    /// Any other number, a symbol or a character, as it is written.
    Symbol(Arc<String>),
    /// A string.
    Text(Arc<String>),
    /// A keyword, without its colon.
    Keyword(Arc<String>),
    /// A list, vector or array.
    List(Arc<Vec<Value>>),
    /// A set, sorted.
    Set(Arc<Vec<Value>>),
    /// A map or object, sorted.
    Map(Arc<Vec<(Value, Value)>>),
}

/// By hand, so that whole numbers are compared and hashed without a call.
impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Int(one), Self::Int(other)) => one == other,
            _ => self.cmp(other).is_eq(),
        }
    }
}

impl Hash for Value {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Int(number) => number.hash(state),
            _ => self.hash_any(state),
        }
    }
}

impl Value {
    #[inline(never)]
    fn hash_any(&self, state: &mut impl Hasher) {
        std::mem::discriminant(self).hash(state);
        match self {
            Self::Nil => {}
            Self::Bool(truth) => truth.hash(state),
            Self::Int(number) => number.hash(state),
            Self::Symbol(text) | Self::Text(text) | Self::Keyword(text) => text.hash(state),
            Self::List(items) | Self::Set(items) => items.hash(state),
            Self::Map(fields) => fields.hash(state),
        }
    }

    /// About how much memory it points to.
    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        let held = |item: &Self| size_of::<Self>() + item.heap_bytes();
        match self {
            Self::Nil | Self::Bool(_) | Self::Int(_) => 0,
            Self::Symbol(text) | Self::Text(text) | Self::Keyword(text) => 80 + text.len(),
            Self::List(items) | Self::Set(items) => 64 + items.iter().map(held).sum::<usize>(),
            Self::Map(fields) => {
                64 + fields
                    .iter()
                    .map(|(key, value)| held(key) + held(value))
                    .sum::<usize>()
            }
        }
    }

    pub(super) fn pair(&self) -> Option<(&Self, &Self)> {
        match self {
            Self::List(items) if items.len() == 2 => Some((&items[0], &items[1])),
            _ => None,
        }
    }

    /// The value under a key that is a keyword or a string.
    pub(super) fn field(&self, name: &str) -> Option<&Self> {
        let Self::Map(fields) = self else { return None };
        let is_it =
            |key: &Self| matches!(key, Self::Keyword(key) | Self::Text(key) if **key == name);
        fields
            .iter()
            .find(|(key, _)| is_it(key))
            .map(|(_, value)| value)
    }

    pub(super) fn non_nil(self) -> Option<Self> {
        (!matches!(self, Self::Nil)).then_some(self)
    }
}

/// Writes an EDN string. Control characters are escaped, so it is safe to print.
pub(super) fn write_string(out: &mut impl Write, text: &str) -> fmt::Result {
    out.write_char('"')?;
    for character in text.chars() {
        match character {
            '"' | '\\' => write!(out, "\\{character}")?,
            '\n' => out.write_str("\\n")?,
            _ if character.is_control() => write!(out, "\\u{:04x}", character as u32)?,
            _ => out.write_char(character)?,
        }
    }
    out.write_char('"')
}

impl Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut collection = |open, items: &mut dyn Iterator<Item = &Self>, close| {
            f.write_str(open)?;
            for (at, item) in items.enumerate() {
                write!(f, "{}{item:?}", if at > 0 { " " } else { "" })?;
            }
            f.write_str(close)
        };
        match self {
            Self::List(items) => collection("[", &mut items.iter(), "]"),
            Self::Set(items) => collection("#{", &mut items.iter(), "}"),
            Self::Map(fields) => collection(
                "{",
                &mut fields.iter().flat_map(|(key, value)| [key, value]),
                "}",
            ),
            Self::Nil => f.write_str("nil"),
            Self::Bool(truth) => write!(f, "{truth}"),
            Self::Int(number) => write!(f, "{number}"),
            Self::Symbol(name) => write!(f, "{}", name.escape_debug()),
            Self::Keyword(name) => write!(f, ":{}", name.escape_debug()),
            Self::Text(text) => write_string(f, text),
        }
    }
}

/// Parses one value in EDN.
impl std::str::FromStr for Value {
    type Err = super::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut tape = super::tape::Tape::default();
        let value = match super::edn::parse(text.as_bytes(), &mut tape) {
            Ok(len) if text.as_bytes()[len..].trim_ascii().is_empty() => tape.root().value(),
            _ => Err(format!("{text:?} is not one EDN value")),
        };
        value.map_err(|cause| super::Error::at(1, cause))
    }
}
