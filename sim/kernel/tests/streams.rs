//! Streams whose seeds or names differ by little must still look unrelated.

use seedbed_kernel::{ChoicePlan, Purpose, Run, with};

const DRAWS: usize = 4_096;
const FACES: usize = 16;
/// Chi-squared with 255 degrees of freedom leaves this range about once in a million times.
const PLAUSIBLE: std::ops::Range<usize> = 160..380;

fn begin(seed: u64) -> Run {
    Run::new(ChoicePlan {
        seed,
        ..ChoicePlan::default()
    })
}

fn stream(seed: u64, owner: &str, purpose: &str) -> Vec<u64> {
    let _run = begin(seed);
    with(|kernel| {
        let (owner, purpose) = (kernel.add_node(owner).unwrap(), Purpose::named(purpose));
        let draw = |_| kernel.choose(owner, purpose, u64::MAX);
        (0..=DRAWS).map(draw).collect()
    })
}

/// Tests the high bits, which decide small choices, and the low ones, which end up in entropy.
#[track_caller]
fn assert_independent(first: &[u64], second: &[u64]) {
    for shift in [60, 0] {
        let face = |word: &u64| (word >> shift) as usize % FACES;
        let mut counts = [0_usize; FACES * FACES];
        for (first, second) in first.iter().zip(second).take(DRAWS) {
            counts[face(first) * FACES + face(second)] += 1;
        }
        let expected = DRAWS / counts.len();
        let squares = counts.iter().map(|count| count.abs_diff(expected).pow(2));
        let chi_squared = squares.sum::<usize>() / expected;
        assert!(PLAUSIBLE.contains(&chi_squared), "{chi_squared}");
    }
}

#[test]
fn neighbouring_seeds_owners_and_purposes_draw_independently() {
    for seed in 0..16 {
        let own = stream(seed, "node-1", "task order");
        assert_independent(&own, &own[1..]);
        for neighbour in [
            stream(seed + 1, "node-1", "task order"),
            stream(seed ^ 1 << 63, "node-1", "task order"),
            stream(seed, "node-2", "task order"),
            stream(seed + 1, "node-0", "task order"),
            stream(seed, "node-1", "task rank"),
            stream(seed, "task order", "node-1"),
        ] {
            assert_independent(&own, &neighbour);
            assert_independent(&own[1..], &neighbour);
            assert_independent(&own, &neighbour[1..]);
        }
    }
}

#[test]
fn the_first_draws_of_consecutive_seeds_are_independent() {
    let first_draws = |seed| {
        let _run = begin(seed);
        ["node-1", "node-2"].map(|owner| {
            with(|kernel| {
                let owner = kernel.add_node(owner).unwrap();
                kernel.choose(owner, Purpose::named("coin"), u64::MAX)
            })
        })
    };
    let draws = (0..=DRAWS as u64).map(first_draws);
    let (one, other): (Vec<_>, Vec<_>) = draws.map(Into::into).unzip();
    assert_independent(&one, &one[1..]);
    assert_independent(&one, &other);
}
