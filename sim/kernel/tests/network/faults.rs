//! Each fault of the network does what it says, and counts when it does.

use super::*;

const HALF: Ratio = Ratio::new(1, 2).unwrap();

/// Which of 100 numbered datagrams, sent 10 ms apart, arrive under `fault`.
fn datagrams_under(fault: impl FnOnce(Links) -> NetFault) -> Vec<u8> {
    let mut net = Pair::new(1);
    let (sender, receiver) = net.udp();
    let fault = begin(fault(link(net.a, net.b)));
    for number in 0..100 {
        send(sender, &[number]).unwrap();
        net.pass(SECOND / 100);
    }
    net.settle();
    end(fault);
    std::iter::from_fn(|| recv(receiver).ok())
        .flatten()
        .collect()
}

#[test]
fn loss_drops_some_datagrams() {
    let arrived = datagrams_under(|links| NetFault::Loss { links, rate: HALF });
    assert!((30..70).contains(&arrived.len()) && arrived.is_sorted());
}

#[test]
fn duplication_repeats_some_datagrams() {
    let mut arrived = datagrams_under(|links| NetFault::Duplication { links, rate: HALF });
    assert!(arrived.len() > 130);
    arrived.dedup();
    assert!(arrived.into_iter().eq(0..100));
}

#[test]
fn reordering_shuffles_datagrams_and_loses_none() {
    let mut arrived = datagrams_under(|links| NetFault::Reordering {
        links,
        rate: HALF,
        by: SECOND,
    });
    assert!(!arrived.is_sorted());
    arrived.sort_unstable();
    assert!(arrived.into_iter().eq(0..100));
}

#[test]
fn corruption_flips_one_bit_of_a_datagram() {
    let arrived = datagrams_under(|links| NetFault::Corruption {
        links,
        rate: Ratio::ALWAYS,
    });
    assert!(
        arrived
            .iter()
            .zip(0..)
            .all(|(got, sent)| (got ^ sent).count_ones() == 1)
    );
}

#[test]
fn a_clog_delivers_everything_in_order_when_it_ends() {
    assert!(datagrams_under(NetFault::Clog).into_iter().eq(0..100));
    let mut net = Pair::new(0);
    let (client, server) = net.tcp();
    let clog = begin(NetFault::Clog(link(net.a, net.b)));
    send(client, b"held").unwrap();
    net.settle();
    assert_eq!(recv(server), Err(Errno::EAGAIN));
    end(clog);
    assert_eq!(recv(server).unwrap(), b"held");
}

#[test]
fn a_cut_catches_a_packet_in_flight() {
    let mut net = Pair::new(0);
    let (sender, receiver) = net.udp();
    send(sender, b"x").unwrap();
    let cut = begin(NetFault::Cut(link(net.a, net.b)));
    net.settle();
    end(cut);
    assert_eq!(recv(receiver), Err(Errno::EAGAIN));
}

#[test]
fn a_one_way_cut_lets_data_through_and_still_times_its_sender_out() {
    let mut net = Pair::new(0);
    let (client, server) = net.tcp();
    let cut = begin(NetFault::Cut(link(net.b, net.a)));
    send(client, b"heard").unwrap();
    net.settle();
    end(cut);
    assert_eq!(recv(server).unwrap(), b"heard");
    assert_eq!(recv(client), Err(Errno::ETIMEDOUT));
}

#[test]
fn a_fault_on_an_unused_link_does_not_land() {
    let mut net = Pair::new(0);
    let cut = begin(NetFault::Cut(link(net.a, NodeId::TEST)));
    net.tcp();
    assert_eq!(with(|kernel| kernel.landings(cut)), 0);
}

#[test]
fn loss_and_reordering_never_leave_a_hole_in_a_stream() {
    let sent: Vec<u8> = (0..1_500_000_u32)
        .map(|place| (place % 251) as u8)
        .collect();
    for seed in 0..10 {
        let mut net = Pair::new(seed);
        let (client, server) = net.tcp();
        let links = Links {
            from: NodeSet::ALL,
            to: NodeSet::ALL,
        };
        let rate = Ratio::new(1, 4).unwrap();
        let loss = begin(NetFault::Loss {
            links: links.clone(),
            rate,
        });
        begin(NetFault::Reordering {
            links,
            rate,
            by: SECOND,
        });
        let (mut written, mut got) = (0, Vec::new());
        while got.len() < sent.len() {
            let before = (written, got.len());
            while let Ok(taken @ 1..) =
                send(client, &sent[written..sent.len().min(written + 30_000)])
            {
                written += taken;
            }
            net.settle();
            got.extend(recv(server).unwrap_or_default());
            net.settle();
            assert_ne!(before, (written, got.len()), "seed {seed} is stuck");
        }
        end(loss);
        assert!(got == sent, "seed {seed}");
    }
}

#[test]
fn latency_and_bandwidth_add_up() {
    let mut net = Pair::new(0);
    let (client, server) = net.tcp();
    let links = link(net.a, net.b);
    let slow = begin(NetFault::Latency {
        links: links.clone(),
        extra: Latency::uniform(SECOND, SECOND),
    });
    let narrow = begin(NetFault::Bandwidth {
        links,
        bytes_per_second: 10_000.try_into().unwrap(),
    });
    send(client, &[7; 100_000]).unwrap();
    assert_eq!(net.settle().as_secs(), 11);
    assert_eq!(recv(server).unwrap().len(), 100_000);
    end(slow);
    end(narrow);
}

#[test]
fn a_reset_reaches_both_ends() {
    let mut net = Pair::new(0);
    let (client, server) = net.tcp();
    end(begin(NetFault::Reset(link(net.a, net.b))));
    assert_eq!([client, server].map(error), [Some(Errno::ECONNRESET); 2]);
}

#[test]
fn a_half_open_end_learns_nothing_until_it_writes() {
    let mut net = Pair::new(0);
    let (client, server) = net.tcp();
    end(begin(NetFault::HalfOpen(link(net.a, net.b))));
    with(|kernel| kernel.close_socket(client)).unwrap();
    net.settle();
    assert_eq!(recv(server), Err(Errno::EAGAIN));
    send(server, b"x").unwrap();
    net.settle();
    assert_eq!(recv(server), Err(Errno::ECONNRESET));
}

#[test]
fn a_name_can_fail_and_change() {
    let net = Pair::new(0);
    let lookup = |name| with(|kernel| kernel.lookup(net.a, name));
    let failure = begin(NetFault::NameFailure {
        nodes: NodeSet::ALL,
        name: None,
    });
    assert_eq!(lookup("b"), Err(LookupError::Temporary));
    end(failure);
    assert_eq!(lookup("B.").unwrap(), [net.b.ipv4()]);
    with(|kernel| kernel.set_name("b", Some(vec![net.a.ipv6().into()])));
    assert_eq!(lookup("b").unwrap(), [net.a.ipv6()]);
    assert_eq!(lookup("c"), Err(LookupError::Unknown));
}
