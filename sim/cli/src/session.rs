//! One failure of one claim, for the commands that replay, minimize or draw it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use seedbed_engine::judge::Question;
use seedbed_engine::repro::{self, Repro};
use seedbed_engine::runner::{Progress, Runner};
use seedbed_engine::text;
use seedbed_engine::verdict::Verdict;
use serde_json::json;

use crate::claims::limits::Limits;
use crate::claims::remote::{Remote, tell};
use crate::claims::{Claim, Source};
use crate::folder::{self, Stored};
use crate::output::{JSON_VERSION, Output, remark};
use crate::status::Status;
use crate::story::Story;
use crate::{render, summary};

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

enum Start {
    Seed(u64),
    Repro(PathBuf, Box<Repro>),
}

/// A claim's binary, ready to run one plan.
pub struct Session {
    pub remote: Remote,
    start: Start,
    pub flags: Vec<String>,
}

pub struct Minimizing<'a> {
    pub time: Duration,
    /// Is given the smallest failure so far.
    pub on_smaller: &'a (dyn Fn(&Repro) + Sync),
}

/// What came of running it.
pub struct Replayed {
    pub verdict: Verdict,
    pub words: String,
    story: Option<Story>,
}

impl Session {
    pub fn of_repro(path: &Path, source: &Source, limits: Limits) -> Result<Self> {
        let repro = Repro::load(path)?;
        let claim = source.owner_of(&repro)?;
        Self::new(
            claim,
            Start::Repro(path.into(), repro.into()),
            source,
            limits,
        )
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
            remote: Remote::start_all(vec![claim], limits)?.remove(0),
            start,
            flags: source.flags(),
        })
    }

    /// Leaves out the steps numbered in `without`. `draws` also makes the failure's story.
    pub fn run(
        &self,
        without: &[usize],
        minimizing: Option<Minimizing>,
        draws: bool,
    ) -> Result<Replayed> {
        let (quiet, filter) = (self.remote.runner(), std::env::var("RUST_LOG").ok());
        let runner = Runner {
            log_filter: filter.as_deref().filter(|filter| !filter.is_empty()),
            listener: &|progress| {
                if let (Progress::Ran(run), Some(_)) = (&progress, &filter) {
                    run.log.lines().for_each(remark);
                }
                if let (Progress::Minimized(name, run), Some(how)) = (&progress, &minimizing) {
                    repro::draft(&quiet, name, run)
                        .iter()
                        .for_each(how.on_smaller);
                }
                tell(progress)
            },
            ..quiet
        };
        // The question is whether this run fails, and not whether that was expected.
        let question = Question {
            expected: None,
            minimize_for: minimizing.as_ref().map(|how| how.time),
        };
        let verdict = match &self.start {
            Start::Seed(seed) => question.of_seed(&runner, *seed, true)?,
            Start::Repro(path, repro) if without.is_empty() => {
                question.of_repro(&runner, path, repro)?
            }
            Start::Repro(_, repro) => question.of_edit(&runner, &repro.plan, without)?,
        };
        let verb = match summary::Verdict::from(verdict.status) {
            summary::Verdict::Passed => "holds",
            summary::Verdict::Inconclusive => "is inconclusive",
            summary::Verdict::Flaky => "is flaky",
            summary::Verdict::Failed => "fails",
        };
        let words = text::verdict(&verdict, &self.remote.claim.probes);
        let found = verdict.finding.iter().filter(|_| draws);
        let story = found.map(|found| Story::of(&quiet, found, true)).next();
        Ok(Replayed {
            words: format!("{} {verb}: {words}", self.remote.label()),
            story: story.transpose()?,
            verdict,
        })
    }

    /// Those of the repro, for `--without`.
    pub fn numbered_steps(&self) -> Vec<String> {
        match &self.start {
            Start::Repro(_, repro) => text::numbered_steps(&repro.plan),
            Start::Seed(_) => Vec::new(),
        }
    }

    /// Writes the page, if there is a failure to explain, and says so.
    pub fn report(&self, replayed: &mut Replayed, without: &[usize], page: &Path) -> Result<()> {
        let Some(story) = &replayed.story else {
            replayed.words += "\nThere is no run to draw, so no report was written.";
            return Ok(());
        };
        let mut what = match &self.start {
            Start::Repro(path, _) => {
                folder::spare(path, page)?;
                vec![render::argument(&std::path::absolute(path)?)]
            }
            Start::Seed(seed) => render::seed_arguments(&self.remote.label(), *seed),
        };
        what.extend(without.iter().map(|step| format!("--without={step}")));
        let has_repro = matches!(self.start, Start::Repro(..));
        let command = render::replay_command(&what, &self.flags);
        folder::replace(
            page,
            render::html::failure(story, &command, has_repro, &self.remote.provenance())?,
        )?;
        replayed.words += &format!("\nThe report is {}", page.display());
        Ok(())
    }

    pub fn conclude(&self, replayed: &Replayed, repro: Option<&Path>, output: Output) -> Status {
        let verdict = summary::Verdict::from(replayed.verdict.status);
        let json = json!({
            "version": JSON_VERSION,
            "package": self.remote.claim.package,
            "claim": self.remote.claim.name,
            "verdict": verdict,
            "words": replayed.words,
            "failure": replayed.story.as_ref().map(Stored::with_header),
            "repro": repro.map(|path| path.display().to_string()),
        });
        output.result(&replayed.words, &json);
        verdict.into()
    }
}
