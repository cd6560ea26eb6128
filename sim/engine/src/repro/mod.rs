//! Repros: a minimized failing plan, and what it takes to look for its bug on another build.

mod file;
mod make;
mod programs;
mod replay;

pub use file::{Needs, Rate, Repro, saved_in};
pub use make::{draft, make};
pub use replay::{Fidelity, Miss, Replayed, replay, under_schedules};
