//! What TCP does between machines, which loopback on one machine cannot show.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::Wake;

use super::*;

#[test]
fn a_killed_process_delivers_what_it_wrote_and_then_ends_the_stream() {
    let mut net = Pair::new(0);
    let (client, server) = net.tcp();
    send(client, b"last words").unwrap();
    with(|kernel| kernel.kill(net.a));
    net.settle();
    assert_eq!(recv(server).unwrap(), b"last words");
    assert_eq!(recv(server).unwrap(), b"");
    assert_eq!(send(client, b"more"), Err(Errno::EBADF));
}

#[test]
fn a_machine_without_power_is_silent_until_the_sender_times_out() {
    let mut net = Pair::new(0);
    let (client, _) = net.tcp();
    with(|kernel| kernel.power_off(net.b));
    net.settle();
    assert_eq!(recv(client), Err(Errno::EAGAIN));
    send(client, b"anyone?").unwrap();
    // Linux documents 924.6 seconds for its default of 15 retries.
    assert_eq!(net.settle().as_secs(), 924);
    assert_eq!(recv(client), Err(Errno::ETIMEDOUT));
}

#[test]
fn a_rebooted_machine_resets_a_connection_that_it_forgot() {
    let mut net = Pair::new(0);
    let (client, _) = net.tcp();
    with(|kernel| kernel.power_off(net.b));
    send(client, b"anyone?").unwrap();
    net.pass(SECOND);
    with(|kernel| kernel.start(net.b));
    net.settle();
    assert_eq!(recv(client), Err(Errno::ECONNRESET));
}

#[test]
fn connecting_is_refused_by_a_live_machine_and_times_out_on_a_dead_one() {
    let mut net = Pair::new(0);
    let refused = net.dial();
    net.settle();
    assert_eq!(error(refused), Some(Errno::ECONNREFUSED));
    with(|kernel| kernel.power_off(net.b));
    let ignored = net.dial();
    assert_eq!(net.settle().as_secs(), 127);
    assert_eq!(error(ignored), Some(Errno::ETIMEDOUT));
}

#[test]
fn a_full_backlog_delays_a_connection_until_there_is_room() {
    let mut net = Pair::new(0);
    let listener = net.listen(0);
    net.dial();
    net.settle();
    let second = net.dial();
    net.pass(5 * SECOND);
    assert_eq!(with(|kernel| kernel.readiness(second)), Readiness::NONE);
    with(|kernel| kernel.accept(listener)).unwrap();
    net.settle();
    assert_eq!(with(|kernel| kernel.readiness(second)), Readiness::WRITABLE);
}

#[test]
fn keepalive_costs_nothing_until_the_peer_vanishes_and_then_finds_out() {
    let mut net = Pair::new(0);
    let (client, _) = net.tcp();
    with(|kernel| kernel.set_socket_options(client, |options| options.keepalive = true)).unwrap();
    assert_eq!(net.settle(), Duration::ZERO);
    with(|kernel| kernel.power_off(net.b));
    assert_eq!(net.settle().as_secs_f32().round(), 7200.0 + 9.0 * 75.0);
    assert_eq!(recv(client), Err(Errno::ETIMEDOUT));
}

#[test]
fn a_user_timeout_cuts_retransmission_short() {
    let mut net = Pair::new(0);
    let (client, _) = net.tcp();
    with(|kernel| {
        kernel.set_socket_options(client, |options| options.user_timeout = Some(5 * SECOND))
    })
    .unwrap();
    begin(NetFault::Cut(link(net.a, net.b)));
    send(client, b"x").unwrap();
    assert_eq!(net.settle(), 5 * SECOND);
    assert_eq!(error(client), Some(Errno::ETIMEDOUT));
}

#[test]
fn the_end_that_closes_first_holds_its_port_for_a_minute() {
    let mut net = Pair::new(0);
    let (client, server) = net.tcp();
    for socket in [server, client] {
        with(|kernel| kernel.close_socket(socket)).unwrap();
        net.settle();
    }
    assert_eq!(bound(net.b, SocketType::Stream), Err(Errno::EADDRINUSE));
    net.pass(60 * SECOND);
    assert!(bound(net.b, SocketType::Stream).is_ok());
}

#[test]
fn writes_are_both_split_and_merged() {
    let mut net = Pair::new(0);
    let (client, server) = net.tcp();
    let mut sizes = Vec::new();
    for _ in 0..200 {
        send(client, &[0; 10]).unwrap();
        net.pass(SECOND / 1000);
        sizes.extend(recv(server).map(|bytes| bytes.len()));
    }
    assert!(sizes.iter().any(|size| size % 10 != 0));
    assert!(sizes.contains(&20));
}

#[test]
fn a_watcher_is_woken_by_new_data_though_old_data_is_unread() {
    struct Count(AtomicU32);
    impl Wake for Count {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Relaxed);
        }
    }
    let mut net = Pair::new(0);
    let (client, server) = net.tcp();
    let count = Arc::new(Count(AtomicU32::new(0)));
    let waker = Waker::from(count.clone());
    for edges in 0..3 {
        with(|kernel| kernel.watch(server, Readiness::READABLE, &waker));
        net.settle();
        assert_eq!(count.0.load(Relaxed), edges);
        send(client, b"x").unwrap();
        net.settle();
    }
}

#[test]
fn the_trace_hash_covers_the_bytes_sent() {
    let hash = |bytes| {
        let mut net = Pair::new(0);
        send(net.tcp().0, bytes).unwrap();
        with(|kernel| kernel.trace_hash())
    };
    assert_eq!(hash(b"one"), hash(b"one"));
    assert_ne!(hash(b"one"), hash(b"two"));
}
