//! Drawing a workload's operations, and shrinking one of them.

use std::time::Duration;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde::Serialize;

use crate::dice::Dice;
use crate::plan::Operation;

/// The operations' times and clients, without their values. Some come in bursts, so that they
/// overlap however quick the system is.
pub(super) fn schedule(
    dice: &mut Dice,
    count: usize,
    clients: usize,
    duration: Duration,
) -> Vec<Operation> {
    let burst_in_eight = [0, 2, 4, 6][dice.below(4) as usize];
    let mut at = Duration::ZERO;
    let mut operations = Vec::new();
    for place in 0..count {
        at = if place > 0 && dice.below(8) < burst_in_eight {
            at + dice.short(Duration::ZERO, Duration::from_millis(20))
        } else {
            dice.within(duration)
        };
        let client = dice.below(clients as u64) as usize;
        // Short enough for any JSON reader.
        let seed = dice.below(1 << 53);
        operations.push(Operation {
            at,
            client,
            value: None,
            seed,
            shrinks: String::new(),
        });
    }
    operations.sort_by_key(|operation| operation.at);
    operations
}

/// Fills in a missing value, and cuts `shrinks` down to the steps that the value could take.
pub(super) fn fill<S: Strategy<Value: Serialize>>(
    operation: &mut Operation,
    strategy: &S,
) -> Result<(), String> {
    if operation.value.is_some() {
        return Ok(());
    }
    let key = [operation.seed.to_le_bytes(); 4];
    let config = Config {
        failure_persistence: None,
        ..Config::default()
    };
    let mut runner = TestRunner::new_with_rng(
        config,
        TestRng::from_seed(RngAlgorithm::ChaCha, key.as_flattened()),
    );
    let mut tree = strategy
        .new_tree(&mut runner)
        .map_err(|reason| format!("the strategy gave no operation: {reason}"))?;
    let taken = operation.shrinks.bytes().take_while(|step| {
        if *step == b's' {
            tree.simplify()
        } else {
            tree.complicate()
        }
    });
    operation.shrinks = taken.map(char::from).collect();
    let value = serde_json::value::to_raw_value(&tree.current());
    operation.value =
        Some(value.map_err(|error| format!("an operation cannot be saved as JSON: {error}"))?);
    Ok(())
}
