//! Histories of what clients saw, and the checkers that judge them.
//!
//! A [`Recorder`] builds a [`History`], inside the simulator or in a real program. A [`Checker`]
//! turns it into a [`Report`]: valid, invalid with a witness, or unknown with the reason.

mod budget;
mod checker;
mod history;
mod linearizable;
mod recorder;
mod report;

pub use budget::Budget;
pub use checker::business_key::{BusinessKey, ByKey};
pub use checker::convergence::Convergence;
pub use checker::exactly_once::ExactlyOnce;
pub use checker::invariant::Invariant;
pub use checker::no_lost_ack::NoLostAck;
pub use checker::{Checker, Replica};
pub use history::{Entry, History, Moment, Outcome};
pub use linearizable::Linearizable;
pub use linearizable::model::{Effect, Model};
pub use recorder::{Pending, Recorder, Stamp};
pub use report::{BadInput, Report, Tally, Verdict, Violation};
