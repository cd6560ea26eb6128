//! One process's rows become visible in order. After Jepsen's `sequential` test.

use crate::file::Value;
use crate::op::SetOp;
use crate::report::Findings;
use crate::{Checker, History, Replica, Report, Tally};

/// A read lists rows in the reverse of the order in which they were written, with nil for each
/// that it did not find. No nil follows a row. Reports `sequential`.
pub(crate) struct Sequential;

impl Checker<SetOp<Value>, Vec<Value>> for Sequential {
    fn check(&self, history: &History<SetOp<Value>, Vec<Value>>, _: &[Replica<()>]) -> Vec<Report> {
        let mut findings = Findings::default();
        let mut examined = 0;
        for (read, rows) in super::set::reads(history).filter(|(_, rows)| rows.len() > 1) {
            examined += 1;
            let mut from_first_found = rows.iter().skip_while(|row| **row == Value::Nil);
            if from_first_found.any(|row| *row == Value::Nil) {
                findings.add_entry("sequential", read, || {
                    "a row is visible without one that its client wrote before".into()
                });
            }
        }
        let examined = Tally::new(examined, "reads of several rows");
        vec![Report::new("sequential", findings.into_verdict(), examined)]
    }
}
