//! What each run draws first, and then keeps to.
//!
//! This is swarm testing, after Groce and others (ISSTA 2012). A deep bug needs several unlikely
//! things of the same sort, which an even mix seldom has.

use std::time::Duration;

use seedbed_engine::dice::Dice;
use seedbed_engine::plan::{Bias, Context, Moment, Plan};

use super::draw::Family;
use super::enabled::Enabled;
use super::moments::ANY_MOMENT;

/// The most faults in a phase of ten seconds. Longer phases get more.
const MOST_IN_TEN_SECONDS: u64 = 63;
const CONTEXTS: [Context; 3] = [Context::Alone, Context::Pair, Context::Disk];

/// What the faults of one run have in common. Shares are in eighths.
pub(super) struct Biases<'a> {
    pub(super) families: Vec<&'a Family>,
    pub(super) count: u64,
    /// Faults that are timed by the one before, and the longest gap from it.
    pub(super) following: u64,
    pub(super) gap: Duration,
    /// Faults that wait for a moment, and for which. `None` is any.
    pub(super) waiting: u64,
    pub(super) moments: Vec<Option<Moment>>,
    /// Faults that come just before an operation.
    pub(super) before_operations: u64,
    /// Faults that wait for a rare moment, in which contexts, and how rare.
    pub(super) rare: u64,
    pub(super) contexts: Vec<Context>,
    pub(super) falloff: u32,
    /// Power losses among them that hold out for the start of an unusual sync.
    pub(super) during_syncs: u64,
    /// Faults on several nodes at once.
    pub(super) together: u64,
    pub(super) longest_crash: Duration,
}

/// Each is kept with a chance that is drawn first, and at least one is.
fn some_of<T: Clone>(dice: &mut Dice, items: &[T]) -> Vec<T> {
    let (eighths, certain) = (dice.pick(&[2, 4, 6]), dice.below(items.len() as u64));
    let kept = items
        .iter()
        .zip(0..)
        .filter(|(_, place)| *place == certain || dice.below(8) < eighths);
    kept.map(|(item, _)| item.clone()).collect()
}

impl<'a> Biases<'a> {
    pub(super) fn draw(
        enabled: &'a Enabled,
        dice: &mut Dice,
        duration: Duration,
        plan: &Plan,
    ) -> Self {
        let most = MOST_IN_TEN_SECONDS * (duration.as_secs() / 10).clamp(1, 100);
        let (families, moments) = (Vec::from_iter(&enabled.families), ANY_MOMENT.map(Some));
        let moments = [&moments[..], &[None, None]].concat();
        let mut biases = Self {
            // Many bugs need two kinds, which a subset seldom has.
            families: if dice.one_in(2) {
                some_of(dice, &families)
            } else {
                families.clone()
            },
            count: enabled.count(dice.scaled(8, most)),
            following: dice.pick(&[2, 5, 7]),
            gap: duration / dice.pick(&[16, 64, 128, 512]),
            waiting: dice.pick(&[0, 4, 7]),
            moments: some_of(dice, &moments),
            before_operations: 4,
            rare: dice.pick(&[0, 0, 4, 8, 8, 8]),
            falloff: dice.pick(&[1, 2, 2]),
            contexts: some_of(dice, &CONTEXTS),
            together: dice.pick(&[0, 2, 6]),
            longest_crash: duration / dice.pick(&[2, 32, 512]),
            during_syncs: dice.pick(&[0, 7]),
        };
        if !plan.has(Bias::Subsets) {
            (biases.families, biases.moments) = (families, moments);
            (biases.contexts, biases.longest_crash) = (CONTEXTS.into(), duration / 2);
        }
        if !plan.has(Bias::Bunches) {
            (biases.following, biases.together) = (0, 0);
        }
        if !plan.has(Bias::Moments) {
            (biases.waiting, biases.before_operations) = (0, 0);
        }
        if !plan.has(Bias::RareMoments) {
            biases.rare = 0;
        }
        biases
    }
}
