//! The files that programs assume. Each is put on a node's disk when a path first leads near it,
//! unless the test has given the node its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::Ipv4Addr;

use seedbed_kernel::{Follow, NodeId, Place, with};

use crate::abi::USER;
use crate::descriptor::open::Device;
use crate::host::Host;
use crate::resolver;

/// The home directory of the one user.
const HOME: &str = "/home/user";
pub(crate) const MEMORY: u64 = 8 << 30;

/// TLS libraries refuse to start with no root at all. Nobody has the key of this one.
const ROOT_CERTIFICATE: &[u8] = include_bytes!("root_certificate.pem");
const TOPS: [&str; 3] = ["/etc", "/proc", "/sys"];
const DIRECTORIES: [&str; 6] = [HOME, "/dev/shm", "/var/tmp", "/var/lib", "/var/log", "/run"];

/// The variables that every process on the node called `host` starts with.
pub fn environment(host: &str) -> BTreeMap<OsString, OsString> {
    let usual = [
        ("HOME", HOME),
        ("HOSTNAME", host),
        ("PATH", "/usr/bin:/bin"),
        ("USER", "user"),
        // Hides RDRAND and RDSEED, which cannot be trapped, from OpenSSL and its descendants.
        ("OPENSSL_ia32cap", "~0x4000000000000000:~0x40000"),
    ];
    usual
        .map(|(name, value)| (name.into(), value.into()))
        .into()
}

pub(crate) fn device(path: &[u8]) -> Option<Device> {
    Some(match path.strip_prefix(b"/dev/")? {
        b"null" | b"stdin" => Device::Null,
        b"zero" => Device::Zero,
        b"random" | b"urandom" => Device::Random,
        b"stdout" | b"stderr" => Device::Output,
        _ => return None,
    })
}

fn files(host: &dyn Host, is_program: bool, node: NodeId) -> [(&'static str, Vec<u8>); 19] {
    let (name, cores) = with(|kernel| (kernel.name(node).clone(), kernel.cores(node)));
    let (ip, kib, online) = (node.ipv4(), MEMORY >> 10, format!("0-{}\n", cores - 1));
    let processors = (0..cores)
        .map(|core| format!("processor\t: {core}\nphysical id\t: 0\ncpu cores\t: {cores}\n\n"));
    // Running code takes no time, so every core has always been idle.
    let idle = |cpu: &str, cores: usize| format!("cpu{cpu} 0 0 0 {} 0 0 0 0 0 0\n", 100 * cores);
    let each_idle = String::from_iter((0..cores).map(|core| idle(&core.to_string(), 1)));
    let (uptime, wall) = with(|kernel| kernel.peek_clocks(node));
    let booted = wall.saturating_sub(uptime).as_secs();
    // A linked `main` has Seedbed's own `getaddrinfo`, so nothing answers there unless it does.
    let (dns, name_server) = match is_program {
        true => (" dns", resolver::ADDRESS),
        false => ("", Ipv4Addr::LOCALHOST),
    };
    [
        (
            "/etc/hosts",
            format!("127.0.0.1 localhost\n::1 localhost\n{ip} {name}\n").into(),
        ),
        ("/etc/hostname", format!("{name}\n").into()),
        (
            "/etc/passwd",
            format!("user:x:{USER}:{USER}::{HOME}:/bin/sh\n").into(),
        ),
        ("/etc/group", format!("user:x:{USER}:\n").into()),
        (
            "/etc/nsswitch.conf",
            format!("passwd: files\ngroup: files\nhosts: files{dns}\n").into(),
        ),
        (
            "/etc/ssl/certs/ca-certificates.crt",
            ROOT_CERTIFICATE.into(),
        ),
        ("/proc/cpuinfo", processors.collect::<String>().into()),
        (
            "/proc/meminfo",
            format!(
                "MemTotal: {kib} kB\nMemFree: {0} kB\nMemAvailable: {0} kB\n",
                kib / 2
            )
            .into(),
        ),
        ("/proc/self/auxv", host.auxiliary_vector()),
        ("/proc/self/cgroup", Vec::new()),
        ("/proc/sys/kernel/hostname", format!("{name}\n").into()),
        ("/proc/sys/kernel/osrelease", "6.1.0\n".into()),
        ("/proc/sys/net/core/somaxconn", "4096\n".into()),
        ("/proc/sys/vm/overcommit_memory", "0\n".into()),
        ("/sys/devices/system/cpu/online", online.clone().into()),
        ("/sys/devices/system/cpu/possible", online.into()),
        (
            "/etc/resolv.conf",
            format!("nameserver {name_server}\n").into(),
        ),
        ("/proc/loadavg", "0.00 0.00 0.00 1/1 1\n".into()),
        (
            "/proc/stat",
            format!("{}{each_idle}btime {booted}\n", idle(" ", cores)).into(),
        ),
    ]
}

/// The files that are made up for `node`, which another node must not be given.
pub fn system_files(host: &dyn Host, node: NodeId) -> [(&'static str, Vec<u8>); 19] {
    files(host, true, node)
}

/// Provides whatever is at or below `path`, and the standard directory that `path` is in.
pub(crate) fn provide(host: &dyn Host, is_program: bool, node: NodeId, path: &[u8]) {
    // A failure means that the test or the program has put something else in the way.
    let leads_to = |own: &str| path.len() > 1 && own.as_bytes().starts_with(path);
    for directory in DIRECTORIES
        .into_iter()
        .filter(|own| leads_to(own) || path.starts_with(own.as_bytes()))
    {
        let _in_the_way = with(|kernel| kernel.load_directory(node, directory.as_bytes()));
    }
    if !TOPS.iter().any(|top| path.starts_with(top.as_bytes())) {
        return;
    }
    for (own, contents) in files(host, is_program, node)
        .into_iter()
        .filter(|(own, _)| leads_to(own))
    {
        let _in_the_way = with(|kernel| {
            kernel
                .stat(Place::new(node, own), Follow::No)
                .map(drop)
                .or_else(|_| kernel.load_file(node, own.as_bytes(), &contents))
        });
    }
}
