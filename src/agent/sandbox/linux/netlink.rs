//! Sets a new network up, in the kernel's own messages. The numbers are those of `linux/rtnetlink.h`
//! and `linux/netfilter/nf_tables.h`.

use std::io;
use std::net::Ipv6Addr;

use rustix::net::{AddressFamily, Protocol, RecvFlags, SendFlags, SocketType, netlink};

use crate::gateway::{AGENTS_ADDRESS, REDIRECT_PORT};

const IPV4: u8 = 2;
const IPV6: u8 = 10;
const LOOPBACK: [u8; 4] = 1u32.to_ne_bytes();
const CABLE: [[u8; 4]; 2] = [100u32.to_ne_bytes(), 101u32.to_ne_bytes()];
const NEW_LINK: u16 = 16;
const REQUEST: u16 = 0x1;
const ACKNOWLEDGED: u16 = REQUEST | 0x4;
const CREATE: u16 = ACKNOWLEDGED | 0x400;
const NAME: &[u8] = b"stoptest\0";

/// Every address becomes this network's own, and TCP to any but loopback goes to one port.
pub(super) fn lead_everything_to_loopback() -> io::Result<()> {
    exchange(
        None,
        &[link_up(LOOPBACK), own_address(LOOPBACK), all_is_local(IPV4)],
    )?;
    // WebRTC passes loopback over, so it is shown a cable, of which both ends are here.
    let _ = exchange(
        None,
        &[
            cable(),
            link_up(CABLE[0]),
            link_up(CABLE[1]),
            own_address(CABLE[0]),
        ],
    );
    // A kernel may have no IPv6, or no NAT. The gateway also listens on the web's own ports.
    let _ = exchange(None, &[all_is_local(IPV6)]);
    let _ = redirect(IPV4, 16, &[127]);
    let _ = redirect(IPV6, 24, &Ipv6Addr::LOCALHOST.octets());
    Ok(())
}

/// `ip link add type veth`
fn cable() -> Vec<u8> {
    let (link_info, kind, data, peer) = (18, 1, 2, 1);
    let [near, far] = CABLE.map(|index| [[0; 4], index, [0; 4], [0; 4]].concat());
    let info = nested(
        link_info,
        &[&field(kind, b"veth"), &nested(data, &[&field(peer, &far)])],
    );
    message(NEW_LINK, CREATE, &[&near, &info])
}

fn link_up(link: [u8; 4]) -> Vec<u8> {
    const UP: [u8; 4] = 1u32.to_ne_bytes();
    message(NEW_LINK, ACKNOWLEDGED, &[&[0; 4], &link, &UP, &UP])
}

/// With none but loopback's, the C library would look up no name.
fn own_address(link: [u8; 4]) -> Vec<u8> {
    const NEW_ADDRESS: u16 = 20;
    const LOCAL: u16 = 2;
    let address = field(LOCAL, &AGENTS_ADDRESS.octets());
    message(NEW_ADDRESS, CREATE, &[&[IPV4, 32, 0, 0], &link, &address])
}

/// `ip route add local default dev lo`
fn all_is_local(family: u8) -> Vec<u8> {
    const NEW_ROUTE: u16 = 24;
    const DEVICE: u16 = 4;
    let (local_table, by_boot, host_scope, local_type) = (255, 3, 254, 2);
    let route = [
        family,
        0,
        0,
        0,
        local_table,
        by_boot,
        host_scope,
        local_type,
    ];
    message(
        NEW_ROUTE,
        CREATE,
        &[&route, &[0; 4], &field(DEVICE, &LOOPBACK)],
    )
}

/// A NAT chain on output, with one rule: `daddr != loopback meta l4proto tcp redirect to :PORT`.
/// The destination is at `offset` in the packet, and `loopback` is how it begins.
fn redirect(family: u8, offset: u32, loopback: &[u8]) -> io::Result<()> {
    const NF_TABLES: u8 = 10;
    let (new_table, new_chain, new_rule) = (0, 3, 6);
    let (output_hook, nat_priority) = (3, -100_i32 as u32);
    let (network_header, l4_protocol, tcp, equal, unequal) = (1, 16, 6, 0, 1);
    let register = number(1, 1);
    let value = |at, bytes: &[u8]| nested(at, &[&field(1, bytes)]);
    let compare = |how, bytes| expression("cmp", &[&register, &number(2, how), &value(3, bytes)]);

    let place = [
        number(2, network_header),
        number(3, offset),
        number(4, loopback.len() as u32),
    ];
    let rule = [
        expression("payload", &[&register, &place.concat()]),
        compare(unequal, loopback),
        expression("meta", &[&register, &number(2, l4_protocol)]),
        compare(equal, &[tcp]),
        expression(
            "immediate",
            &[&register, &value(2, &REDIRECT_PORT.to_be_bytes())],
        ),
        expression("redir", &[&register]),
    ];
    let hook = nested(4, &[&number(1, output_hook), &number(2, nat_priority)]);
    let in_table = |kind: u8, fields: &[&[u8]]| {
        let parts = [&[family, 0, 0, 0][..], &field(1, NAME), &fields.concat()];
        message(u16::from_be_bytes([NF_TABLES, kind]), CREATE, &parts)
    };
    let (begin, end) = (16, 17);
    let bracket = |kind| message(kind, REQUEST, &[&[0, 0, 0, NF_TABLES]]);
    let batch = [
        bracket(begin),
        in_table(new_table, &[]),
        in_table(new_chain, &[&field(3, NAME), &hook, &field(7, b"nat\0")]),
        in_table(new_rule, &[&field(2, NAME), &nested(4, &[&rule.concat()])]),
        bracket(end),
    ];
    exchange(Some(netlink::NETFILTER), &batch)
}

fn expression(name: &str, fields: &[&[u8]]) -> Vec<u8> {
    let name = field(1, format!("{name}\0").as_bytes());
    nested(1, &[&name, &nested(2, fields)])
}

fn message(kind: u16, flags: u16, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    let length = (16 + body.len() as u32).to_ne_bytes();
    [
        &length[..],
        &kind.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &[0; 8],
        &body,
    ]
    .concat()
}

fn field(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = (4 + value.len() as u16).to_ne_bytes();
    let mut field = [&length[..], &kind.to_ne_bytes(), value].concat();
    field.resize(field.len().next_multiple_of(4), 0);
    field
}

fn nested(kind: u16, fields: &[&[u8]]) -> Vec<u8> {
    field(kind | 0x8000, &fields.concat())
}

fn number(kind: u16, value: u32) -> Vec<u8> {
    field(kind, &value.to_be_bytes())
}

/// The kernel has answered every message by the time that they are sent.
fn exchange(protocol: Option<Protocol>, messages: &[Vec<u8>]) -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, protocol)?;
    rustix::net::send(&socket, &messages.concat(), SendFlags::empty())?;
    let mut answer = [0; 20];
    while rustix::net::recv(&socket, &mut answer, RecvFlags::DONTWAIT).is_ok() {
        let [.., a, b, c, d] = answer;
        let code = i32::from_ne_bytes([a, b, c, d]);
        if code < 0 {
            return Err(io::Error::from_raw_os_error(-code));
        }
    }
    Ok(())
}
