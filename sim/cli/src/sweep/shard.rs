//! Which share of a sweep is this machine's.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Slurm's job arrays and Kubernetes' Indexed Jobs set these.
const INDEX_VARIABLES: [&str; 2] = ["SLURM_ARRAY_TASK_ID", "JOB_COMPLETION_INDEX"];
const MOST_SHARDS: u64 = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl Shard {
    /// The shards' shares follow one another, and differ in length by one at most.
    pub fn share_of(self, seeds: &Range<u64>) -> Range<u64> {
        let length = u128::from(seeds.end - seeds.start);
        let edge =
            |index| seeds.start + (length * u128::from(index) / u128::from(self.count)) as u64;
        edge(self.index)..edge(self.index + 1)
    }

    /// As [`FromStr`], but `auto` in place of the index asks the scheduler.
    pub fn from_flag(text: &str) -> Result<Self, String> {
        let Some(count) = text.strip_prefix("auto/") else {
            return text.parse();
        };
        let mut indices = INDEX_VARIABLES.into_iter();
        let set = indices.find_map(|name| Some((name, std::env::var(name).ok()?)));
        let (name, index) =
            set.ok_or_else(|| format!("neither {} is set", INDEX_VARIABLES.join(" nor ")))?;
        let shard = format!("{index}/{count}").parse();
        shard.map_err(|mistake| format!("{name} is {index:?}: {mistake}"))
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/');
        let numbers = numbers.and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        match numbers {
            None => Err("a shard is I/N or auto/N, such as 0/4".into()),
            Some((_, 0 | MOST_SHARDS..)) => {
                Err(format!("N must be above 0 and below {MOST_SHARDS}"))
            }
            Some((index, count)) if index >= count => Err(format!(
                "shards count from 0, so the last of {count} is {}",
                count - 1
            )),
            Some((index, count)) => Ok(Self { index, count }),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}
