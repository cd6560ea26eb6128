//! Seedbed beside porcupine-rs, on the histories that that crate ships.
//!
//! Both get the same operations, already parsed, with failed ones and unknown reads left out of
//! the peer's. The peer hashes its states, and checks keys apart on a thread each.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::MetadataCommand;
use porcupine_rs::{Model as PeerModel, Operation as PeerOperation};
use rows::{median, rounded};
use seedbed_check::file::{self, Operation, Value};
use seedbed_check::model::{Kv, Register};
use seedbed_check::op::{KvOp, RegisterOp};
use seedbed_check::{History, Linearizable, Model, Verdict};
use serde_json::{Value as Json, json};

use crate::cost::{self, Cost, RUNS};

pub fn data_folder() -> Result<PathBuf> {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    let packages = MetadataCommand::new()
        .manifest_path(manifest)
        .exec()?
        .packages;
    let peer = packages
        .iter()
        .find(|package| *package.name == "porcupine-rs");
    let manifest = &peer
        .context("porcupine-rs is not a dependency")?
        .manifest_path;
    Ok(manifest.with_file_name("test_data").into())
}

fn read_all(folder: &Path) -> Result<Vec<History<Operation, Value>>> {
    let files = fs::read_dir(folder)?;
    files
        .map(|entry| Ok(file::read(File::open(entry?.path())?)?))
        .collect()
}

#[derive(Clone)]
struct PeerRegister;

impl PeerModel for PeerRegister {
    type State = Option<i64>;
    /// The result is missing if the outcome is unknown.
    type Op = (RegisterOp<i64>, Option<Option<i64>>);
    type Metadata = ();

    fn init() -> Option<i64> {
        None
    }

    fn step(state: &Option<i64>, (op, ret): &Self::Op) -> (bool, Option<i64>) {
        match *op {
            RegisterOp::Read => (*ret == Some(*state), *state),
            RegisterOp::Cas(old, _) if *state != Some(old) => (ret.is_none(), *state),
            RegisterOp::Write(new) | RegisterOp::Cas(_, new) => (true, Some(new)),
        }
    }
}

#[derive(Clone)]
struct PeerKv;

impl PeerModel for PeerKv {
    type State = String;
    type Op = (KvOp, Option<String>);
    type Metadata = ();

    fn partition_operations(history: &[PeerOperation<Self>]) -> Vec<Vec<PeerOperation<Self>>> {
        let mut keys: BTreeMap<&String, Vec<_>> = BTreeMap::new();
        for operation in history {
            let (KvOp::Get { key } | KvOp::Put { key, .. } | KvOp::Append { key, .. }) =
                &operation.op.0;
            keys.entry(key).or_default().push(operation.clone());
        }
        keys.into_values().collect()
    }

    fn init() -> String {
        String::new()
    }

    fn step(state: &String, (op, ret): &Self::Op) -> (bool, String) {
        match op {
            KvOp::Get { .. } if ret.as_ref() == Some(state) => (true, state.clone()),
            KvOp::Get { .. } => (false, String::new()),
            KvOp::Put { value, .. } => (true, value.clone()),
            KvOp::Append { value, .. } => (true, [&**state, value].concat()),
        }
    }
}

pub fn etcd(data: &Path) -> Result<Json> {
    let number = |value: &Value| match value {
        Value::Int(number) => Some(*number),
        _ => None,
    };
    let op = |op: &Operation| match (&*op.f, &op.value) {
        ("read", _) => RegisterOp::Read,
        ("write", Value::Int(new)) => RegisterOp::Write(*new),
        ("cas", Value::List(pair)) if let [Value::Int(old), Value::Int(new)] = pair[..] => {
            RegisterOp::Cas(old, new)
        }
        _ => panic!("{op:?} is not an operation on a register"),
    };
    let histories = read_all(&data.join("jepsen"))?;
    let histories: Vec<_> = histories
        .iter()
        .map(|history| history.map(op, number))
        .collect();
    compare::<_, PeerRegister>("etcd", Register::new(), &histories, |op| {
        *op == RegisterOp::Read
    })
}

pub fn kv(data: &Path) -> Result<Json> {
    let text = |value: &Value| match value {
        Value::Text(text) => text.to_string(),
        _ => String::new(),
    };
    let op = |op: &Operation| {
        let (key, value) = (text(&op.key), text(&op.value));
        match &*op.f {
            "get" => KvOp::Get { key },
            "put" => KvOp::Put { key, value },
            _ => KvOp::Append { key, value },
        }
    };
    let histories = read_all(&data.join("kv"))?;
    let histories: Vec<_> = histories
        .iter()
        .map(|history| history.map(op, text))
        .collect();
    compare::<_, PeerKv>("kv", Kv::new(), &histories, |op| {
        matches!(op, KvOp::Get { .. })
    })
}

fn for_peer<Op: Clone, Ret: Clone, Peer: PeerModel<Op = (Op, Option<Ret>)>>(
    history: &History<Op, Ret>,
    is_read: fn(&Op) -> bool,
) -> Vec<PeerOperation<Peer>> {
    let kept = history.iter().filter(|entry| {
        entry.outcome.ok().is_some() || entry.outcome.is_unknown() && !is_read(&entry.op)
    });
    let operations = kept.map(|entry| {
        let end = entry.outcome.ok().and(entry.completed.as_ref());
        PeerOperation {
            client_id: None,
            call_time: entry.invoked.order as i64,
            return_time: end.map_or(i64::MAX, |end| end.order as i64),
            op: (entry.op.clone(), entry.outcome.ok().cloned()),
            metadata: None,
        }
    });
    operations.collect()
}

fn compare<M, Peer>(
    name: &str,
    model: M,
    histories: &[History<M::Op, M::Ret>],
    is_read: fn(&M::Op) -> bool,
) -> Result<Json>
where
    M: Model<Op: Clone, Ret: Clone>,
    Peer: PeerModel<Op = (M::Op, Option<M::Ret>)>,
{
    let checker = Linearizable::new(model);
    let is_valid = |history: &History<_, _>| match history.check(&checker)[0].verdict {
        Verdict::Valid => Some(true),
        Verdict::Invalid(_) => Some(false),
        _ => None,
    };
    let theirs: Vec<Vec<PeerOperation<Peer>>> = histories
        .iter()
        .map(|history| for_peer(history, is_read))
        .collect();
    let peer_is_valid = |history: &Vec<_>| Some(porcupine_rs::check_operations(history));
    let (mut runs, mut valid) = (Vec::new(), 0);
    for _ in 0..RUNS {
        let (verdicts, own) = cost::of(|| histories.iter().map(is_valid).collect::<Vec<_>>())?;
        let (peer_verdicts, peer) =
            cost::of(|| theirs.iter().map(peer_is_valid).collect::<Vec<_>>())?;
        ensure!(verdicts == peer_verdicts, "the checkers disagree on {name}");
        valid = verdicts
            .iter()
            .filter(|verdict| **verdict == Some(true))
            .count();
        runs.push([own, peer]);
    }
    let medians =
        |clock: fn(Cost) -> f64| [0, 1].map(|side| median(runs.iter().map(|run| clock(run[side]))));
    let ([own, peer], [own_wall, peer_wall]) =
        (medians(|cost| cost.cpu), medians(|cost| cost.wall));
    Ok(json!({
        "name": name,
        "histories": histories.len(),
        "valid": valid,
        "seedbed_cpu_ms": rounded(1e3 * own, 1),
        "porcupine_cpu_ms": rounded(1e3 * peer, 1),
        "ratio": rounded(peer / own, 1),
        "wall_ratio": rounded(peer_wall / own_wall, 1),
    }))
}
