//! Minimizes, explains and saves the smallest failure of each group.

use anyhow::{Result, bail};
use seedbed::__sweep::{FLAKY, Inquiry, Reply, Request, hash_bytes};

use super::Args;
use crate::claims::Claim;
use crate::claims::worker::{HANG, Lost, OUT_OF_MEMORY, Worker, is_stopping};
use crate::folder::state::{Group, Outcome, State};
use crate::folder::{Folder, Stored};
use crate::output::remark;

pub fn into_failures(
    claims: &[Claim],
    state: &mut State,
    folder: &Folder,
    args: &Args,
) -> Result<()> {
    for (at, claim) in claims.iter().enumerate() {
        let groups = &state.claims[at].parts[0].tally.groups;
        // As in `cargo test`, no time goes into a bug that the claim already knows of.
        let is_known = groups.iter().any(|group| group.is_expected);
        let is_thorough = !is_known || args.minimize_for.is_some();
        for nth in 0..state.claims[at].parts[0].tally.groups.len() {
            let group = &mut state.claims[at].parts[0].tally.groups[nth];
            if is_stopping() || !matches!(group.outcome, Outcome::Pending) {
                continue;
            }
            group.outcome = match inquire(claim, group, is_thorough, folder, args) {
                Err(_) if is_stopping() => return Ok(()),
                outcome => outcome?,
            };
            folder.save(state)?;
        }
    }
    Ok(())
}

fn inquire(
    claim: &Claim,
    group: &Group,
    is_thorough: bool,
    folder: &Folder,
    args: &Args,
) -> Result<Outcome> {
    let violation = &group.symptom.cause.violation;
    if violation == FLAKY {
        return Ok(Outcome::Flaky(group.symptom.message.clone()));
    }
    remark(format_args!("{}: looking into {violation}", claim.name));
    let finding = match investigate(claim, group, is_thorough, args)? {
        Reply::Found(finding) => finding,
        Reply::Flaky(words) | Reply::Judged(_, words) => return Ok(Outcome::Flaky(words)),
        Reply::Held(_) => {
            let message = &group.symptom.message;
            let words =
                format!("it failed with {violation} once, and held when it ran again:\n{message}");
            return Ok(Outcome::Flaky(words));
        }
        reply => bail!("an inquiry was answered with {reply:?}"),
    };
    // Named by what it is, so that shards never give two findings one name.
    let identity = format!("{} {} {:?}", claim.package, claim.name, group.start);
    let place = format!("findings/{:016x}", hash_bytes(identity.as_bytes()));
    let repro = format!("{place}/{}", finding.repro_name);
    let story = format!("{place}/failure.json");
    folder.write(&repro, &finding.repro)?;
    folder.write(&story, finding.story.text())?;
    Ok(Outcome::Saved { repro, story })
}

/// If minimizing loses the worker the run is explained as it is, and if that does too, only pinned.
fn investigate(claim: &Claim, group: &Group, is_thorough: bool, args: &Args) -> Result<Reply> {
    let mut worker = Worker::start(claim, args.limits)?;
    let own = worker.profile.minimize_for;
    let budget = is_thorough.then(|| args.minimize_for.unwrap_or(own));
    let mut budgets: Vec<_> = budget.map(Some).into_iter().chain([None]).collect();
    if [HANG, OUT_OF_MEMORY].contains(&&*group.symptom.cause.violation) {
        budgets.clear();
    }
    for minimize_for in budgets {
        let request = Request::Investigate(Inquiry {
            start: group.start.clone(),
            without: Vec::new(),
            minimize_for,
            draws: true,
            branches: is_thorough,
            cores: args.limits.jobs(),
        });
        match worker.ask(&request) {
            Err(error) if matches!(error.downcast_ref(), Some(Lost::Run(_))) => {
                worker = Worker::start(claim, args.limits)?;
            }
            reply => return reply,
        }
    }
    worker.ask(&Request::Pin(group.start.clone(), group.symptom.clone()))
}
