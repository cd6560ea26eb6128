//! Code written for tokio behaves as tokio says, on the simulator.

extern crate seedbed_tokio as tokio;

use std::cell::Cell;
use std::rc::Rc;

use seedbed::{Fault, Sim};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{Duration, Instant, sleep};

const MINUTE: Duration = Duration::from_secs(60);

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_join_set_gives_tasks_in_the_order_in_which_they_end() {
    let after = async |minutes| {
        sleep(minutes * MINUTE).await;
        minutes
    };
    let start = Instant::now();
    assert_eq!(
        [3, 1, 2]
            .map(after)
            .into_iter()
            .collect::<JoinSet<_>>()
            .join_all()
            .await,
        [1, 2, 3]
    );
    assert_eq!(start.elapsed(), 3 * MINUTE);
}

#[tokio::test]
async fn dropping_a_join_set_aborts_its_tasks() {
    let (held, released) = oneshot::channel::<()>();
    let mut set = JoinSet::new();
    set.spawn(async move {
        let _held = held;
        std::future::pending::<()>().await;
    });
    assert!(set.try_join_next().is_none());
    drop(set);
    assert!(released.await.is_err());
}

#[tokio::test]
async fn a_task_has_the_same_id_inside_and_out() {
    let mut set = JoinSet::new();
    let id = set.spawn(async { tokio::task::id() }).id();
    assert_eq!(set.join_next_with_id().await.unwrap().unwrap(), (id, id));
    let aborted = tokio::spawn(sleep(MINUTE));
    let other = aborted.id();
    aborted.abort();
    assert_eq!(aborted.await.unwrap_err().id(), other);
    assert_ne!(id, other);
}

#[tokio::test]
async fn a_local_set_waits_for_the_tasks_that_its_tasks_spawn() {
    let (set, done) = (LocalSet::new(), Rc::new(Cell::new(false)));
    let flag = done.clone();
    set.spawn_local(async move {
        tokio::task::spawn_local(async move {
            sleep(MINUTE).await;
            flag.set(true);
        });
    });
    set.await;
    assert!(done.get());
}

#[tokio::test]
async fn dropping_a_local_set_aborts_its_tasks() {
    let set = LocalSet::new();
    let (task,) = set
        .run_until(async { (tokio::task::spawn_local(sleep(MINUTE)),) })
        .await;
    drop(set);
    assert!(task.await.unwrap_err().is_cancelled());
}

#[tokio::test]
async fn each_task_keeps_its_own_task_local_across_awaits() {
    tokio::task_local!(static NUMBER: u32);
    let read_later = |number| {
        tokio::spawn(NUMBER.scope(number, async {
            tokio::task::yield_now().await;
            NUMBER.get()
        }))
    };
    assert_eq!(
        tokio::try_join!(read_later(1), read_later(2)).unwrap(),
        (1, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn select_takes_the_branch_that_is_ready_first() {
    let (sender, mut receiver) = mpsc::channel(1);
    tokio::runtime::Handle::current().spawn(async move {
        tokio::time::advance(MINUTE).await;
        sender.send("message").await
    });
    let first = tokio::select! {
        Some(message) = receiver.recv() => message,
        () = sleep(2 * MINUTE) => "timer",
    };
    assert_eq!(first, "message");
}

#[cfg(all(
    feature = "linux",
    target_os = "linux",
    target_arch = "x86_64",
    target_env = "gnu"
))]
#[tokio::test]
async fn blocking_work_waits_in_simulated_time_while_tasks_go_on() {
    let (start, handle) = (Instant::now(), tokio::runtime::Handle::current());
    let (sender, receiver) = oneshot::channel();
    let work = tokio::task::spawn_blocking(move || {
        let message = receiver.blocking_recv();
        std::thread::sleep(MINUTE);
        handle.block_on(sleep(MINUTE));
        message
    });
    sleep(MINUTE).await;
    sender.send(7).unwrap();
    assert_eq!(work.await.unwrap(), Ok(7));
    assert_eq!(start.elapsed().as_secs(), 180);
}

#[tokio::test]
async fn sockets_and_files_serve_the_traits_of_futures_too() -> std::io::Result<()> {
    use futures::io::{AsyncSeekExt, AsyncWriteExt, SeekFrom, copy};
    let (mut near, mut far) = tokio::net::UnixStream::pair()?;
    let mut file = tokio::fs::File::create_new("/tmp/file").await?;
    copy(&b"through both"[..], &mut file).await?;
    file.seek(SeekFrom::Start(8)).await?;
    copy(&mut file, &mut near).await?;
    near.close().await?;
    let mut got = Vec::new();
    copy(&mut far, &mut got).await?;
    assert_eq!(got, b"both");
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn greeter() -> std::io::Result<()> {
    let listener = TcpListener::bind("[::]:80").await?;
    loop {
        listener.accept().await?.0.write_u8(7).await?;
    }
}

#[seedbed::test(runs = 10)]
async fn a_tokio_main_is_an_entry_point_that_starts_again_after_a_kill(
    sim: Sim,
) -> seedbed::Result {
    let node = sim
        .node("greeter")
        .task(async |_| greeter().await)
        .start()
        .await?;
    sim.inject(Fault::kill(node)).await?.heal().await;
    sleep(MINUTE).await;
    assert_eq!(TcpStream::connect("greeter:80").await?.read_u8().await?, 7);
    assert_eq!(
        TcpStream::connect((node.ipv6(), 80))
            .await?
            .read_u8()
            .await?,
        7
    );
    Ok(())
}

#[test]
fn a_runtime_outside_a_run_is_refused_with_the_way_in() {
    let error = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()
        .unwrap_err();
    assert!(error.to_string().contains("#[tokio::test]"));
}
