//! Addresses as operators write them.

use std::net::{SocketAddr, ToSocketAddrs};
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use libp2p::Multiaddr;
use libp2p::multiaddr::Protocol;

/// `HOST:PORT`, from that or from a TCP multiaddr. A name is resolved at each use.
#[derive(Clone, Debug, PartialEq)]
pub struct Address(pub String);

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<_> = text.split('/').collect();
        let address = match parts[..] {
            ["", "ip4" | "dns" | "dns4" | "dns6", host, "tcp", port, ..] => format!("{host}:{port}"),
            ["", "ip6", host, "tcp", port, ..] => format!("[{host}]:{port}"),
            [plain] => plain.to_owned(),
            _ => String::new(),
        };
        if !address.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok()) {
            bail!("{text:?} is neither HOST:PORT nor a multiaddr such as /ip4/10.0.0.1/tcp/7401");
        }
        Ok(Self(address))
    }
}

impl Address {
    /// IPv4 where the name has both kinds.
    pub fn socket(&self) -> Result<SocketAddr> {
        let unknown = || format!("cannot resolve {}", self.0);
        self.0.to_socket_addrs().with_context(unknown)?.min_by_key(SocketAddr::is_ipv6).with_context(unknown)
    }
}

pub fn multiaddr(socket: SocketAddr) -> Multiaddr {
    Multiaddr::from(socket.ip()).with(Protocol::Tcp(socket.port()))
}

/// Without loopback addresses, unless there are no others.
pub fn for_others(mut addresses: Vec<Multiaddr>) -> Vec<Multiaddr> {
    let is_loopback = |address: &Multiaddr| match address.iter().next() {
        Some(Protocol::Ip4(ip)) => ip.is_loopback(),
        Some(Protocol::Ip6(ip)) => ip.is_loopback(),
        _ => false,
    };
    if !addresses.iter().all(is_loopback) {
        addresses.retain(|address| !is_loopback(address));
    }
    addresses.sort();
    addresses
}
