//! `cargo seedbed minimize`: makes a failure smaller, and saves it as a new repro.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use seedbed_engine::repro::{self, Repro};

use crate::output::{Output, remark};
use crate::session::{Minimizing, Session, Subject};
use crate::status::Status;
use crate::{folder, render};

#[derive(clap::Args)]
pub struct Args {
    /// Stop after this long, with the smallest so far
    #[arg(long = "for", value_name = "DURATION", default_value = "5m", value_parser = humantime::parse_duration)]
    time: Duration,

    /// Where to save the repro [default: a new file beside the old one]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,

    #[command(flatten)]
    subject: Subject,
}

pub fn run(args: &Args, output: Output) -> Result<Status> {
    let session = Session::of(&args.subject)?;
    let old = args.subject.repro.as_deref().unwrap_or(Path::new("."));
    let place_of = |repro: &Repro| {
        args.out
            .clone()
            .unwrap_or(old.with_file_name(repro.file_name()))
    };
    let interim = Interim::default();
    let minimizing = Minimizing {
        time: args.time,
        on_smaller: &|repro| interim.keep(repro, old.with_file_name(repro.file_name())),
    };
    let mut replayed = session.run(&[], Some(minimizing), output.is_json)?;
    let mut saved = None;
    if let Some(found) = &replayed.verdict.finding
        && let Some(repro) =
            repro::make(&session.remote.runner(), &found.name, &found.run, args.time)?
    {
        let path = saved.insert(place_of(&repro));
        folder::replace(path, repro.text())?;
        interim.discard_unless(path);
        let command = render::replay_command(&[render::argument(path)], &session.flags);
        replayed.words += &format!("\nReplay it with:\n  {command}");
    }
    Ok(session.conclude(&replayed, saved.as_deref(), output))
}

/// The file of the smallest failure so far, so that an interruption loses nothing.
#[derive(Default)]
struct Interim(Mutex<Option<PathBuf>>);

impl Interim {
    /// A file that was there before is left alone.
    fn keep(&self, repro: &Repro, path: PathBuf) {
        if !path.exists() && folder::replace(&path, repro.text()).is_ok() {
            self.discard_unless(&path);
            remark(format_args!(
                "now {}, in {}",
                repro.plan.size(),
                path.display()
            ));
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(path);
        }
    }

    fn discard_unless(&self, kept: &Path) {
        let older = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(older) =
            older.filter(|older| older.canonicalize().ok() != kept.canonicalize().ok())
        {
            let _ = std::fs::remove_file(older);
        }
    }
}
