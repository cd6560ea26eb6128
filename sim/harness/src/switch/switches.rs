//! A run's switches, pinned or drawn, and the steps that tell of them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use seedbed_engine::failure::Frame;
use seedbed_engine::plan::numbered::Source;
use seedbed_engine::plan::{Switch, SwitchPoint};
use seedbed_engine::result::{RunResult, Step, planned_step};
use seedbed_engine::text::{self, Held};
use seedbed_kernel::{Kernel, NodeId, Process, TaskSummary, hash_bytes, with};

use super::draw::Drawing;
use super::limit::{Limit, Spent};
use super::pinned::Pinned;
use super::point::Point;
use crate::draws::Draws;
use crate::host::{self, Sites, aside};
use crate::probe::Probes;

/// A round of activity ends with a pause of this length, or once it is that old.
const PAUSE: Duration = Duration::from_millis(5);
const LONGEST_ROUND: Duration = Duration::from_millis(50);
/// Passes count from up to this long before a round, as another schedule may bring them sooner.
const LEAD: Duration = Duration::from_millis(10);
/// Looking up callers is slow, and nobody reads so many.
const MOST_EXPLAINED: usize = 16;
const NO_SITES: &str =
    "switches at locks and atomics, as the executable has no symbols or its code cannot be patched";
const IN_PROGRAMS: &str =
    "switches between the system calls of a program, as at its locks and atomics";
const MISTAKEN_NAME: &str = "switches in the test's own code, as its crate has the name of one that \
                             Seedbed runs on: rename the file";

pub(crate) struct Switches {
    draws: Rc<Draws>,
    probes: Rc<Probes>,
    /// By their hashes: the claim's, its package's, and `std`, into which their closures are inlined.
    own_crates: [u64; 3],
    state: RefCell<State>,
}

struct State {
    pinned: Pinned,
    drawing: Option<Drawing>,
    sites: Option<Sites>,
    /// The latest process of each node, if it has started a second thread.
    threaded: Vec<Process>,
    /// Where threads could not be held.
    unswitched: BTreeSet<&'static str>,
    limit: Limit,
    spent: BTreeMap<NodeId, Spent>,
    /// When each phase began.
    phases: Vec<Duration>,
    /// When the round began, and from when its passes count, as a switch has it.
    round: Option<(Duration, Option<usize>, Duration)>,
    last_turn: Option<Duration>,
    held_until: Duration,
    made: Vec<Made>,
}

struct Made {
    at: Duration,
    switch: Switch,
    task: TaskSummary,
    callers: Vec<Frame>,
}

/// Lets a workload's holds be longer, and extends them to nodes without threads, until it is dropped.
pub(crate) struct InWorkload<'a>(&'a Rc<Switches>, Duration);

impl Switches {
    pub(crate) fn new(draws: &Rc<Draws>, probes: &Rc<Probes>, crates: [&str; 2]) -> Rc<Self> {
        let plan = &draws.job.plan;
        let seed = plan.branches.last().map_or(plan.seed, |branch| branch.seed);
        let hash = |name: &str| hash_bytes(name.replace('-', "_").as_bytes());
        let switches = Rc::new(Self {
            draws: draws.clone(),
            probes: probes.clone(),
            own_crates: [crates[0], crates[1], "std"].map(hash),
            state: RefCell::new(State {
                pinned: Pinned::new(aside(|| plan.switches.clone())),
                drawing: aside(|| plan.draws_switches.then(|| Drawing::new(seed))).flatten(),
                sites: None,
                threaded: Vec::new(),
                unswitched: BTreeSet::new(),
                limit: Limit::default(),
                spent: BTreeMap::new(),
                phases: Vec::new(),
                round: None,
                last_turn: None,
                held_until: Duration::ZERO,
                made: Vec::new(),
            }),
        });
        let (own, other) = (switches.clone(), switches.clone());
        host::observe_switches(
            move |node, sites| own.note_process(node, sites),
            move |site| {
                let point = site.map_or(Point::Call, Point::Site);
                with(|kernel| other.pass(kernel, kernel.current_node(), point))
            },
        );
        switches
    }

    pub(crate) fn set_longest(&self, longest: Duration) {
        self.state.borrow_mut().limit.chosen = Some(longest);
    }

    pub(crate) fn note_phase(&self, start: Duration) {
        aside(|| self.state.borrow_mut().phases.push(start));
    }

    /// When the last hold so far ends.
    pub(crate) fn held_until(&self) -> Duration {
        self.state.borrow().held_until
    }

    pub(crate) fn has_threads(&self) -> bool {
        !self.state.borrow().threaded.is_empty()
    }

    pub(crate) fn in_workload(self: &Rc<Self>, timeout: Duration) -> InWorkload<'_> {
        aside(|| self.state.borrow_mut().limit.timeouts.push(timeout));
        self.observe_turns_if_needed();
        InWorkload(self, timeout)
    }

    fn observe_turns_if_needed(self: &Rc<Self>) {
        let (state, own) = (self.state.borrow(), self.clone());
        let (has_threads, has_clients) = (self.has_threads(), !state.limit.timeouts.is_empty());
        let is_drawn = |it: &Drawing| has_threads || has_clients && it.holds_any_node;
        let is_needed = state.drawing.as_ref().is_some_and(is_drawn)
            || !state.pinned.is_done() && (has_threads || has_clients);
        let observer = move |kernel: &Kernel, node| own.turn(kernel, node);
        aside(|| {
            let observer = is_needed.then(|| Box::new(observer) as _);
            seedbed_kernel::try_with(|kernel| kernel.observe_turns(observer));
        });
    }

    /// Its threads and processes are held at their turns and calls. They have no sites.
    #[allow(dead_code, reason = "only the Linux shim runs programs")]
    pub(crate) fn note_program(self: &Rc<Self>, node: NodeId) {
        self.state.borrow_mut().unswitched.insert(IN_PROGRAMS);
        self.note_threaded(node);
    }

    fn note_process(self: &Rc<Self>, node: NodeId, sites: Option<Sites>) {
        let mut state = self.state.borrow_mut();
        state.sites = sites;
        state.unswitched.extend(sites.is_none().then_some(NO_SITES));
        drop(state);
        self.note_threaded(node);
    }

    fn note_threaded(self: &Rc<Self>, node: NodeId) {
        with(|kernel| {
            let state = &mut *self.state.borrow_mut();
            state.threaded.retain(|process| process.node != node);
            state.threaded.push(kernel.process(node));
            self.advance(state, kernel.now().since_start());
        });
        self.observe_turns_if_needed();
    }

    /// Most turns change nothing, and are spared the way to the side.
    fn turn(&self, kernel: &Kernel, node: NodeId) -> Option<Duration> {
        let (mut state, now) = (self.state.borrow_mut(), kernel.now().since_start());
        if state.limit.timeouts.is_empty() && !state.threaded.contains(&kernel.process(node)) {
            return None;
        }
        let drawing = state.drawing.as_ref().filter(|_| state.round.is_some());
        if drawing.is_some_and(|it| !it.is_armed(Point::Turn)) && !state.is_round_over(now) {
            state.last_turn = Some(now);
            return None;
        }
        aside(|| {
            self.advance(&mut state, now);
            drop(state);
            self.pass(kernel, node, Point::Turn)
        })
    }

    /// Arms what counts from `now` on. Only a turn begins a round, so none is counted in part.
    fn advance(&self, state: &mut State, now: Duration) {
        let is_over = state.is_round_over(now);
        let last_turn = state.last_turn.replace(now);
        let is_fresh = self.draws.job.fresh_from.is_none_or(|from| now > from);
        let Some(drawing) = state.drawing.as_mut().filter(|_| is_fresh) else {
            return state.pinned.advance(now, &state.phases, state.sites);
        };
        if is_over {
            let pause = now - last_turn.unwrap_or_default();
            let phase = state.phases.iter().rposition(|start| *start < now);
            let start = phase.map_or(Duration::ZERO, |place| state.phases[place]);
            let from = (now - LEAD.min(pause / 2)).saturating_sub(start);
            state.round = Some((now, phase, from));
            state.pinned.clear();
            // Turns that came before the first thread of a workload may have gone unseen.
            let is_seen = last_turn.is_some() || state.limit.timeouts.is_empty();
            drawing.begin_round(now, is_seen || drawing.holds_any_node);
        }
        if let Some(sites) = state.sites.filter(|_| !drawing.is_watching()) {
            drawing.watch(sites, &self.own_crates);
        }
    }

    /// Says for how long to hold the kernel's current task, if at all.
    fn pass(&self, kernel: &Kernel, node: NodeId, point: Point) -> Option<Duration> {
        let state = &mut *self.state.borrow_mut();
        let longest = || {
            let is_calm = self.probes.buggify.is_calm();
            state.limit.longest(kernel.has_received(node), is_calm)
        };
        let mut switch = match (&mut state.drawing, state.round) {
            (Some(drawing), Some((_, phase, from))) => {
                let (nth, fortieths) = drawing.pass(node, point)?;
                Switch {
                    node: String::from(&**kernel.name(node)),
                    point: point.planned(state.sites),
                    nth,
                    from,
                    phase,
                    lasting: longest() / 40 * fortieths,
                }
            }
            _ => state.pinned.pass(kernel.name(node), point)?,
        };
        let (now, longest) = (kernel.now().since_start(), longest());
        let spent = state.spent.entry(node).or_default();
        let span = spent.take(switch.lasting.min(longest), longest, now);
        switch.lasting = span;
        state.held_until = state.held_until.max(now.saturating_add(span));
        let (job, task) = (&self.draws.job, kernel.current_task()?);
        let is_explained = job.explains && job.plan.switches.len() <= MOST_EXPLAINED;
        let callers = is_explained.then(|| host::held_callers(task.serial));
        state.made.push(Made {
            at: now,
            switch,
            task,
            callers: callers.unwrap_or_default(),
        });
        Some(span)
    }

    /// Call it once the rest of the drawn plan is in `result`.
    pub(crate) fn report(&self, result: &mut RunResult) {
        // A crash may have come in the middle of a pass.
        let Ok(state) = self.state.try_borrow() else {
            return;
        };
        let switches = state.made.iter().map(|made| &made.switch);
        let is_in_code = |switch: &&Switch| matches!(switch.point, SwitchPoint::Code(_));
        result.evidence.switches = switches.len() as u64;
        result.evidence.switches_in_code = switches.clone().filter(is_in_code).count() as u64;
        (result.evidence.uncontrolled).extend(state.unswitched.iter().map(|it| String::from(*it)));
        let is_known = |sites: Sites| sites.groups().any(|it| it.name == self.own_crates[0]);
        if state.sites.is_some_and(|sites| !is_known(sites)) {
            result.evidence.uncontrolled.insert(MISTAKEN_NAME.into());
        }
        if result.failure.is_some() || self.draws.job.wants_plan {
            result.drawn.switches = switches.cloned().collect();
            result.drawn.draws_switches = false;
        }
        if result.failure.is_some() {
            result
                .steps
                .extend(state.made.iter().zip(0..).map(Made::step));
            result.steps.sort_by_key(|step| step.time);
        }
    }
}

impl State {
    fn is_round_over(&self, now: Duration) -> bool {
        let (Some((began, ..)), Some(last_turn)) = (self.round, self.last_turn) else {
            return true;
        };
        now != last_turn
            && now > self.held_until
            && (now - last_turn >= PAUSE || now - began >= LONGEST_ROUND)
    }
}

impl Made {
    fn step((made, place): (&Self, usize)) -> Step {
        let held = Held {
            switch: &made.switch,
            task: &made.task.origin.to_string(),
            has_begun: made.task.polls > 0,
            callers: &made.callers,
        };
        planned_step(made.at, text::held(&held), Some(Source::Switch(place)))
    }
}

impl Drop for InWorkload<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.borrow_mut();
        let place = state.limit.timeouts.iter().position(|it| *it == self.1);
        place.map(|place| state.limit.timeouts.remove(place));
        drop(state);
        self.0.observe_turns_if_needed();
    }
}
