//! Asks the kernel who listens on a TCP port (see sock_diag(7)).

use std::io;
use std::os::fd::AsRawFd;

use nix::sys::socket::{MsgFlags, recv, send};

use crate::sys;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const TCP_LISTEN: u32 = 10;
/// The sizes of `nlmsghdr`, and of that followed by `inet_diag_req_v2`.
const HEADER: usize = 16;
const REQUEST: usize = HEADER + 56;
/// Where `idiag_inode` lies in an answer.
const INODE: usize = HEADER + 68;

/// The inodes of the sockets that listen on `port`, at any address of either family.
pub(super) fn on_port(port: u16) -> io::Result<Vec<u64>> {
    let kernel = sys::socket(libc::AF_NETLINK, libc::SOCK_DGRAM, libc::NETLINK_SOCK_DIAG)?;
    let (mut inodes, mut buffer) = (Vec::new(), [0; 8192]);
    for family in [libc::AF_INET, libc::AF_INET6] {
        send(kernel.as_raw_fd(), &request(family as u8, port), MsgFlags::empty())?;
        loop {
            let length = recv(kernel.as_raw_fd(), &mut buffer, MsgFlags::empty())?;
            if !read_answers(&buffer[..length], &mut inodes).ok_or(io::ErrorKind::InvalidData)? {
                break;
            }
        }
    }
    Ok(inodes)
}

fn request(family: u8, port: u16) -> Vec<u8> {
    let mut request = Vec::with_capacity(REQUEST);
    request.extend((REQUEST as u32).to_ne_bytes());
    request.extend(SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    request.extend(((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes());
    request.resize(HEADER, 0);
    request.extend([family, libc::IPPROTO_TCP as u8, 0, 0]);
    request.extend((1u32 << TCP_LISTEN).to_ne_bytes());
    request.extend(port.to_be_bytes());
    request.resize(REQUEST, 0);
    request
}

/// Says whether more answers will follow; `None` if the kernel reported an error.
fn read_answers(mut packet: &[u8], inodes: &mut Vec<u64>) -> Option<bool> {
    let word = |bytes: &[u8], at: usize| Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?));
    while !packet.is_empty() {
        match u16::from_ne_bytes(*packet.get(4..)?.first_chunk()?) {
            SOCK_DIAG_BY_FAMILY => inodes.push(word(packet, INODE)?.into()),
            kind => return (i32::from(kind) == libc::NLMSG_DONE).then_some(false),
        }
        packet = packet.get((word(packet, 0)? as usize).max(HEADER).next_multiple_of(4)..)?;
    }
    Some(true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::TcpListener;

    #[test]
    fn finds_exactly_the_socket_that_listens() {
        let [asked, _other] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let inode = nix::sys::stat::fstat(&asked).unwrap().st_ino;
        assert_eq!(on_port(asked.local_addr().unwrap().port()).unwrap(), [inode]);
    }
}
