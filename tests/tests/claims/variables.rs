//! The `SEEDBED_*` variables.

use crate::{assert_says, in_another_process};

const TEST: &str = "variables::sleeping_takes_simulated_time";

#[seedbed::test(runs = 3)]
async fn sleeping_takes_simulated_time(sim: seedbed::Sim) {
    seedbed::time::sleep(std::time::Duration::from_secs(600)).await;
    assert_eq!(sim.elapsed().as_secs(), 600);
}

#[test]
fn the_number_of_runs_can_be_set() {
    for (value, runs) in [("7", "7 runs"), (" 1 ", "1 run;"), ("", "3 runs")] {
        let (passed, output) = in_another_process(TEST, &[("SEEDBED_RUNS", value)]);
        assert!(passed);
        assert_says(output, &[runs, "only a smoke test"]);
    }
}

#[test]
fn a_mistake_is_named_and_is_no_panic() {
    let mistakes: [(&[_], _); 6] = [
        (&[("SEEDBED_SEED", "0x1f")], "SEEDBED_SEED is \"0x1f\""),
        (&[("SEEDBED_RUNS", "0")], "SEEDBED_RUNS is \"0\""),
        (&[("SEEDBED_SEEDS", "1")], "SEEDBED_SEEDS is not one of"),
        (
            &[("SEEDBED_REPLAY", "absent.json")],
            "absent.json cannot be read",
        ),
        (
            &[("SEEDBED_SEED", "1"), ("SEEDBED_REPLAY", "a")],
            "unset one",
        ),
        (&[("RUST_LOG", "a=b=c")], "RUST_LOG is not"),
    ];
    for (variables, words) in mistakes {
        let (passed, output) = in_another_process(TEST, variables);
        assert!(!passed && !output.contains("panicked"), "{output}");
        assert_says(output, &[words]);
    }
}
