//! Options and flags of sockets that change what a program sees.

#![expect(unsafe_code, reason = "few of these have a safe interface")]

use std::ffi::CStr;
use std::net::{Shutdown, TcpListener, TcpStream, ToSocketAddrs, UdpSocket};
use std::os::fd::{AsFd, AsRawFd};

use libc::{IPPROTO_IP, IPPROTO_TCP, SOL_SOCKET};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{AddressFamily, RecvFlags, SocketType, recv, sockopt};

use super::*;

on_both! {
    a_reset_takes_what_the_reader_had_no_room_for,
    a_user_timeout_ends_a_write_that_nobody_reads,
    a_lingering_close_waits_for_the_reader,
    waiting_for_all_leaves_a_reset_for_the_next_call,
    a_peek_can_wait_for_all,
    a_read_of_nothing_returns_at_once,
    normal_data_is_data_to_poll,
    a_deferred_connection_is_offered_with_its_data,
    a_socket_tells_its_state,
    one_flow_reaches_one_of_the_sockets_on_a_port,
    a_socket_that_asks_is_given_back_a_refused_datagram,
}

fn pair() -> io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let client = TcpStream::connect(listener.local_addr()?)?;
    Ok((client, listener.accept()?.0))
}

fn set(socket: &impl AsRawFd, level: i32, name: i32, value: i32) {
    // SAFETY: the value is as long as is said.
    let result = unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            level,
            name,
            (&raw const value).cast(),
            4,
        )
    };
    assert_eq!(result, 0);
}

/// The first four bytes of an option.
fn get(socket: &impl AsRawFd, level: i32, name: i32) -> i32 {
    let (mut value, mut len) = (0, 4);
    // SAFETY: the value is as long as is said.
    let result = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            level,
            name,
            (&raw mut value).cast(),
            &mut len,
        )
    };
    assert_eq!(result, 0);
    value
}

fn poll(socket: &impl AsFd, events: PollFlags, patience: Duration) -> io::Result<PollFlags> {
    let mut entries = [PollFd::new(socket, events)];
    rustix::event::poll(&mut entries, Some(&Timespec::try_from(patience).unwrap()))?;
    Ok(entries[0].revents())
}

/// Writes until there is no room, and says how much.
fn fill(mut stream: &TcpStream) -> io::Result<usize> {
    stream.set_nonblocking(true)?;
    Ok(std::iter::from_fn(|| stream.write(&[1; 50_000]).ok()).sum())
}

fn reset(stream: TcpStream) -> io::Result<()> {
    Ok(sockopt::set_socket_linger(stream, Some(Duration::ZERO))?)
}

fn a_reset_takes_what_the_reader_had_no_room_for(_: &Path) -> io::Result<()> {
    let (client, mut server) = pair()?;
    let (written, mut got) = (fill(&client)?, Vec::new());
    thread::sleep(MOMENT);
    reset(client)?;
    let error = server.read_to_end(&mut got).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
    assert!((1..written).contains(&got.len()));
    Ok(())
}

fn a_user_timeout_ends_a_write_that_nobody_reads(_: &Path) -> io::Result<()> {
    let (mut client, _server) = pair()?;
    sockopt::set_tcp_user_timeout(&client, 100)?;
    let error = io::copy(&mut io::repeat(1), &mut client).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    Ok(())
}

fn a_lingering_close_waits_for_the_reader(_: &Path) -> io::Result<()> {
    let (client, mut server) = pair()?;
    let (written, start) = (fill(&client)?, Instant::now());
    sockopt::set_socket_linger(&client, Some(1000 * SECOND))?;
    let reader = thread::spawn(move || {
        thread::sleep(10 * MOMENT);
        io::copy(&mut server, &mut io::sink())
    });
    drop(client);
    assert!((10 * MOMENT..1000 * SECOND).contains(&start.elapsed()));
    assert_eq!(reader.join().unwrap()?, written as u64);
    Ok(())
}

fn waiting_for_all_leaves_a_reset_for_the_next_call(_: &Path) -> io::Result<()> {
    let (mut client, server) = pair()?;
    client.write_all(b"abc")?;
    thread::sleep(MOMENT);
    reset(client)?;
    let next = || recv(&server, &mut [0; 8], RecvFlags::WAITALL).map(|(len, _)| len);
    assert_eq!(
        [next(), next(), next()],
        [Ok(3), Err(Errno::CONNRESET), Ok(0)]
    );
    Ok(())
}

fn a_peek_can_wait_for_all(_: &Path) -> io::Result<()> {
    let (mut client, server) = pair()?;
    client.write_all(b"ab")?;
    thread::spawn(move || {
        thread::sleep(MOMENT);
        client.write_all(b"cd")
    });
    let mut bytes = [0; 8];
    for (room, flags) in [
        (4, RecvFlags::PEEK),
        (8, RecvFlags::PEEK),
        (8, RecvFlags::empty()),
    ] {
        let (len, _) = recv(&server, &mut bytes[..room], flags | RecvFlags::WAITALL)?;
        assert_eq!(&bytes[..len], b"abcd");
    }
    Ok(())
}

fn a_read_of_nothing_returns_at_once(_: &Path) -> io::Result<()> {
    let ((_client, server), (reader, _writer)) = (pair()?, io::pipe()?);
    for empty in [server.as_fd(), reader.as_fd()] {
        assert_eq!(rustix::io::read(empty, &mut [0u8; 0]), Ok(0));
    }
    Ok(())
}

fn normal_data_is_data_to_poll(_: &Path) -> io::Result<()> {
    let (mut client, server) = pair()?;
    let both = PollFlags::RDNORM | PollFlags::WRNORM;
    assert_eq!(poll(&server, both, SECOND)?, PollFlags::WRNORM);
    client.write_all(b"x")?;
    assert_eq!(
        poll(&server, PollFlags::RDNORM, 60 * SECOND)?,
        PollFlags::RDNORM
    );
    Ok(())
}

fn a_deferred_connection_is_offered_with_its_data(_: &Path) -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    set(&listener, IPPROTO_TCP, libc::TCP_DEFER_ACCEPT, 100);
    assert_eq!(get(&listener, IPPROTO_TCP, libc::TCP_DEFER_ACCEPT), 127);
    let mut client = TcpStream::connect(listener.local_addr()?)?;
    assert_eq!(poll(&listener, PollFlags::IN, MOMENT)?, PollFlags::empty());
    client.write_all(b"x")?;
    assert_eq!(poll(&listener, PollFlags::IN, 60 * SECOND)?, PollFlags::IN);
    Ok(())
}

fn a_socket_tells_its_state(_: &Path) -> io::Result<()> {
    let (listener, (client, mut server)) = (TcpListener::bind("127.0.0.1:0")?, pair()?);
    let sockets = [listener.as_fd(), client.as_fd()];
    let ask = |level, name| sockets.map(|socket| get(&socket, level, name) as u8);
    assert_eq!(ask(SOL_SOCKET, libc::SO_ACCEPTCONN), [1, 0]);
    assert_eq!(ask(IPPROTO_TCP, libc::TCP_INFO), [10, 1]);
    client.shutdown(Shutdown::Write)?;
    assert_eq!(server.read(&mut [0])?, 0);
    assert_eq!(get(&server, IPPROTO_TCP, libc::TCP_INFO) as u8, 8);
    set(&server, IPPROTO_TCP, libc::TCP_SYNCNT, 2);
    assert_eq!(get(&server, IPPROTO_TCP, libc::TCP_SYNCNT), 2);
    Ok(())
}

fn one_flow_reaches_one_of_the_sockets_on_a_port(_: &Path) -> io::Result<()> {
    let share = |address| -> io::Result<UdpSocket> {
        let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
        sockopt::set_socket_reuseport(&socket, true)?;
        rustix::net::bind(&socket, &address)?;
        Ok(socket.into())
    };
    let first = share(std::net::SocketAddr::from(([127, 0, 0, 1], 0)))?;
    let (address, mut used) = (first.local_addr()?, [false; 2]);
    let receivers = [first, share(address)?];
    for _ in 0..40 {
        let sender = UdpSocket::bind("127.0.0.1:0")?;
        (0..5).try_for_each(|_| sender.send_to(b"x", address).map(drop))?;
        let mut counts = [0, 0];
        while counts[0] + counts[1] < 5 {
            thread::sleep(MOMENT / 5);
            for (count, receiver) in counts.iter_mut().zip(&receivers) {
                *count += i32::from(recv(receiver, &mut [0], RecvFlags::DONTWAIT).is_ok());
            }
        }
        assert!(counts.contains(&5));
        used[usize::from(counts[0] == 0)] = true;
    }
    assert_eq!(used, [true; 2]);
    Ok(())
}

fn a_socket_that_asks_is_given_back_a_refused_datagram(_: &Path) -> io::Result<()> {
    // It holds the port, and takes datagrams from nobody but itself.
    let (socket, deaf) = (
        UdpSocket::bind("127.0.0.1:0")?,
        UdpSocket::bind("127.0.0.1:0")?,
    );
    deaf.connect(deaf.local_addr()?)?;
    set(&socket, IPPROTO_IP, libc::IP_RECVERR, 1);
    socket.send_to(b"lost", deaf.local_addr()?)?;
    assert_eq!(
        recv(&socket, &mut [0], RecvFlags::empty()),
        Err(Errno::CONNREFUSED)
    );
    assert_eq!(poll(&socket, PollFlags::IN, SECOND)?, PollFlags::ERR);
    let (mut bytes, mut control) = ([0u8; 8], [0u32; 16]);
    let mut piece = io::IoSliceMut::new(&mut bytes);
    // SAFETY: all zeros is an empty message, and each buffer is as long as is said.
    let len = unsafe {
        let mut message: libc::msghdr = std::mem::zeroed();
        (message.msg_iov, message.msg_iovlen) = ((&raw mut piece).cast(), 1);
        (message.msg_control, message.msg_controllen) = (control.as_mut_ptr().cast(), 64);
        libc::recvmsg(socket.as_raw_fd(), &mut message, libc::MSG_ERRQUEUE)
    };
    assert_eq!((len, &bytes[..4]), (4, &b"lost"[..]));
    // Its length, level and type; then the error, and ICMP's origin, type and code.
    assert_eq!(control[..6], [48, 0, 0, 11, 111, 0x03_03_02]);
    assert_eq!(poll(&socket, PollFlags::IN, MOMENT)?, PollFlags::empty());
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn a_nodes_own_hosts_file_comes_first(sim: Sim) -> Result {
    let main = || -> io::Result<()> {
        for name in ["DB:1", "test:1", "program:1"] {
            print!("{} ", name.to_socket_addrs()?.next().unwrap().ip());
        }
        assert!("comment:1".to_socket_addrs().is_err());
        // SAFETY: all zeros is valid for the hints, and the list is read before it is freed.
        unsafe {
            let (mut hints, mut list) = std::mem::zeroed::<(libc::addrinfo, _)>();
            hints.ai_flags = libc::AI_CANONNAME;
            assert_eq!(
                libc::getaddrinfo(c"db".as_ptr(), std::ptr::null(), &hints, &mut list),
                0
            );
            println!("{:?}", CStr::from_ptr((*list).ai_canonname));
            libc::freeaddrinfo(list);
        }
        Ok(())
    };
    let hosts = "10.9.9.9 db.example db # comment\n10.8.8.8 test\n";
    let builder = sim.node("program").process(main).file("/etc/hosts", hosts);
    let node = builder.on_exit(Policy::Allow).start().await?;
    sim.stopped(node).await;
    assert_eq!(
        sim.output(node),
        "10.9.9.9 10.8.8.8 10.0.0.2 \"db.example\"\n"
    );
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn a_datagram_that_may_not_be_fragmented_must_fit_the_link(sim: Sim) -> Result {
    sim.node("peer").start().await?;
    let main = || {
        let socket = UdpSocket::bind("0.0.0.0:0")?;
        let send = |len| {
            let sent = socket.send_to(&vec![0; len], "peer:9");
            sent.map_err(|error| error.raw_os_error())
        };
        assert_eq!(send(1473), Ok(1473));
        set(
            &socket,
            IPPROTO_IP,
            libc::IP_MTU_DISCOVER,
            libc::IP_PMTUDISC_DO,
        );
        assert_eq!(
            [1472, 1473].map(send),
            [Ok(1472), Err(Some(libc::EMSGSIZE))]
        );
        io::Result::Ok(())
    };
    run_to_end(&sim, main).await.map(drop)
}
