//! The keeper's answers about the sandbox's network.

use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream};
use std::os::fd::AsFd;
use std::time::Duration;

use super::doors::Doors;
use super::tree;
use crate::channel::Channel;
use crate::{Address, Census};

/// On the loopback, only a server whose queue is full makes anyone wait.
const CONNECT: Duration = Duration::from_millis(200);
const MOST_PORTS: usize = 64;

pub(super) fn census(doors: &Doors, asker: &Channel) {
    let tables =
        ["/proc/net/tcp", "/proc/net/tcp6"].map(|it| fs::read_to_string(it).unwrap_or_default());
    let mut ports: Vec<_> = tables.iter().flat_map(|it| it.lines()).filter_map(listening).collect();
    ports.retain(|&port| doors.passages.iter().all(|door| door.address != Address::Port(port)));
    ports.sort_unstable();
    ports.dedup();
    ports.truncate(MOST_PORTS);
    let _ = asker.send(&Census { others: tree::all().len().saturating_sub(1), ports }, &[]);
}

pub(super) fn dial(port: u16, asker: &Channel) {
    let loopback: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    let connect = |address| TcpStream::connect_timeout(&(address, port).into(), CONNECT).ok();
    let stream = loopback.into_iter().find_map(connect);
    let _ = asker.send(&true, stream.as_ref().map(AsFd::as_fd).as_slice());
}

/// A row reads `0: 0100007F:0BB8 00000000:0000 0A …`, where `0A` is the state of listening.
fn listening(row: &str) -> Option<u16> {
    let [_, local, _, "0A", ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    u16::from_str_radix(local.rsplit_once(':')?.1, 16).ok()
}
