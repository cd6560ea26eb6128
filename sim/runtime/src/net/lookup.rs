//! From names to addresses.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use seedbed_kernel::{LookupError, with};

use sealed::{Query, Sealed};

/// What can stand for socket addresses: one or several, `"name:port"`, or a host and a port.
pub trait ToSocketAddrs: Sealed {}

impl<T: Sealed + ?Sized> ToSocketAddrs for T {}

mod sealed {
    use std::io;
    use std::net::SocketAddr;

    pub enum Query {
        One(SocketAddr),
        Known(Vec<SocketAddr>),
        Name(String, u16),
    }

    pub trait Sealed {
        fn query(&self) -> io::Result<Query>;
    }
}

macro_rules! queries {
    ($($($type:ty),+ => |$value:ident| $query:expr;)*) => {$($(
        impl Sealed for $type {
            #[inline]
            fn query(&self) -> io::Result<Query> {
                let $value = self;
                $query
            }
        }
    )+)*};
}

queries! {
    SocketAddr => |address| Ok(Query::One(*address));
    SocketAddrV4, SocketAddrV6, (IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16)
        => |address| Ok(Query::One((*address).into()));
    [SocketAddr] => |addresses| Ok(Query::Known(addresses.to_vec()));
    (&str, u16), (String, u16) => |pair| Ok(Query::Name(pair.0.to_string(), pair.1));
    str, String => |text| parse(text);
}

impl<T: Sealed + ?Sized> Sealed for &T {
    fn query(&self) -> io::Result<Query> {
        (**self).query()
    }
}

fn parse(text: &str) -> io::Result<Query> {
    if let Ok(address) = text.parse() {
        return Ok(Query::One(address));
    }
    let parts = text
        .rsplit_once(':')
        .and_then(|(name, port)| Some(Query::Name(name.to_owned(), port.parse().ok()?)));
    parts.ok_or_else(|| {
        io::Error::new(
            io::ErrorKind::InvalidInput,
            format!("{text:?} is not a host and a port, such as \"db:5432\""),
        )
    })
}

/// The addresses of `host`. A node's name leads to that node.
pub async fn lookup_host<T: ToSocketAddrs>(
    host: T,
) -> io::Result<impl Iterator<Item = SocketAddr>> {
    let addresses = match host.query()? {
        Query::One(address) => vec![address],
        Query::Known(addresses) => addresses,
        Query::Name(name, port) => match with(|kernel| kernel.lookup(kernel.current_node(), &name))
        {
            Ok(found) => found
                .into_iter()
                .map(|ip| SocketAddr::new(ip, port))
                .collect(),
            Err(error) => {
                let why = match error {
                    LookupError::Unknown => "no node has that name",
                    LookupError::Temporary => "temporary failure in name resolution",
                };
                // tokio looks names up on another thread, so even a loop of failures yields.
                crate::task::yield_now().await;
                return Err(io::Error::other(format!(
                    "failed to look up {name:?}: {why}"
                )));
            }
        },
    };
    Ok(addresses.into_iter())
}

/// The address that `host` is, if it needs no lookup.
#[inline(always)]
pub(super) fn literal(host: &impl ToSocketAddrs) -> Option<SocketAddr> {
    match host.query() {
        Ok(Query::One(address)) => Some(address),
        _ => None,
    }
}

pub(super) async fn first(host: impl ToSocketAddrs) -> io::Result<SocketAddr> {
    let first = lookup_host(host).await?.next();
    Ok(first.ok_or(io::ErrorKind::InvalidInput)?)
}

/// Tries each address of `host` until one works, and otherwise gives the last error.
pub(super) async fn first_that_works<T, F>(
    host: impl ToSocketAddrs,
    mut attempt: impl FnMut(SocketAddr) -> F,
) -> io::Result<T>
where
    F: Future<Output = io::Result<T>>,
{
    let mut last = None;
    for address in lookup_host(host).await? {
        match attempt(address).await {
            Ok(value) => return Ok(value),
            Err(error) => last = Some(error),
        }
    }
    Err(last.unwrap_or_else(|| {
        io::Error::new(io::ErrorKind::InvalidInput, "there is no address to try")
    }))
}
