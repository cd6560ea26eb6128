//! Stands in for the libc functions that the echo programs call in a round. A message is there for
//! each socket after one `epoll_wait`, so tokio makes the same calls as on a network.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::c_int;

use libc::{epoll_event, sockaddr_in, timespec};

const MESSAGE: usize = 64;

#[derive(Clone, Copy)]
struct Socket {
    token: u64,
    /// The last that was sent, which is also the answer.
    message: [u8; MESSAGE],
    has_message: bool,
}

struct Node {
    is_server: bool,
    /// By descriptor.
    sockets: [Socket; 64],
    /// The sockets that have an event to report, and whether a message comes with it.
    events: VecDeque<(usize, bool)>,
    milliseconds: i64,
}

thread_local! {
    static NODE: RefCell<Node> = const {
        RefCell::new(Node {
            is_server: false,
            sockets: [Socket { token: 0, message: [0; MESSAGE], has_message: false }; 64],
            events: VecDeque::new(),
            milliseconds: 0,
        })
    };
}

pub fn begin_node(is_server: bool) {
    NODE.with_borrow_mut(|node| (node.is_server, node.events) = (is_server, VecDeque::new()));
}

#[unsafe(no_mangle)]
extern "C" fn bind() -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn listen() -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn connect() -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn accept4(_: c_int, peer: &mut sockaddr_in) -> c_int {
    (peer.sin_family, peer.sin_port, peer.sin_addr.s_addr) = (libc::AF_INET as u16, 0, 0);
    // SAFETY: the call takes no pointer.
    unsafe { libc::socket(libc::AF_INET, libc::SOCK_STREAM, 0) }
}

#[unsafe(no_mangle)]
extern "C" fn epoll_ctl(_: c_int, _: c_int, fd: c_int, event: Option<&epoll_event>) -> c_int {
    NODE.with_borrow_mut(|node| {
        if let Some(event) = event {
            node.sockets[fd as usize].token = event.u64;
            node.sockets[fd as usize].has_message = false;
            node.events.push_back((fd as usize, node.is_server));
        }
    });
    0
}

#[unsafe(no_mangle)]
extern "C" fn epoll_wait(_: c_int, first: &mut epoll_event, _: c_int, timeout: c_int) -> c_int {
    NODE.with_borrow_mut(|node| {
        let Some((fd, has_message)) = node.events.pop_front() else {
            node.milliseconds += i64::from(timeout);
            return 0;
        };
        node.sockets[fd].has_message = has_message;
        first.events = (libc::EPOLLIN | libc::EPOLLOUT) as u32;
        first.u64 = node.sockets[fd].token;
        1
    })
}

#[unsafe(no_mangle)]
extern "C" fn send(fd: c_int, message: &[u8; MESSAGE]) -> isize {
    NODE.with_borrow_mut(|node| {
        node.sockets[fd as usize].message = *message;
        node.events.push_back((fd as usize, true));
    });
    MESSAGE as isize
}

#[unsafe(no_mangle)]
extern "C" fn recv(fd: c_int, message: &mut [u8; MESSAGE]) -> isize {
    NODE.with_borrow_mut(|node| {
        let socket = &mut node.sockets[fd as usize];
        if !std::mem::take(&mut socket.has_message) {
            // SAFETY: glibc gives the address of this thread's errno.
            unsafe { *libc::__errno_location() = libc::EAGAIN };
            return -1;
        }
        *message = socket.message;
        MESSAGE as isize
    })
}

#[unsafe(no_mangle)]
extern "C" fn clock_gettime(_: c_int, time: &mut timespec) -> c_int {
    let now = NODE.with_borrow(|node| node.milliseconds);
    (time.tv_sec, time.tv_nsec) = (now / 1_000, now % 1_000 * 1_000_000);
    0
}
