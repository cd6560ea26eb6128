//! What a case saw, in words that do not depend on where it ran.

use std::fmt::Debug;
use std::io;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Transcript(Vec<String>);

impl Transcript {
    pub fn note(&mut self, what: impl AsRef<str>, seen: impl Debug) {
        self.0.push(format!("{}: {seen:?}", what.as_ref()));
    }

    /// Notes a value, or an error's kind and number. std and tokio make errors of two kinds
    /// themselves, without a number.
    pub fn result(&mut self, what: impl AsRef<str>, result: io::Result<impl Debug>) {
        let number = |error: &io::Error| match error.kind() {
            io::ErrorKind::InvalidInput | io::ErrorKind::WouldBlock => None,
            _ => error.raw_os_error(),
        };
        self.note(what, result.map_err(|error| (error.kind(), number(&error))));
    }

    /// Like [`result`](Self::result), for a value that differs from place to place.
    pub fn outcome<T>(&mut self, what: impl AsRef<str>, result: io::Result<T>) {
        self.result(what, result.map(drop));
    }

    #[track_caller]
    pub fn assert_matches(&self, real: &Self) {
        assert!(!real.0.is_empty(), "the case noted nothing");
        let lines = self.0.len().max(real.0.len());
        if let Some(line) = (0..lines).find(|line| self.0.get(*line) != real.0.get(*line)) {
            let before = real.0[line.saturating_sub(20)..line].join("\n");
            panic!(
                "after\n{before}\n\nreal:      {:?}\nsimulated: {:?}",
                real.0.get(line),
                self.0.get(line)
            );
        }
    }
}

/// Picks the steps of a random sequence, the same on both sides.
pub struct Dice(ChaCha8Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn below(&mut self, n: usize) -> usize {
        self.0.next_u32() as usize % n
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn bytes(&mut self, most: usize) -> Vec<u8> {
        (0..self.below(most + 1))
            .map(|_| b'a' + self.below(26) as u8)
            .collect()
    }
}
