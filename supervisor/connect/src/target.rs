//! A host and port that a worker asks for, and what kind of place that is.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use ganger_protocol::event::{Denied, Wall};

/// A host in the one spelling that rules are compared in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Host {
    /// The supervisor's own machine, under any of its usual names.
    Local,
    Address(IpAddr),
    Name(String),
}

impl Host {
    /// Reads a host as a browser would, so `0x7f.1` is an address and `EXAMPLE.com.` a name.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        const LONGEST_NAME: usize = 253;
        let in_a_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        match url::Host::parse(text.strip_suffix('.').unwrap_or(text)).ok()? {
            url::Host::Ipv4(address) => Some(IpAddr::from(address).into()),
            url::Host::Ipv6(address) => Some(IpAddr::from(address).into()),
            url::Host::Domain(name) if name == "localhost" => Some(Self::Local),
            url::Host::Domain(name) => (name.len() <= LONGEST_NAME && name.chars().all(in_a_name))
                .then_some(Self::Name(name)),
        }
    }
}

impl From<IpAddr> for Host {
    fn from(address: IpAddr) -> Self {
        let address = address.to_canonical();
        let usual = address == Ipv4Addr::LOCALHOST || address.is_ipv6() && address.is_loopback();
        if usual || address.is_unspecified() { Self::Local } else { Self::Address(address) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Target {
    pub(crate) host: Host,
    pub(crate) port: u16,
}

impl Target {
    pub(crate) fn denied(&self) -> Denied {
        Denied {
            what: Wall::Net,
            target: self.to_string(),
            allow: self.rule().map(|rule| match rule.contains('[') {
                // A shell would take an IPv6 address for a pattern.
                true => format!("--allow-net '{rule}'"),
                false => format!("--allow-net {rule}"),
            }),
        }
    }

    /// The narrowest rule that allows this. None is offered for a link-local address, where
    /// clouds hand out a machine's credentials.
    pub(crate) fn rule(&self) -> Option<String> {
        match &self.host {
            Host::Address(IpAddr::V4(address)) if address.is_link_local() => None,
            Host::Name(name) if matches!(self.port, 80 | 443) => Some(name.clone()),
            _ => Some(self.to_string()),
        }
    }
}

impl From<SocketAddr> for Target {
    fn from(address: SocketAddr) -> Self {
        Self { host: address.ip().into(), port: address.port() }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Local => write!(f, "localhost:{}", self.port),
            Host::Address(address) => SocketAddr::new(*address, self.port).fmt(f),
            Host::Name(name) => write!(f, "{name}:{}", self.port),
        }
    }
}

/// Whether an address is on the internet, and not on this machine or its own networks.
///
/// 198.18.0.0/15 counts as public: VPN clients answer every name with an address from it.
pub(crate) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => matches!(first, 0x2000..0x4000),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_this_machine_is_the_same_host() {
        for text in ["localhost", "LOCALHOST.", "127.1", "0x7f000001", "0", "[::1]", "[::]"] {
            assert_eq!(Host::parse(text), Some(Host::Local), "{text}");
        }
        assert_eq!(Host::parse("[::ffff:127.0.0.1]"), Some(Host::Local));
    }

    #[test]
    fn a_name_holds_nothing_that_a_shell_would_read() {
        for text in ["a.test;ls", "$(ls).test", "a`b`.test", "a b", ""] {
            assert_eq!(Host::parse(text), None, "{text}");
        }
    }

    #[test]
    fn only_the_internet_is_public() {
        let public = |text: &str| is_public(text.parse().unwrap());
        for text in ["203.0.113.9", "172.32.0.1", "2001:db8::1", "64:ff9b::203.0.113.9"] {
            assert!(public(text), "{text}");
        }
        let v4 =
            ["127.9.9.9", "10.1.2.3", "172.31.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1"];
        let v6 =
            ["::1", "fd00::1", "fe80::1", "::ffff:10.0.0.1", "64:ff9b::10.0.0.1", "2002:a00::"];
        for text in v4.into_iter().chain(v6) {
            assert!(!public(text), "{text}");
        }
    }
}
