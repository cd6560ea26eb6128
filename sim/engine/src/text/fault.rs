//! Faults and the other steps of a plan.

use std::fmt::{self, Display};

use super::phrase::count;
use crate::plan::numbered::{self, Step};
use crate::plan::{Chance, Cue, Fault, Kind, Moment, Plan, Span, Target};

const CHANCES_SHOWN: usize = 8;

/// In the order of their numbers, from 1.
pub fn numbered_steps(plan: &Plan) -> Vec<String> {
    let words = |step| match step {
        Step::Operation(operation) => {
            let value = operation.value.as_ref().map_or("?", |value| value.get());
            // A repro's file may spread a value over lines.
            let value = Vec::from_iter(value.split_whitespace()).join(" ");
            format!("client {}: {value}", operation.client)
        }
        Step::Fault(timed) => timed.fault.to_string(),
        Step::Firing(site, pass) => format!("buggify!({site:?}) fires on pass {pass}"),
        Step::Switch(one) => super::switch::planned(one),
    };
    numbered::steps(plan).map(words).collect()
}

/// With `who` for its target.
pub fn fault_on<'a>(fault: &'a Fault, who: &'a dyn Display) -> impl Display + 'a {
    fmt::from_fn(move |f| {
        describe(&fault.kind, who, f)?;
        match &fault.only {
            Some(only) if only.len() > CHANCES_SHOWN => {
                write!(f, ", only at {} of its chances", only.len())?
            }
            Some(only) => write!(f, ", only at its chances {only:?}")?,
            None => {}
        }
        match fault.once {
            Some(Cue::Restarted) => f.write_str(", once it has restarted")?,
            Some(Cue::RoleChanged) => f.write_str(", once the role has moved")?,
            None => {}
        }
        match (fault.after.map(moment), fault.nth) {
            (moment, _) if fault.rare.is_some() => {
                let what = moment.map_or("something".into(), |it| format!("a {it}"));
                write!(f, ", just after {what} that is unusual for it")?;
            }
            (Some(moment), Some(nth)) => write!(f, ", just after {nth} {moment}s")?,
            (Some(moment), None) => write!(f, ", just after a {moment}")?,
            (None, Some(nth)) => write!(f, ", just after its next {}", count(nth, "action"))?,
            (None, None) => {}
        }
        if let Some(aim) = &fault.aim {
            let how_long = match aim.delay.0.is_zero() {
                true => "just".into(),
                false => format!("{:.1?}", aim.delay.0),
            };
            write!(f, ", {how_long} after a {}", moment(aim.moment))?;
            if !aim.subject.is_empty() {
                write!(f, " ({})", aim.subject)?;
            }
        }
        let lasting = fault.lasting.filter(|_| fault.kind.lasts());
        lasting.map_or(Ok(()), |span| write!(f, ", for {span}"))
    })
}

fn moment(moment: Moment) -> &'static str {
    match moment {
        Moment::Start => "start",
        Moment::Write => "write",
        Moment::SyncStart => "sync start",
        Moment::Sync => "sync",
        Moment::Send => "send",
        Moment::Receive => "receive",
        Moment::Probe => "probe",
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fault_on(self, &self.target).fmt(f)
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nodes(names) if names.len() == 1 => f.write_str(&names[0]),
            Self::Nodes(names) => write!(f, "{{{}}}", names.join(", ")),
            Self::Role(name) => write!(f, "the {name}"),
            Self::Zone(name) => write!(f, "zone {name}"),
        }
    }
}

impl Display for Chance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", f64::from(self.fraction().0) / 10_000.0)
    }
}

impl Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

fn describe(kind: &Kind, who: &dyn Display, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    use Kind::*;
    match kind {
        Kill => write!(f, "kill {who}"),
        PowerLoss => write!(f, "cut the power of {who}"),
        Wipe => write!(f, "cut the power of {who} and wipe the disk"),
        Pause => write!(f, "pause {who}"),
        GracefulStop => write!(f, "stop {who} with SIGTERM"),
        Signal(number) => write!(f, "send signal {number} to {who}"),
        CrashLoop { times, uptime } => {
            write!(f, "kill {who} {times} times, within {uptime} of each start")
        }
        RollingRestart { version: None } => write!(f, "restart {who} in turn"),
        RollingRestart {
            version: Some(version),
        } => write!(f, "restart {who} as version {version}"),
        ClockAhead(by) => write!(f, "set the wall clock of {who} {by} ahead"),
        ClockBehind(by) => write!(f, "set the wall clock of {who} {by} behind"),
        ClockDrift { ppm } => write!(f, "make the clocks of {who} drift by {ppm:+} ppm"),
        SlowNode { factor } => write!(f, "make {who} {factor} times slower"),
        Isolate => write!(f, "cut {who} off from everyone"),
        Partition { from } => write!(f, "partition {who} from {from}"),
        OneWay { to } => write!(f, "drop what {who} sends to {to}"),
        Flap { from, period } => write!(
            f,
            "cut and mend the link between {who} and {from} every {period}"
        ),
        Bridge => write!(f, "split {who} in halves that only the middle node joins"),
        Ring => write!(f, "let each of {who} reach only those near it in a ring"),
        Latency { least, most } => {
            write!(f, "delay the packets of {who} by {least} to {most}")
        }
        Bandwidth { bytes_per_second } => {
            write!(f, "limit {who} to {bytes_per_second} bytes a second")
        }
        PacketLoss(chance) => write!(f, "lose {chance} of the packets of {who}"),
        Duplication(chance) => write!(f, "duplicate {chance} of the packets of {who}"),
        Reordering(chance) => write!(f, "reorder {chance} of the packets of {who}"),
        Corruption(chance) => write!(f, "corrupt {chance} of the packets of {who}"),
        Clog => write!(f, "hold back the packets of {who}"),
        Reset => write!(f, "reset the connections of {who}"),
        HalfOpen => write!(f, "leave the connections of {who} half open"),
        NameFailure => write!(f, "fail the name lookups of {who}"),
        IoErrors(chance) => {
            write!(f, "fail {chance} of the reads and writes of {who} with EIO")
        }
        FullDisk => write!(f, "fill the disk of {who}"),
        ShortWrites(chance) => write!(f, "cut {chance} of the writes of {who} short"),
        FailedSyncs(chance) => write!(f, "fail {chance} of the syncs of {who}"),
        SlowDisk { factor } => write!(f, "make the disk of {who} {factor} times slower"),
        BitRot => write!(f, "flip a bit on the disk of {who}"),
        MisdirectedWrites(chance) => {
            write!(f, "misdirect {chance} of the writes of {who}")
        }
        Custom(name) => write!(f, "{name} on {who}"),
    }
}
