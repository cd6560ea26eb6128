//! `cargo seedbed replay`: runs one failure again.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use seedbed::__sweep::{Finding, Inquiry, Reply, Request, Start};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::claims::worker::{Limits, Lost, Worker};
use crate::claims::{Claim, Source};
use crate::folder::{self, Stored};
use crate::output::{JSON_VERSION, Output};
use crate::render;
use crate::status::Status;

#[derive(clap::Args)]
pub struct Args {
    /// Leave out this step of those that `replay` lists, to see whether it matters
    #[arg(
        long,
        value_name = "STEP",
        value_delimiter = ',',
        conflicts_with = "seed"
    )]
    without: Vec<usize>,

    /// Also write an HTML page that explains the failure
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,

    #[command(flatten)]
    subject: Subject,
}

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
    pub status: Status,
    pub words: String,
    pub finding: Option<Box<Finding>>,
}

impl Session {
    pub fn of_repro(path: &Path, source: &Source, limits: Limits) -> Result<Self> {
        let claim = source.one(&Repro::read(path)?.claim, true)?;
        let start = Start::Repro(std::path::absolute(path)?);
        Self::new(claim, start, source, limits)
    }

    pub fn of(subject: &Subject) -> Result<Self> {
        let Subject { source, limits, .. } = subject;
        match (&subject.repro, subject.seed, &subject.claim) {
            (Some(path), ..) => Self::of_repro(path, source, *limits),
            (None, Some(seed), Some(name)) => {
                Self::new(source.one(name, false)?, Start::Seed(seed), source, *limits)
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
        let is_as_saved = without.is_empty() && minimize_for.is_none();
        // One run by itself, so that a hang is given the time of one run.
        if without.is_empty()
            && let Err(lost) = self.ask(&Request::Run(self.start.clone()))?
        {
            return Ok(lost);
        }
        let mut replayed = match self.ask(&Request::Investigate(inquiry))? {
            Ok(Reply::Found(finding)) => Replayed {
                status: Status::Violated,
                words: format!("{} fails: {}", self.claim.name, finding.story.words),
                finding: Some(finding),
            },
            Ok(Reply::Held(evidence)) => self.ending(Status::Holds, format!("holds: {evidence}")),
            Ok(Reply::Flaky(words)) => {
                return Ok(self.ending(Status::Violated, format!("is flaky: {words}")));
            }
            Ok(Reply::Judged(_, words)) => {
                return Ok(self.ending(Status::Undecided, format!("is inconclusive: {words}")));
            }
            Ok(reply) => bail!("an inquiry was answered with {reply:?}"),
            Err(lost) => return Ok(lost),
        };
        // The claim's own judgement knows whether the replay was exact, and its faults landed.
        if let Start::Repro(path) = self.start.clone()
            && (is_as_saved || without.is_empty() && replayed.finding.is_none())
        {
            let (status, words) = match self.ask(&Request::Replay(path))? {
                Ok(Reply::Judged(status, words)) => (status, words),
                Ok(reply) => bail!("a replay was answered with {reply:?}"),
                Err(lost) => return Ok(lost),
            };
            replayed.words = words;
            replayed.status = match status {
                seedbed::Status::Passed => Status::Holds,
                seedbed::Status::Inconclusive => Status::Undecided,
                seedbed::Status::Failed | seedbed::Status::Flaky => Status::Violated,
                _ => bail!("{}", replayed.words),
            };
        }
        Ok(replayed)
    }

    fn ask(&mut self, request: &Request) -> Result<Result<Reply, Replayed>> {
        match self.worker.ask(request) {
            Ok(reply) => Ok(Ok(reply)),
            Err(error) => {
                let lost: Lost = error.downcast()?;
                Ok(Err(self.ending(Status::Violated, format!("fails: {lost}"))))
            }
        }
    }

    fn ending(&self, status: Status, words: String) -> Replayed {
        Replayed {
            status,
            words: format!("{} {words}", self.claim.name),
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
        let verdict = match replayed.status {
            Status::Holds => "passed",
            Status::Violated => "failed",
            _ => "inconclusive",
        };
        let story = replayed.finding.as_ref().map(|found| &found.story);
        let json = json!({
            "version": JSON_VERSION,
            "claim": self.claim.name,
            "verdict": verdict,
            "words": replayed.words,
            "failure": story.map(Stored::with_header),
            "repro": repro.map(|path| path.display().to_string()),
        });
        output.result(&replayed.words, &json);
        replayed.status
    }
}

pub fn run(args: &Args, output: Output) -> Result<Status> {
    let mut session = Session::of(&args.subject)?;
    let draws = args.report.is_some() || output.is_json;
    let mut replayed = session.run(&args.without, None, draws)?;
    if !args.without.is_empty() {
        let steps: Vec<_> = args.without.iter().map(ToString::to_string).collect();
        replayed.words = format!("Without step {}, {}", steps.join(" and "), replayed.words);
    } else if let (Some(finding), Some(_)) = (&replayed.finding, &args.subject.repro)
        && !finding.story.pinned.is_empty()
    {
        replayed.words += "\n\nSteps that --without can leave out:";
        for (number, step) in (1..).zip(&finding.story.pinned) {
            replayed.words += &format!("\n{number:>4}  {step}");
        }
    }
    if let Some(page) = &args.report {
        session.report(&mut replayed, &args.without, page)?;
    }
    Ok(session.conclude(&replayed, args.subject.repro.as_deref(), output))
}
