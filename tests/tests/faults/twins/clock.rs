//! Programs that trust their clocks too far.

use seedbed::time::Instant;

use super::*;

twins! {
    drift: a_lease_ends_for_its_holder_first(),
    pause: only_the_holder_of_a_lease_writes(),
}

// The wall clock is std's, which only the Linux shim simulates.
#[cfg(all(
    feature = "linux",
    target_os = "linux",
    target_arch = "x86_64",
    target_env = "gnu"
))]
mod wall {
    use std::time::{SystemTime, UNIX_EPOCH};

    use super::*;

    twins! {
        offset: a_later_write_wins(),
        jump_ahead: a_session_lasts_its_time(),
        jump_back: ids_rise(),
    }

    async fn wall_clock(trial: &Trial, node: Node) -> Result<Duration> {
        let read = async { SystemTime::now().duration_since(UNIX_EPOCH) };
        Ok(trial.sim.run_on(node, read).await??)
    }

    /// The twin stamps a write above the one that it has read, as a hybrid logical clock does.
    async fn a_later_write_wins(trial: Trial) -> Result {
        let (first, second) = (trial.node("first").await?, trial.node("second").await?);
        trial.strike(Fault::clock_ahead(first, 5 * SECOND)).await?;
        let earlier = wall_clock(&trial, first).await?;
        sleep(SECOND).await;
        let mut later = wall_clock(&trial, second).await?;
        if trial.careful {
            later = later.max(earlier + Duration::from_nanos(1));
        }
        promise(later > earlier, "the earlier write won")
    }

    /// The twin goes by the monotonic clock.
    async fn a_session_lasts_its_time(trial: Trial) -> Result {
        let node = trial.node("server").await?;
        let now = async || trial.sim.run_on(node, async { Instant::now() }).await;
        let (monotonic, wall) = (now().await?, wall_clock(&trial, node).await?);
        trial
            .strike(Fault::clock_ahead(node, 3600 * SECOND))
            .await?;
        let ages = (
            now().await? - monotonic,
            wall_clock(&trial, node).await? - wall,
        );
        let age = if trial.careful { ages.0 } else { ages.1 };
        promise(age < 60 * SECOND, "a new session had expired")
    }

    /// The twin waits until the clock has passed its last id.
    async fn ids_rise(trial: Trial) -> Result {
        let node = trial.node("server").await?;
        let first = wall_clock(&trial, node).await?;
        trial.strike(Fault::clock_behind(node, 10 * SECOND)).await?;
        sleep(SECOND).await;
        while trial.careful && wall_clock(&trial, node).await? <= first {
            sleep(SECOND).await;
        }
        promise(wall_clock(&trial, node).await? > first, "an id went back")
    }
}

const LEASE: Duration = Duration::from_secs(10);

/// The twin gives its lease up early, by as much as a clock may drift.
async fn a_lease_ends_for_its_holder_first(trial: Trial) -> Result {
    let holder = trial.node("holder").await?;
    trial.strike(Fault::clock_drift(holder, -100_000)).await?;
    let (granted, margin) = (
        Instant::now(),
        if trial.careful {
            2 * SECOND
        } else {
            SECOND / 10
        },
    );
    let hold = async move {
        let expiry = Instant::now() + LEASE - margin;
        while Instant::now() < expiry {
            sleep(SECOND / 100).await;
        }
    };
    trial.sim.run_on(holder, hold).await?;
    promise(granted.elapsed() < LEASE, "two nodes held the lease")
}

/// The twin's store refuses a token that is older than one that it has seen.
async fn only_the_holder_of_a_lease_writes(trial: Trial) -> Result {
    let (holder, careful) = (trial.node("holder").await?, trial.careful);
    let (store, stored) = Notes::pair();
    let write = move |token: u32| {
        if !careful || store.all().iter().all(|seen| *seen <= token) {
            store.add(token);
        }
    };
    let old_holder = trial.sim.run_on(holder, async move {
        // The lease has far longer to run than this takes.
        sleep(SECOND).await;
        write(1);
    });
    let new_holder = async {
        sleep(SECOND / 2).await;
        trial
            .strike(Fault::pause(holder).lasting(2 * LEASE))
            .await?;
        sleep(LEASE).await;
        stored.add(2);
        Ok(())
    };
    futures::try_join!(old_holder, new_holder)?;
    promise(
        stored.all().ends_with(&[2]),
        "a write came from an old holder",
    )
}
