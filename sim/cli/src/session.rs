//! One run of one claim, for the commands that replay, minimize or draw it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use seedbed::__sweep::{FLAKY, Finding, Inquiry, Reply, Request, Start, Symptom};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::claims::worker::{Limits, Lost, Worker};
use crate::claims::{Claim, Source};
use crate::folder::{self, Stored};
use crate::output::{JSON_VERSION, Output, remark};
use crate::render;
use crate::status::Status;
use crate::summary::Verdict;

/// The run that a command is about.
#[derive(clap::Args)]
pub struct Subject {
    /// A repro, from a sweep or from `cargo test`
    #[arg(required_unless_present = "seed", conflicts_with_all = ["seed", "claim"])]
    pub repro: Option<PathBuf>,

    /// In place of a repro, this seed of --claim
    #[arg(long, value_name = "N", requires = "claim")]
    pub seed: Option<u64>,

    /// The claim for --seed: its name, or a part that no other has
    #[arg(long, value_name = "NAME")]
    pub claim: Option<String>,

    #[command(flatten)]
    pub source: Source,

    #[command(flatten)]
    pub limits: Limits,
}

/// As much of a repro as it takes to find its claim, whose binary reads the rest.
#[derive(Serialize, Deserialize)]
struct Repro {
    claim: String,
    build: Option<String>,
}

impl Stored for Repro {
    const FORMAT: &str = "seedbed-repro";
    const VERSION: u32 = 1;
}

/// A claim's binary, ready to run one plan.
pub struct Session {
    claim: Claim,
    start: Start,
    cores: usize,
    pub flags: Vec<String>,
    worker: Worker,
}

/// What came of running a plan again.
pub struct Replayed {
    verdict: Verdict,
    pub words: String,
    pub finding: Option<Box<Finding>>,
}

impl Session {
    pub fn of_repro(path: &Path, source: &Source, limits: Limits) -> Result<Self> {
        let repro = Repro::read(path)?;
        let claim = source.called(&repro.claim, repro.build.as_deref())?;
        let start = Start::Repro(std::path::absolute(path)?);
        Self::new(claim, start, source, limits)
    }

    pub fn of(subject: &Subject) -> Result<Self> {
        let Subject { source, limits, .. } = subject;
        match (&subject.repro, subject.seed, &subject.claim) {
            (Some(path), ..) => Self::of_repro(path, source, *limits),
            (None, Some(seed), Some(name)) => {
                Self::new(source.like(name)?, Start::Seed(seed), source, *limits)
            }
            _ => bail!("give a repro, or --claim and --seed"),
        }
    }

    fn new(claim: Claim, start: Start, source: &Source, limits: Limits) -> Result<Self> {
        Ok(Self {
            worker: Worker::start(&claim, limits)?,
            claim,
            start,
            cores: limits.jobs(),
            flags: source.flags(),
        })
    }

    /// With steps left out, or a budget for minimizing, the run is no longer the repro's own.
    pub fn run(
        &mut self,
        without: &[usize],
        minimize_for: Option<Duration>,
        draws: bool,
    ) -> Result<Replayed> {
        let inquiry = Inquiry {
            start: self.start.clone(),
            without: without.into(),
            minimize_for,
            draws,
            branches: draws,
            cores: self.cores,
        };
        let seen = match without.is_empty().then(|| self.watch()) {
            None => None,
            Some(Ok(seen)) => seen,
            Some(Err(error)) => return self.lost(error, Verdict::Failed, ""),
        };
        let (verdict, own) = match &seen {
            Some(seen) => (Verdict::Failed, format!("{}\n", seen.message)),
            None => (Verdict::Inconclusive, String::new()),
        };
        let opening = own + "another run, which was tried on the way, ended in ";
        self.inquire(inquiry, seen)
            .or_else(|error| self.lost(error, verdict, &opening))
    }

    fn lost(&self, error: anyhow::Error, verdict: Verdict, opening: &str) -> Result<Replayed> {
        let lost: Lost = error.downcast()?;
        Ok(self.ending(verdict, &format!("{opening}{lost}")))
    }

    /// `seen` is how the run failed by itself.
    fn inquire(&mut self, inquiry: Inquiry, mut seen: Option<Symptom>) -> Result<Replayed> {
        let (is_whole, minimizes) = (inquiry.without.is_empty(), inquiry.minimize_for.is_some());
        if let Some(flaky) = seen.take_if(|seen| seen.cause.violation == FLAKY) {
            return Ok(self.ending(Verdict::Flaky, &flaky.message));
        }
        let mut replayed = match (self.worker.ask(&Request::Investigate(inquiry))?, seen) {
            (Reply::Found(finding), _) => {
                let mut failed = self.ending(Verdict::Failed, &finding.story.words);
                failed.finding = Some(finding);
                failed
            }
            (Reply::Held(_), Some(seen)) => return Ok(self.failed_only_once(&seen.message)),
            (Reply::Held(evidence), None) => self.ending(Verdict::Passed, &evidence),
            (Reply::Flaky(words), _) => return Ok(self.ending(Verdict::Flaky, &words)),
            (Reply::Judged(_, words), _) => return Ok(self.ending(Verdict::Inconclusive, &words)),
            (reply, _) => bail!("an inquiry was answered with {reply:?}"),
        };
        // The claim's own judgement knows whether the replay was exact, and its faults landed.
        if let Start::Repro(path) = self.start.clone()
            && is_whole
            && !(minimizes && replayed.finding.is_some())
        {
            let (verdict, words) = self.judge(path)?;
            if verdict < Verdict::Flaky && replayed.finding.is_some() {
                return Ok(self.failed_only_once(&replayed.words));
            }
            (replayed.verdict, replayed.words) = (verdict, words);
        }
        Ok(replayed)
    }

    /// The run by itself: for its log, and so that a hang is given the time of one run.
    fn watch(&mut self) -> Result<Option<Symptom>> {
        let request = Request::Run {
            start: self.start.clone(),
            repeats: false,
            logs: true,
        };
        let Reply::Ran(ran) = self.worker.ask(&request)? else {
            bail!("a run was answered with something else");
        };
        ran.log.lines().for_each(remark);
        Ok(ran.failure)
    }

    fn judge(&mut self, repro: PathBuf) -> Result<(Verdict, String)> {
        let reply = self.worker.ask(&Request::Replay(repro, self.cores))?;
        let Reply::Judged(status, words) = reply else {
            bail!("a replay was answered with {reply:?}");
        };
        let verdict = match status {
            seedbed::Status::Passed => Verdict::Passed,
            seedbed::Status::Inconclusive => Verdict::Inconclusive,
            seedbed::Status::Flaky => Verdict::Flaky,
            seedbed::Status::Failed => Verdict::Failed,
            _ => bail!(words),
        };
        Ok((verdict, words))
    }

    fn failed_only_once(&self, failure: &str) -> Replayed {
        let words = format!("it failed, and did not when it ran again:\n{failure}");
        self.ending(Verdict::Flaky, &words)
    }

    fn ending(&self, verdict: Verdict, words: &str) -> Replayed {
        let verb = match verdict {
            Verdict::Passed => "holds",
            Verdict::Inconclusive => "is inconclusive",
            Verdict::Flaky => "is flaky",
            Verdict::Failed => "fails",
        };
        Replayed {
            verdict,
            words: format!("{} {verb}: {words}", self.claim.name),
            finding: None,
        }
    }

    /// Writes the page, if there is a failure to explain, and says so.
    pub fn report(&self, replayed: &mut Replayed, without: &[usize], page: &Path) -> Result<()> {
        let Some(finding) = &replayed.finding else {
            replayed.words += "\nThere is no run to draw, so no report was written.";
            return Ok(());
        };
        let mut what = match &self.start {
            Start::Repro(path) => {
                folder::spare(path, page)?;
                vec![render::argument(path)]
            }
            Start::Seed(seed) => vec![
                format!("--claim={}", self.claim.name),
                format!("--seed={seed}"),
            ],
            Start::Case(..) => unreachable!("only a sweep names cases"),
        };
        what.extend(without.iter().map(|step| format!("--without={step}")));
        let command = render::replay_command(&what, &self.flags);
        folder::replace(page, render::html::failure(&finding.story, &command)?)?;
        replayed.words += &format!("\nThe report is {}", page.display());
        Ok(())
    }

    pub fn conclude(&self, replayed: &Replayed, repro: Option<&Path>, output: Output) -> Status {
        let story = replayed.finding.as_ref().map(|found| &found.story);
        let json = json!({
            "version": JSON_VERSION,
            "claim": self.claim.name,
            "verdict": replayed.verdict,
            "words": replayed.words,
            "failure": story.map(Stored::with_header),
            "repro": repro.map(|path| path.display().to_string()),
        });
        output.result(&replayed.words, &json);
        replayed.verdict.into()
    }
}
