//! A budget that runs out ends in unknown, and what need not be searched costs little.

use std::cell::Cell;
use std::io::{self, Read};
use std::time::Duration;

use seedbed_check::model::{Log, Register};
use seedbed_check::op::{ListStep, LogOp, RegisterOp};
use seedbed_check::{
    Budget, History, Isolation, Linearizable, ListAppend, Model, Outcome, Recorder, Report, Verdict,
};

use crate::script::{answer, edn, file_check};

#[track_caller]
fn assert_ran_out(reports: &[Report], budget: &str) {
    let ran_out = format!("the {budget} budget ran out");
    assert!(
        matches!(&reports[0].verdict, Verdict::Unknown(reason) if reason.contains(&ran_out)),
        "{reports:?}"
    );
}

/// Remembers the order of all operations, and refuses operation 0. It counts its steps.
#[derive(Default)]
struct Diary(Cell<usize>);

impl Model for &Diary {
    type State = Vec<u64>;
    type Op = u64;
    type Ret = ();

    fn initial(&self) -> Vec<u64> {
        Vec::new()
    }

    fn step(
        &self,
        past: &Vec<u64>,
        op: &u64,
        _: Option<&()>,
    ) -> impl IntoIterator<Item = Vec<u64>> {
        self.0.set(self.0.get() + 1);
        (*op != 0).then(|| [&past[..], &[*op]].concat())
    }
}

/// Only a search of all 30! orders can refute it.
fn hopeless() -> History<u64, ()> {
    let recorder = Recorder::new();
    let pending: Vec<_> = (1..=30).map(|op| recorder.invoke(op, op)).collect();
    pending
        .into_iter()
        .for_each(|op| op.complete(Outcome::Ok(())));
    recorder.invoke(0, 0).complete(Outcome::Ok(()));
    recorder.history()
}

#[test]
fn each_budget_stops_a_hopeless_search() {
    let endless = Budget::default().work(u64::MAX).memory(usize::MAX);
    let budgets = [
        ("work", endless.work(500_000), 500_000),
        ("memory", endless.memory(4 << 20), 4 << 20),
        ("time", endless.time(Duration::from_millis(20)), usize::MAX),
    ];
    for (name, budget, most_steps) in budgets {
        let diary = Diary::default();
        assert_ran_out(
            &hopeless().check(Linearizable::new(&diary).budget(budget)),
            name,
        );
        assert!(
            diary.0.get() < most_steps,
            "{name}: {} steps",
            diary.0.get()
        );
    }
}

#[test]
fn a_work_budget_stops_at_the_same_step_every_time() {
    let steps = [(); 2].map(|()| {
        let diary = Diary::default();
        let budget = Budget::default().work(200_000);
        assert_ran_out(
            &hopeless().check(Linearizable::new(&diary).budget(budget)),
            "work",
        );
        diary.0.get()
    });
    assert_eq!(steps[0], steps[1]);
}

#[test]
fn unknown_operations_that_nobody_saw_cost_no_search() {
    let budget = Budget::default().work(200_000);
    let (register, log) = (Recorder::new(), Recorder::new());
    for value in 100..300 {
        drop(register.invoke(value, RegisterOp::Write(value)));
        drop(log.invoke(value, LogOp::Append(value)));
    }
    for value in [1, 2, 1, 2] {
        register
            .invoke(0, RegisterOp::Write(value))
            .complete(Outcome::Ok(None));
        log.invoke(0, LogOp::Append(value))
            .complete(Outcome::Ok(Vec::new()));
    }
    register
        .invoke(0, RegisterOp::Read)
        .complete(Outcome::Ok(Some(1)));
    log.invoke(0, LogOp::Read)
        .complete(Outcome::Ok(vec![1, 2, 1]));
    let reports = [
        register
            .history()
            .check(Linearizable::new(Register::new()).budget(budget)),
        log.history()
            .check(Linearizable::new(Log::new()).budget(budget)),
    ];
    assert!(
        reports
            .concat()
            .iter()
            .all(|report| report.violations().len() == 1),
        "{reports:?}"
    );
}

#[test]
fn transactions_have_budgets_too() {
    let recorder = Recorder::new();
    for value in 0..5000 {
        recorder
            .invoke(0, vec![ListStep::Append(value, value)])
            .complete(Outcome::Ok(Vec::new()));
    }
    let check = |budget| {
        recorder
            .history()
            .check(ListAppend::new(Isolation::Serializable).budget(budget))
    };
    assert!(check(Budget::default())[0].is_valid());
    assert_ran_out(&check(Budget::default().work(1000)), "work");
    assert_ran_out(&check(Budget::default().memory(100_000)), "memory");
    assert_ran_out(&check(Budget::default().time(Duration::ZERO)), "time");
}

/// The same text over and over.
struct Endless(String, usize);

impl Read for Endless {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = (&self.0.as_bytes()[self.1..]).read(buffer)?;
        self.1 = (self.1 + len) % self.0.len();
        Ok(len)
    }
}

#[test]
fn budgets_end_the_reading_of_an_endless_file() {
    let memory = Budget::default().memory(1 << 20);
    let time = Budget::default().time(Duration::from_millis(20));
    let files = [
        ("register", edn("0 write 1"), "memory", memory),
        ("list-append", edn("0 txn [[:r 1 nil]]"), "memory", memory),
        ("register", edn("0 write 1"), "time", time),
        ("register", edn(":nemesis info start"), "time", time),
        (
            "register",
            "INFO jepsen.core - waiting\n".into(),
            "time",
            time,
        ),
        ("register", "\n".into(), "time", time),
    ];
    for (model, text, name, budget) in files {
        let checked = file_check(model)
            .budget(budget)
            .run(Endless(text, 0))
            .unwrap();
        assert_ran_out(&checked.reports, name);
    }
}

#[test]
fn a_violation_on_one_key_outranks_unknown_on_another() {
    let script = "0 write [:a 1]; 0 write [:a 1]; 0 read [:a 1]";
    let check = file_check("register").budget(Budget::default().work(0));
    assert_eq!(answer(&check, edn(script)), "unknown");
    assert_eq!(
        answer(&check, edn(&format!("{script}; 0 read [:b 1]"))),
        "not-linearizable"
    );
}
