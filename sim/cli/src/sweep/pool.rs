//! Hands seeds to workers, giving each claim an equal share of their time.

use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use seedbed::__sweep::Start;

use super::progress::Progress;
use super::seat::{Plain, Seat};
use crate::claims::Claim;
use crate::claims::worker::{Limits, STOP, is_stopping};
use crate::folder::Folder;
use crate::folder::state::{Scope, State, Tally};

const TICK: Duration = Duration::from_millis(20);
const SAVE_EVERY: Duration = Duration::from_secs(1);
/// Changing claims starts a process, so a worker keeps to one until it is this far ahead.
const LONGEST_TURN: Duration = Duration::from_secs(2);

struct Board<'a> {
    state: &'a mut State,
    /// For each claim, the seed below which all have been handed out.
    cursors: Vec<u64>,
    spent: Vec<Duration>,
    turn: Duration,
    deadline: Option<Instant>,
    /// Causes of failure that have not been saved yet.
    news: Vec<String>,
}

type Shared<'a> = Mutex<Board<'a>>;

fn lock<'a, 'b>(board: &'a Shared<'b>) -> MutexGuard<'a, Board<'b>> {
    board.lock().expect("no worker's thread has panicked")
}

/// Runs the seeds that `state` lacks, and saves it as they come in.
pub fn run_seeds(
    claims: &[Claim],
    state: &mut State,
    folder: &Folder,
    limits: Limits,
) -> Result<()> {
    let (start, before) = (Instant::now(), state.elapsed);
    let plains: Vec<Plain> = claims.iter().map(|_| Plain::default()).collect();
    let budget = match state.claims[0].parts[0].scope {
        Scope::Time(budget) => Some(budget),
        _ => None,
    };
    let mut progress = Progress::new(state);
    let cursors = state.claims.iter().map(|claim| claim.parts[0].seeds.start);
    let board = Mutex::new(Board {
        cursors: cursors.collect(),
        spent: vec![Duration::ZERO; claims.len()],
        turn: budget.map_or(LONGEST_TURN, |budget| {
            LONGEST_TURN.min(budget / 10 / claims.len() as u32)
        }),
        deadline: budget.and_then(|budget| start.checked_add(budget.saturating_sub(before))),
        news: Vec::new(),
        state,
    });
    let save = |progress: &Progress| {
        let mut board = lock(&board);
        board.state.elapsed = before + start.elapsed();
        let (state, news) = (board.state.clone(), std::mem::take(&mut board.news));
        drop(board);
        let saved = folder.save(&state);
        news.iter().for_each(|line| progress.announce(line));
        saved
    };
    let stop_all = |_: &anyhow::Error| STOP.store(true, Ordering::Relaxed);

    let outcome = std::thread::scope(|scope| {
        let spawn = |_| scope.spawn(|| work(claims, &plains, &board, limits).inspect_err(stop_all));
        let threads: Vec<_> = (0..limits.jobs()).map(spawn).collect();
        let mut saved_at = Instant::now();
        while !threads.iter().all(|thread| thread.is_finished()) {
            std::thread::sleep(TICK);
            if saved_at.elapsed() > SAVE_EVERY || !lock(&board).news.is_empty() {
                save(&progress).inspect_err(stop_all)?;
                progress.show(lock(&board).state);
                saved_at = Instant::now();
            }
        }
        let mut threads = threads.into_iter();
        threads.try_for_each(|thread| thread.join().expect("it does not panic"))
    });
    for claim in &mut lock(&board).state.claims {
        let part = &mut claim.parts[0];
        part.is_finished |= match part.scope {
            Scope::Time(_) => !is_stopping(),
            _ => part.done.gaps(&part.seeds).next().is_none(),
        };
    }
    let saved = save(&progress);
    outcome.and(saved)
}

fn work(claims: &[Claim], plains: &[Plain], board: &Shared<'_>, limits: Limits) -> Result<()> {
    let mut current: Option<(usize, Seat)> = None;
    loop {
        let Some((at, seed)) = lock(board).next(current.as_ref().map(|(at, _)| *at)) else {
            return Ok(());
        };
        current.take_if(|(own, _)| *own != at);
        let new_seat = || (at, Seat::new(&claims[at], &plains[at], limits));
        match sweep(&mut current.get_or_insert_with(new_seat).1, at, seed, board) {
            Err(_) if is_stopping() => return Ok(()),
            swept => swept.with_context(|| format!("cannot run {}", claims[at].name))?,
        }
    }
}

/// Runs the seed, or the slice, with this number.
fn sweep(seat: &mut Seat, claim: usize, number: u64, board: &Shared<'_>) -> Result<()> {
    let (start, profile) = (Instant::now(), seat.profile()?);
    let (bounds, is_first) = {
        let swept = &mut lock(board).state.claims[claim];
        swept.profile.get_or_insert_with(|| profile.clone());
        let part = &swept.parts[0];
        (part.scope.bounds(profile), number == part.seeds.start)
    };
    let tally = match bounds {
        Some(bounds) => seat.slice(bounds, number, |found| lock(board).add(claim, found))?,
        // However few seeds there are, one is checked to be deterministic.
        None => seat.seed(number, is_first)?,
    };
    let mut board = lock(board);
    board.spent[claim] += start.elapsed();
    board.add(claim, &tally);
    board.state.claims[claim].parts[0]
        .done
        .insert(number..number + 1);
    Ok(())
}

impl Board<'_> {
    fn unrun_seed(&self, claim: usize) -> Option<u64> {
        let part = &self.state.claims[claim].parts[0];
        let cursor = self.cursors[claim];
        let seed = part.done.get(&cursor).map_or(cursor, |done| done.end);
        (seed < part.seeds.end && !part.is_finished).then_some(seed)
    }

    fn next(&mut self, current: Option<usize>) -> Option<(usize, u64)> {
        if is_stopping() || self.deadline.is_some_and(|end| Instant::now() >= end) {
            return None;
        }
        let open = (0..self.cursors.len()).filter_map(|at| Some((at, self.unrun_seed(at)?)));
        let (claim, seed) = open.min_by_key(|(claim, _)| match current == Some(*claim) {
            true => (self.spent[*claim], false),
            false => (self.spent[*claim] + self.turn, true),
        })?;
        self.cursors[claim] = seed + 1;
        // So that workers which start together spread over the claims.
        self.spent[claim] += Duration::from_nanos(1);
        Some((claim, seed))
    }

    fn add(&mut self, claim: usize, ran: &Tally) {
        let swept = &mut self.state.claims[claim];
        let tally = &mut swept.parts[0].tally;
        let mut new: Vec<_> = ran.groups.iter().collect();
        new.retain(|group| !tally.has(&group.symptom.cause));
        tally.add(ran);
        new.retain(|group| tally.has(&group.symptom.cause));
        for group in new {
            let mut news = format!("{}: found {}", swept.name, group.symptom.cause.violation);
            news.extend(group.is_expected.then_some(" as expected"));
            if let Start::Seed(seed) = group.start {
                news += &format!(" at seed {seed}");
            }
            self.news.push(news);
        }
    }
}
