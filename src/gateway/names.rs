//! The sandbox's name server. Each name gets an address of its own, by which we know what was dialled.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, Mutex, PoisonError};

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, ResourceRecord, TYPE};
use tokio::net::UdpSocket;

use crate::net::address::Address;

/// From a block that is public, so that no agent takes a name for its own network's, and that nobody routes to.
pub(crate) const AGENTS_ADDRESS: Ipv4Addr = Ipv4Addr::new(11, 0, 0, 1);
const FIRST: u32 = Ipv4Addr::new(11, 0, 1, 1).to_bits();
const MOST: usize = 4096;
const KEPT_SECONDS: u32 = 60;

#[derive(Clone, Default)]
pub(super) struct Names(Arc<Mutex<Vec<String>>>);

impl Names {
    /// The name that `ip` was given for, or else itself.
    pub(super) fn address(&self, ip: IpAddr, port: u16) -> Address {
        let names = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let name = match ip.to_canonical() {
            ip if ip.is_loopback() => Some("localhost"),
            IpAddr::V4(ip) => names
                .get(ip.to_bits().wrapping_sub(FIRST) as usize)
                .map(String::as_str),
            IpAddr::V6(_) => None,
        };
        Address::new(name.unwrap_or(&ip.to_string()), Some(port))
    }

    fn ip(&self, name: &str) -> Option<Ipv4Addr> {
        let address = Address::new(name, None);
        if address.is_loopback() {
            return Some(Ipv4Addr::LOCALHOST);
        }
        let mut names = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !names.contains(&address.host) && names.len() < MOST {
            names.push(address.host.clone());
        }
        let at = names.iter().position(|known| *known == address.host)?;
        Some(Ipv4Addr::from_bits(FIRST + at as u32))
    }

    pub(super) async fn serve(self, socket: UdpSocket) {
        let mut query = [0; 1500];
        loop {
            if let Ok((length, asker)) = socket.recv_from(&mut query).await
                && let Some(answer) = self.answer(&query[..length])
            {
                let _ = socket.send_to(&answer, asker).await;
            }
        }
    }

    /// A name has an IPv4 address, and no other record.
    fn answer(&self, query: &[u8]) -> Option<Vec<u8>> {
        let query = Packet::parse(query).ok()?;
        let question = query.questions.first()?.clone();
        let mut answer = Packet::new_reply(query.id());
        answer.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        if question.qtype == TYPE::A.into() {
            let ip = RData::A(self.ip(&question.qname.to_string())?.into());
            let record = ResourceRecord::new(question.qname.clone(), CLASS::IN, KEPT_SECONDS, ip);
            answer.answers.push(record);
        }
        answer.questions.push(question);
        answer.build_bytes_vec().ok()
    }
}
