//! Open-loop load, and the checks of recovery and availability that stand on it.
//!
//! The failures that `recovers` looks for are those of Bronson and others, "Metastable Failures
//! in Distributed Systems" (HotOS 2021).

use std::cell::{Cell, RefCell};
use std::fmt;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use humantime::format_duration;
use seedbed_check::Outcome;
use seedbed_engine::failure::Cause;
use seedbed_kernel::{JoinTask, NodeId, Origin, Purpose, spawn, with};
use seedbed_runtime::time::{sleep, timeout};

use super::outcome;
use crate::error::{Ending, Error, Result};
use crate::fault::by_hand::Fault;
use crate::kernel::test_process;
use crate::node::target::Target;
use crate::sim::handle::Sim;

const ARRIVAL: Purpose = Purpose::named("load arrival");
/// Goodput is measured over at most this long.
const WINDOW: Duration = Duration::from_secs(5);
const MILLION: u64 = 1_000_000;

/// Requests that keep coming at a set rate, however the system fares. Made by [`Sim::load`].
/// Dropping it stops them.
#[must_use = "the load stops when this is dropped"]
pub struct Load {
    sim: Sim,
    requests: Rc<Requests>,
    /// When it began, or was last judged.
    since: Cell<Duration>,
    first_surge: Cell<Option<Duration>>,
    was_checked: Cell<bool>,
    _arrivals: JoinTask<()>,
}

struct Requests {
    per_second: Cell<u32>,
    timeout: Duration,
    /// When each began, and whether it succeeded in time.
    log: RefCell<Vec<(Duration, bool)>>,
}

#[derive(Clone, Copy)]
struct Goodput {
    offered: u64,
    ok: u64,
}

impl fmt::Display for Goodput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} requests", self.ok, self.offered)
    }
}

impl Requests {
    fn begun_in(&self, span: Range<Duration>) -> Goodput {
        let log = self.log.borrow();
        let [from, to] =
            [span.start, span.end].map(|at| log.partition_point(|(begun, _)| *begun < at));
        let requests = &log[from..to.max(from)];
        let ok = requests.iter().filter(|(_, ok)| *ok).count();
        Goodput {
            offered: requests.len() as u64,
            ok: ok as u64,
        }
    }

    /// How many began in each second of the run, and how many of those succeeded.
    fn by_second(&self) -> Vec<[u64; 2]> {
        let end = self
            .log
            .borrow()
            .last()
            .map_or(0, |(begun, _)| begun.as_secs() + 1);
        let second = |at| self.begun_in(Duration::from_secs(at)..Duration::from_secs(at + 1));
        (0..end)
            .map(second)
            .map(|second| [second.offered, second.ok])
            .collect()
    }
}

fn millionths(sim: &Sim, share: f64) -> Result<u64> {
    if share > 0.0 && share <= 1.0 {
        Ok((share * MILLION as f64).round() as u64)
    } else {
        Err(sim.journal.misuse(format!(
            "a share must be above 0 and at most 1, not {share}"
        )))
    }
}

impl Sim {
    /// Starts `per_second` requests a second on the test's node, each a call of `request` with its
    /// number. One succeeds if it returns no error within `patience`; otherwise it is dropped.
    pub fn load<R: Ending + 'static>(
        &self,
        per_second: u32,
        patience: Duration,
        request: impl AsyncFn(u64) -> R + 'static,
    ) -> Result<Load> {
        if per_second == 0 {
            return Err(self
                .journal
                .misuse("a load needs at least one request a second"));
        }
        let requests = Rc::new(Requests {
            per_second: per_second.into(),
            timeout: patience,
            log: RefCell::default(),
        });
        self.journal.evidence().histories += 1;
        self.activity.has_load.set(true);
        let (own, timeline) = (requests.clone(), self.journal.timeline.clone());
        self.journal.on_failure(move |result| {
            result.goodput.push(own.by_second());
            timeline.load(&own.log.borrow());
        });
        let arrivals = self.clone().arrive(requests.clone(), Rc::new(request));
        Ok(Load {
            sim: self.clone(),
            requests,
            since: self.elapsed().into(),
            first_surge: Cell::default(),
            was_checked: Cell::default(),
            _arrivals: spawn(test_process(), Origin::Named("the load".into()), arrivals),
        })
    }

    /// One request at a drawn point of each slot, so that the rate is exact and the timing is not.
    async fn arrive<R: Ending + 'static>(
        self,
        requests: Rc<Requests>,
        request: Rc<impl AsyncFn(u64) -> R + 'static>,
    ) {
        for number in 0.. {
            let slot = Duration::from_secs(1) / requests.per_second.get();
            let wait = with(|kernel| kernel.between(NodeId::TEST, ARRIVAL, Duration::ZERO, slot));
            sleep(wait).await;
            requests.log.borrow_mut().push((self.elapsed(), false));
            let (sim, requests, request) = (self.clone(), requests.clone(), request.clone());
            let one = self.nodes.real_tokio.enter(async move {
                let _in_flight = sim.activity.begin();
                let answer = timeout(requests.timeout, request(number)).await;
                let late = |_| Err(Error::new(Cause::NoAnswer(requests.timeout)));
                let outcome = match answer.map_or_else(late, R::into_result) {
                    Ok(()) => Outcome::Ok(()),
                    Err(error) if error.is_false() => {
                        Outcome::Unknown(format!("request {number} of the load returned false"))
                    }
                    Err(error) => Outcome::Unknown(error.to_string()),
                };
                requests.log.borrow_mut()[number as usize].1 = outcome.ok().is_some();
                outcome::note(&mut sim.journal.evidence(), "", &outcome);
            });
            spawn(
                test_process(),
                Origin::Named("a request of the load".into()),
                one,
            )
            .detach();
            sleep(slot - wait).await;
        }
    }
}

impl Load {
    /// Multiplies the rate by `factor` for `duration`, as a trigger for [`recovers`](Self::recovers).
    pub async fn surge(&self, factor: u32, duration: Duration) {
        let (sim, rate) = (&self.sim, &self.requests.per_second);
        let (timeline, length) = (&sim.journal.timeline, format_duration(duration));
        let words = format_args!("the load surges {factor} times, for {length}");
        sim.journal.note_step(words);
        let band = timeline.strike(sim.elapsed(), &[NodeId::TEST], "surge", words);
        self.first_surge
            .update(|first| first.or(Some(sim.elapsed())));
        sim.journal.note_landing("surge");
        let usual = rate.replace(rate.get().saturating_mul(factor.max(1)));
        sleep(duration).await;
        rate.set(usual);
        timeline.heal(band, sim.elapsed());
    }

    /// Heals every fault, waits for `within`, and fails the run as `no-recovery` unless goodput is
    /// then at least `share` of what it was before the first fault or surge.
    ///
    /// Let the load run for a few seconds before the trigger. Both levels are measured over up to
    /// five seconds.
    pub async fn recovers(&self, share: f64, within: Duration) -> Result {
        let (sim, needed) = (&self.sim, millionths(&self.sim, share)?);
        sim.heal_all().await;
        let _calm = sim.probes.buggify.calm();
        let strike = sim.injector.first_strike(self.since.get());
        let trigger = strike.into_iter().chain(self.first_surge.take()).min();
        // Requests that were still under way when it came do not show the earlier level.
        let end = trigger
            .unwrap_or_default()
            .saturating_sub(self.requests.timeout);
        let start = end.saturating_sub(WINDOW).max(self.since.get());
        let before = self.requests.begun_in(start..end);
        if before.ok == 0 {
            return self.judge(
                "recovery",
                0,
                "requests after a trigger that came on a working system",
                None,
            );
        }
        sleep(within).await;
        let after = self.measure(end - start).await;
        let is_short = u128::from(after.ok * before.offered) * u128::from(MILLION)
            < u128::from(before.ok * after.offered) * u128::from(needed);
        let violation = is_short.then(|| {
            let within = format_duration(within);
            let words = format!(
                "{within} after the trigger was gone, {after} succeeded. Before it, {before} did, \
                 and {share} of that level is promised."
            );
            Cause::violation("no-recovery", words)
        });
        self.judge("recovery", after.offered, "requests", violation)
    }

    /// Cuts the power of `down`, such as a node or a zone, for `duration`. Fails the run as
    /// `unavailable` unless at least `share` of the requests begun meanwhile succeed.
    pub async fn stays_available(
        &self,
        down: impl Into<Target>,
        share: f64,
        duration: Duration,
    ) -> Result {
        let (down, needed) = (down.into(), millionths(&self.sim, share)?);
        let outage = self.sim.inject(Fault::power_loss(&down)).await?;
        let served = self.measure(duration).await;
        outage.heal().await;
        let violation = (served.ok * MILLION < served.offered * needed).then(|| {
            let words = format!("while {down} was down, {served} succeeded in time, and {share} of them are promised");
            Cause::violation("unavailable", words)
        });
        let examined = if outage.has_landed() {
            served.offered
        } else {
            0
        };
        self.judge("availability", examined, "requests", violation)
    }

    async fn measure(&self, window: Duration) -> Goodput {
        let start = self.sim.elapsed();
        sleep(window + self.requests.timeout).await;
        self.requests.begun_in(start..start + window)
    }

    fn judge(&self, check: &str, examined: u64, unit: &str, violation: Option<Cause>) -> Result {
        self.since.set(self.sim.elapsed());
        let mut evidence = self.sim.journal.evidence();
        evidence.histories_checked += u64::from(!self.was_checked.replace(true));
        evidence.note_examined(check, examined, unit);
        violation.map_or(Ok(()), |violation| Err(self.sim.journal.fatal(violation)))
    }
}

impl fmt::Debug for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Load").finish_non_exhaustive()
    }
}
