//! Programs that count on running to their end, and on never being replaced.

use std::io;

use seedbed::fs::{self, File};
use seedbed::signal::unix::{SignalKind, signal};
use seedbed::task::work;
use seedbed::time::{Instant, timeout};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::*;

twins! {
    kill: an_acknowledged_line_is_in_the_file(),
    graceful_stop: a_batch_is_saved_at_shutdown(),
    hangup: a_server_keeps_its_cache(),
    crash_loop: recovery_keeps_the_journal(),
    rolling_restart: some_node_keeps_the_value(),
    upgrade: a_version_reads_what_it_finds(&["new"]),
    rollback: a_version_reads_what_it_finds(&["new", "old"]),
    slow_cpu: an_answer_comes_in_time_or_not_at_all(),
    zone_outage: a_copy_stays_up(),
}

/// The twin flushes first. It needs no sync, as the page cache outlives a process.
async fn an_acknowledged_line_is_in_the_file(trial: Trial) -> Result {
    let (node, careful) = (trial.node("store").await?, trial.careful);
    let write = async move {
        let mut log = BufWriter::new(File::create("log").await?);
        log.write_all(b"line").await?;
        if careful {
            log.flush().await?;
        }
        seedbed::task::spawn(async move {
            sleep(SECOND).await;
            log.flush().await
        });
        io::Result::Ok(())
    };
    trial.sim.run_on(node, write).await??;
    trial.strike(Fault::kill(node)).await?;
    sleep(2 * SECOND).await;
    promise(
        trial.sim.read_file(node, "log")? == b"line",
        "the line is gone",
    )
}

/// The twin saves on `SIGTERM` too, and not only when the batch is due.
async fn a_batch_is_saved_at_shutdown(trial: Trial) -> Result {
    let careful = trial.careful;
    let program = async move |_| {
        if careful {
            let _due = timeout(10 * SECOND, signal(SignalKind::terminate())?.recv()).await;
        } else {
            sleep(10 * SECOND).await;
        }
        fs::write("batch", "saved").await
    };
    let builder = trial.sim.node("store").task(program);
    let node = builder.on_exit(Policy::Allow).start().await?;
    trial.strike(Fault::graceful_stop(node)).await?;
    sleep(20 * SECOND).await;
    promise(
        trial.sim.read_file(node, "batch").is_ok(),
        "the batch is gone",
    )
}

/// The twin catches `SIGHUP`, which would otherwise end it.
async fn a_server_keeps_its_cache(trial: Trial) -> Result {
    let ((cold_starts, seen), careful) = (Notes::pair(), trial.careful);
    let program = async move |node| {
        cold_starts.add(());
        let _caught = careful.then(|| signal(SignalKind::hangup()));
        idle(node).await;
    };
    let node = trial.sim.node("server").task(program).start().await?;
    trial.strike(Fault::signal(node, 1)).await?;
    sleep(SECOND).await;
    promise(seen.all().len() == 1, "it started again with a cold cache")
}

/// The twin removes its journal after it has applied it, and not before.
async fn recovery_keeps_the_journal(trial: Trial) -> Result {
    let careful = trial.careful;
    let recover = async move |node| {
        if let Ok(entry) = fs::read("journal").await {
            if !careful {
                fs::remove_file("journal").await?;
            }
            work(SECOND).await;
            fs::write("data", entry).await?;
            if careful {
                fs::remove_file("journal").await?;
            }
        }
        idle(node).await;
        io::Result::Ok(())
    };
    let node = trial.sim.node("store").task(recover).start().await?;
    sleep(SECOND).await;
    trial.sim.write_file(node, "journal", "entry")?;
    // One crash is harmless. It takes another during recovery.
    trial.sim.inject(Fault::kill(node)).await?.heal().await;
    trial.strike(Fault::crash_loop(node, 3, 2 * SECOND)).await?;
    sleep(5 * SECOND).await;
    let data = trial.sim.read_file(node, "data");
    promise(data.is_ok_and(|data| data == b"entry"), "the entry is gone")
}

/// Each node copies the value from a peer when it starts. The twin is not ready until it has.
async fn some_node_keeps_the_value(trial: Trial) -> Result {
    let (holds, careful) = (Rc::new(RefCell::new([true; 3])), trial.careful);
    let (own, asked, is_new) = (holds.clone(), holds.clone(), RefCell::new([true; 3]));
    let program = async move |node: Node| {
        if !std::mem::take(&mut is_new.borrow_mut()[node.index()]) {
            own.borrow_mut()[node.index()] = false;
            sleep(SECOND).await;
            let is_held = own.borrow().contains(&true);
            own.borrow_mut()[node.index()] = is_held;
        }
        idle(node).await;
    };
    let builder = trial.sim.cluster("cache", 3).task(program);
    let is_ready = async move |node: Node| !careful || asked.borrow()[node.index()];
    let cluster = builder.ready(is_ready).start().await?;
    trial.strike(Fault::rolling_restart(&cluster)).await?;
    sleep(5 * SECOND).await;
    promise(*holds.borrow() == [true; 3], "the value is gone")
}

/// The new version adds a unit to the file. Each of the twin's versions reads both forms.
async fn a_version_reads_what_it_finds(trial: Trial, path: &[&str]) -> Result {
    let ((reads, seen), careful) = (Notes::pair(), trial.careful);
    // Only the last step's reader is at fault.
    let strict = path.last().copied().filter(|_| !careful).map(String::from);
    let program = Rc::new(async move |version: &str, form: &str| {
        let found = fs::read_to_string("limit").await?;
        reads.add(found == form || strict.as_deref() != Some(version));
        fs::write("limit", form).await?;
        std::future::pending::<io::Result<()>>().await
    });
    let (old, new) = (program.clone(), program);
    let builder = trial.sim.node("store").file("limit", "5");
    let builder = builder
        .version("old")
        .task(async move |_| old("old", "5").await);
    let builder = builder
        .version("new")
        .task(async move |_| new("new", "5s").await);
    let node = builder.start().await?;
    for version in path {
        sleep(SECOND).await;
        trial.strike(Fault::version_change(node, *version)).await?;
    }
    sleep(SECOND).await;
    promise(
        !seen.all().contains(&false),
        "it could not read its own file",
    )
}

/// Requests come at half of what one core can do. The twin refuses one while another waits.
async fn an_answer_comes_in_time_or_not_at_all(trial: Trial) -> Result {
    let (node, careful) = (
        trial.sim.node("server").cores(1).start().await?,
        trial.careful,
    );
    trial.strike(Fault::slow_node(node, 8)).await?;
    let serve = async move {
        let queue = Rc::new(());
        let request = async |place: u32| {
            sleep(place * SECOND / 10).await;
            let (ticket, came) = (queue.clone(), Instant::now());
            if !careful || Rc::strong_count(&ticket) <= 2 {
                work(SECOND / 20).await;
            }
            came.elapsed()
        };
        futures::future::join_all((0..20).map(request)).await
    };
    let waits = trial.sim.run_on(node, serve).await?;
    promise(
        waits.iter().all(|wait| *wait < SECOND),
        "an answer came too late",
    )
}

/// The twin puts its two copies in different zones.
async fn a_copy_stays_up(trial: Trial) -> Result {
    let builder = trial.sim.cluster("store", 4).task(idle);
    let cluster = builder.zones(["east", "west"]).start().await?;
    let copies = [0, if trial.careful { 1 } else { 2 }].map(|index| cluster.node(index));
    trial
        .strike(Fault::power_loss(Target::zone("east")))
        .await?;
    promise(
        copies.iter().any(|node| trial.sim.is_running(*node)),
        "both copies are down",
    )
}
