//! epoll, poll, and the descriptors that exist to be waited on.

use std::fs::File;
use std::os::fd::OwnedFd;

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::io::{Errno, ioctl_fionbio, read, write};
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};

use super::*;

on_both! {
    epoll_reports_by_level_by_edge_or_once,
    epoll_wakes_for_another_thread_and_forgets_a_closed_descriptor,
    poll_reports_data_room_and_hangup,
    an_eventfd_adds_up_or_counts_down,
    a_timerfd_counts_its_expiries,
    a_pipe_holds_its_writer_back_and_breaks_without_a_reader,
}

const AT_ONCE: Option<&Timespec> = Some(&Timespec {
    tv_sec: 0,
    tv_nsec: 0,
});

fn ready(set: &OwnedFd, timeout: Option<&Timespec>) -> io::Result<Vec<u64>> {
    let mut events = Vec::with_capacity(8);
    epoll::wait(set, rustix::buffer::spare_capacity(&mut events), timeout)?;
    Ok(events.iter().map(|event| { event.data }.u64()).collect())
}

fn epoll_reports_by_level_by_edge_or_once(_: &Path) -> io::Result<()> {
    for (mode, expected) in [
        (EventFlags::empty(), [0, 1, 1, 1]),
        (EventFlags::ET, [0, 1, 0, 1]),
        (EventFlags::ONESHOT, [0, 1, 0, 0]),
    ] {
        let (set, (reader, mut writer)) = (epoll::create(CreateFlags::empty())?, io::pipe()?);
        epoll::add(&set, &reader, EventData::new_u64(7), EventFlags::IN | mode)?;
        for (bytes, count) in ["", "a", "", "b"].into_iter().zip(expected) {
            writer.write_all(bytes.as_bytes())?;
            assert_eq!(ready(&set, AT_ONCE)?, vec![7; count], "{mode:?}");
        }
        epoll::modify(&set, &reader, EventData::new_u64(8), EventFlags::IN | mode)?;
        assert_eq!(ready(&set, AT_ONCE)?, [8]);
    }
    Ok(())
}

fn epoll_wakes_for_another_thread_and_forgets_a_closed_descriptor(folder: &Path) -> io::Result<()> {
    let (set, bell) = (
        epoll::create(CreateFlags::empty())?,
        eventfd(0, EventfdFlags::CLOEXEC)?,
    );
    let add = |member: &OwnedFd| epoll::add(&set, member, EventData::new_u64(1), EventFlags::IN);
    add(&bell)?;
    assert_eq!(add(&bell), Err(Errno::EXIST));
    assert_eq!(
        add(&File::create(folder.join("file"))?.into()),
        Err(Errno::PERM)
    );
    let woken = thread::scope(|threads| {
        threads.spawn(|| {
            thread::sleep(MOMENT);
            write(&bell, &1u64.to_ne_bytes())
        });
        ready(&set, None)
    });
    assert_eq!(woken?, [1]);
    drop(bell);
    // A test beside this one may be between fork and exec, holding a copy.
    assert!((0..1000).any(|_| {
        thread::sleep(MOMENT);
        ready(&set, AT_ONCE).unwrap().is_empty()
    }));
    Ok(())
}

fn poll_reports_data_room_and_hangup(_: &Path) -> io::Result<()> {
    let (near, mut far) = std::os::unix::net::UnixStream::pair()?;
    let events = |wanted, timeout: Option<&Timespec>| {
        let mut asked = [PollFd::new(&near, wanted)];
        poll(&mut asked, timeout).map(|_| asked[0].revents())
    };
    let both = PollFlags::IN | PollFlags::OUT;
    assert_eq!(events(both, AT_ONCE)?, PollFlags::OUT);
    assert!(events(PollFlags::IN, Some(&MOMENT.try_into().unwrap()))?.is_empty());
    far.write_all(b"a")?;
    assert_eq!(events(both, AT_ONCE)?, both);
    drop(far);
    assert_eq!(events(PollFlags::empty(), None)?, PollFlags::HUP);
    Ok(())
}

fn take_count(counter: &OwnedFd) -> rustix::io::Result<u64> {
    let mut count = [0; 8];
    read(counter, &mut count).map(|_| u64::from_ne_bytes(count))
}

fn an_eventfd_adds_up_or_counts_down(_: &Path) -> io::Result<()> {
    for (mode, expected) in [
        (
            EventfdFlags::empty(),
            [Ok(2), Err(Errno::AGAIN), Err(Errno::AGAIN)],
        ),
        (EventfdFlags::SEMAPHORE, [Ok(1), Ok(1), Err(Errno::AGAIN)]),
    ] {
        let counter = eventfd(1, mode | EventfdFlags::NONBLOCK)?;
        write(&counter, &1u64.to_ne_bytes())?;
        assert_eq!(write(&counter, &[1]), Err(Errno::INVAL));
        assert_eq!([(); 3].map(|()| take_count(&counter)), expected);
    }
    Ok(())
}

fn a_timerfd_counts_its_expiries(_: &Path) -> io::Result<()> {
    let timer = rustix::time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::empty())?;
    let set = |period: Duration| {
        let period = period.try_into().unwrap();
        let setting = Itimerspec {
            it_interval: period,
            it_value: period,
        };
        rustix::time::timerfd_settime(&timer, TimerfdTimerFlags::empty(), &setting)
    };
    let (began, epoll) = (Instant::now(), epoll::create(CreateFlags::empty())?);
    epoll::add(&epoll, &timer, EventData::new_u64(1), EventFlags::IN)?;
    set(MOMENT)?;
    assert!(take_count(&timer)? >= 1 && began.elapsed() >= MOMENT);
    assert_eq!(ready(&epoll, None)?, [1]);
    thread::sleep(3 * MOMENT);
    assert!(take_count(&timer)? >= 4);
    assert_eq!(set(Duration::ZERO)?.it_interval, MOMENT.try_into().unwrap());
    ioctl_fionbio(&timer, true)?;
    assert_eq!(take_count(&timer), Err(Errno::AGAIN));
    Ok(())
}

fn a_pipe_holds_its_writer_back_and_breaks_without_a_reader(_: &Path) -> io::Result<()> {
    let (mut reader, mut writer) = io::pipe()?;
    let sender = thread::spawn(move || -> io::Result<()> {
        loop {
            writer.write_all(&[7; 100_000])?;
        }
    });
    let mut received = vec![0; 300_000];
    reader.read_exact(&mut received)?;
    assert!(received == [7; 300_000] && !sender.is_finished());
    drop(reader);
    assert_eq!(
        sender.join().unwrap().unwrap_err().kind(),
        io::ErrorKind::BrokenPipe
    );
    Ok(())
}
