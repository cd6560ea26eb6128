//! Blocking sockets, messages and names. `conformance` covers those that do not block.

use std::io::{ErrorKind, IoSlice, IoSliceMut};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs, UdpSocket};
use std::os::fd::AsRawFd;

use rustix::net::{RecvFlags, ReturnFlags, SendFlags};

use super::*;

on_both! {
    a_blocking_write_waits_for_its_reader,
    a_blocking_read_peeks_times_out_and_is_ended_by_a_shutdown,
    a_message_is_gathered_scattered_and_truncated,
    a_message_carries_its_type_of_service,
}

fn connection() -> io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    Ok((
        TcpStream::connect(listener.local_addr()?)?,
        listener.accept()?.0,
    ))
}

fn a_blocking_write_waits_for_its_reader(_: &Path) -> io::Result<()> {
    const LENGTH: usize = 2 << 20;
    let (mut near, mut far) = connection()?;
    let writer = thread::spawn(move || near.write(&vec![7; LENGTH]));
    assert_eq!(io::copy(&mut far, &mut io::sink())?, LENGTH as u64);
    assert_eq!(writer.join().unwrap()?, LENGTH);
    Ok(())
}

fn a_blocking_read_peeks_times_out_and_is_ended_by_a_shutdown(_: &Path) -> io::Result<()> {
    let ((mut near, mut far), mut byte) = (connection()?, [0]);
    far.write_all(b"a")?;
    assert_eq!(
        (near.peek(&mut byte)?, near.read(&mut byte)?, &byte),
        (1, 1, b"a")
    );
    near.set_read_timeout(Some(MOMENT))?;
    assert_eq!(
        near.read(&mut byte).unwrap_err().kind(),
        ErrorKind::WouldBlock
    );
    near.set_read_timeout(None)?;
    let copy = near.try_clone()?;
    let reader = thread::spawn(move || near.read(&mut byte));
    thread::sleep(MOMENT);
    copy.shutdown(Shutdown::Read)?;
    assert_eq!(reader.join().unwrap()?, 0);
    Ok(())
}

fn datagram_pair() -> io::Result<(UdpSocket, UdpSocket)> {
    let (from, to) = (
        UdpSocket::bind("127.0.0.1:0")?,
        UdpSocket::bind("127.0.0.1:0")?,
    );
    from.connect(to.local_addr()?).map(|()| (from, to))
}

fn a_message_is_gathered_scattered_and_truncated(_: &Path) -> io::Result<()> {
    let ((from, to), mut head, mut tail) = (datagram_pair()?, [0; 1], [0; 3]);
    let pieces = [IoSlice::new(b"ab"), IoSlice::new(b"cde")];
    rustix::net::sendmsg(&from, &pieces, &mut Default::default(), SendFlags::empty())?;
    let mut pieces = [IoSliceMut::new(&mut head), IoSliceMut::new(&mut tail)];
    let got = rustix::net::recvmsg(
        &to,
        &mut pieces,
        &mut Default::default(),
        RecvFlags::empty(),
    )?;
    assert_eq!(
        (got.bytes, got.flags, &head, &tail),
        (4, ReturnFlags::TRUNC, b"a", b"bcd")
    );
    assert_eq!(
        SocketAddr::try_from(got.address.unwrap())?,
        from.local_addr()?
    );
    Ok(())
}

/// As QUIC libraries pass ECN. rustix has no such control message.
#[expect(unsafe_code)]
fn a_message_carries_its_type_of_service(_: &Path) -> io::Result<()> {
    #[derive(Debug, PartialEq)]
    #[repr(C)]
    struct Control(usize, i32, i32, u64);

    let (from, to) = datagram_pair()?;
    rustix::net::sockopt::set_ip_recvtos(&to, true)?;
    let exchange = |mut control: Control, call: &dyn Fn(&mut libc::msghdr) -> isize| {
        let mut byte = 0u8;
        let mut piece = libc::iovec {
            iov_base: (&raw mut byte).cast(),
            iov_len: 1,
        };
        let mut message = libc::msghdr {
            msg_name: std::ptr::null_mut(),
            msg_namelen: 0,
            msg_iov: &mut piece,
            msg_iovlen: 1,
            msg_control: (&raw mut control).cast(),
            msg_controllen: size_of::<Control>(),
            msg_flags: 0,
        };
        assert_eq!(call(&mut message), 1);
        control
    };
    // SAFETY: the message points to live locals of the lengths that it gives.
    let sent = exchange(
        Control(17, libc::IPPROTO_IP, libc::IP_TOS, 2),
        &|message| unsafe { libc::sendmsg(from.as_raw_fd(), message, 0) },
    );
    // SAFETY: as above.
    let received = exchange(Control(0, 0, 0, 0), &|message| unsafe {
        libc::recvmsg(to.as_raw_fd(), message, 0)
    });
    assert_eq!(received, sent);
    Ok(())
}

#[seedbed::test(runs = 1)]
async fn a_lookup_finds_nodes_and_follows_the_faults(sim: Sim) -> Result {
    let main = || {
        loop {
            for name in ["localhost:1", "store:2", "absent:3"] {
                let found = name
                    .to_socket_addrs()
                    .map(|mut found| found.next().unwrap());
                println!(
                    "{}",
                    found.map_or_else(|error| error.to_string(), |at| at.to_string())
                );
            }
            thread::sleep(SECOND);
        }
    };
    let store = sim.node("store").start().await?;
    let client = sim.node("client").process::<()>(main).start().await?;
    sim.inject(Fault::name_failure(client)).await?;
    sleep(SECOND * 3 / 2).await;
    let output = sim.output(client);
    let (store, failure) = (
        format!("{}:2", store.ip()),
        "Temporary failure in name resolution",
    );
    let expected = [
        "127.0.0.1:1",
        &store,
        "not known",
        "127.0.0.1:1",
        failure,
        failure,
    ];
    assert_eq!(output.lines().count(), expected.len());
    assert!(
        output
            .lines()
            .zip(expected)
            .all(|(line, end)| line.ends_with(end)),
        "{output}"
    );
    Ok(())
}

#[seedbed::test(runs = 4)]
async fn a_connection_from_std_does_not_cross_a_partition(sim: Sim) -> Result {
    let _listener = seedbed::net::TcpListener::bind("0.0.0.0:80").await?;
    let main = || {
        let test = "test:80".to_socket_addrs()?.next().unwrap();
        TcpStream::connect_timeout(&test, SECOND)?;
        thread::sleep(2 * SECOND);
        for attempt in [
            TcpStream::connect_timeout(&test, SECOND),
            TcpStream::connect(test),
        ] {
            assert_eq!(attempt.unwrap_err().kind(), ErrorKind::TimedOut);
        }
        io::Result::Ok(())
    };
    let cut = async {
        sleep(SECOND).await;
        sim.inject(Fault::isolate("program")).await
    };
    futures::try_join!(run_to_end(&sim, main), cut)?;
    assert_eq!(sim.elapsed().as_secs(), 2 + 1 + 127);
    Ok(())
}
