//! The one place where plans, failures, evidence and verdicts become words. Nothing reads them back.

mod evidence;
mod failure;
mod fault;
mod finding;
mod loss;
mod phrase;
mod states;
mod switch;
mod verdict;

pub use evidence::{doubt, evidence, exercised};
pub use failure::{difference, message, with_place};
pub use fault::{fault_on, numbered_steps};
pub use finding::{Row, explanation, finding, minimized, relog_heading, rows};
pub use phrase::{count, label, quoted};
pub use switch::{Held, held};
pub use verdict::{announced, expected_is_missing, orphan, owner, verdict};
