//! One WebRTC connection, for sound: µ-law goes out, and Opus comes in.
//!
//! Our end is "ICE lite", on loopback. It only answers what reaches it, and dials no address that
//! its peer names.

mod crypto;

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use socket2::{Domain, Type};
use str0m::change::{SdpAnswer, SdpOffer, SdpPendingOffer};
use str0m::channel::ChannelId;
use str0m::format::Codec;
pub(crate) use str0m::media::Direction;
use str0m::media::{Frequency, MediaKind, MediaTime, Mid};
use str0m::net::{Protocol, Receive};
use str0m::{Candidate, Event, Input, Output, Rtc};
use tokio::net::UdpSocket;

use super::network::Network;

const LARGEST_PACKET: usize = 2000;
const MOST_EXPECTED: usize = 64;
const SHORTEST_REST: Duration = Duration::from_millis(5);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sdp(#[from] str0m::error::SdpError),
    #[error(transparent)]
    Ice(#[from] str0m::error::IceError),
    #[error(transparent)]
    Rtc(#[from] str0m::RtcError),
}

pub(crate) enum Seen {
    /// It has connected, or the peer has added a track.
    Progress,
    ChannelOpen(ChannelId),
    Text(Vec<u8>),
    /// A packet of the peer's speech: its first audio track, until [another is its voice](Peer::expect_track).
    Opus(Arc<[u8]>),
    Closed,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Carries {
    Voice,
    /// Or anything else that the peer does not call a microphone.
    Background,
}

/// What we offer: one audio track, under these ids, and data channels.
pub(crate) struct Offer<'a> {
    pub(crate) direction: Direction,
    pub(crate) stream: &'a str,
    pub(crate) track: &'a str,
    pub(crate) channels: &'a [&'a str],
}

pub(crate) struct Peer {
    rtc: Rtc,
    socket: UdpSocket,
    address: SocketAddr,
    offered: Option<SdpPendingOffer>,
    our_track: Option<Mid>,
    its_track: Option<Mid>,
    /// What the audio tracks that it is about to add are.
    expected: VecDeque<Carries>,
    samples_sent: u64,
    /// When str0m was last given the time, and nothing else has happened since.
    ticked_at: Option<Instant>,
}

impl Peer {
    pub(crate) async fn new(network: &Network) -> Result<Self, Error> {
        let socket = network.socket(Domain::IPV4, Type::DGRAM, None).await?;
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
        let socket = UdpSocket::from_std(socket.into())?;
        let address = socket.local_addr()?;
        let mut rtc = Rtc::builder()
            .set_crypto_provider(crypto::provider())
            .set_ice_lite(true)
            .clear_codecs()
            .enable_opus(true, false)
            .enable_pcmu(true, false)
            // Nothing overtakes on loopback, and a wait for a lost packet would delay the sound.
            .set_reordering_size_audio(0)
            .build(Instant::now());
        rtc.add_local_candidate(Candidate::host(address, Protocol::Udp)?);
        Ok(Self {
            rtc,
            socket,
            address,
            offered: None,
            our_track: None,
            its_track: None,
            expected: VecDeque::new(),
            samples_sent: 0,
            ticked_at: None,
        })
    }

    pub(crate) fn offer(&mut self, offer: &Offer) -> String {
        let mut change = self.rtc.sdp_api();
        let (stream, track) = (Some(offer.stream.into()), Some(offer.track.into()));
        let mid = change.add_media(MediaKind::Audio, offer.direction, stream, track, None);
        for label in offer.channels {
            change.add_channel((*label).into());
        }
        let (sdp, offered) = change.apply().expect("a track was added");
        (self.our_track, self.offered) = (Some(mid), Some(offered));
        self.its_track = offer.direction.is_receiving().then_some(mid);
        sdp.to_sdp_string()
    }

    pub(crate) fn take_answer(&mut self, sdp: &str) -> Result<(), Error> {
        if let Some(offered) = self.offered.take() {
            self.rtc
                .sdp_api()
                .accept_answer(offered, SdpAnswer::from_sdp_string(sdp)?)?;
        }
        Ok(())
    }

    pub(crate) fn answer(&mut self, offer: &str) -> Result<String, Error> {
        let answer = self
            .rtc
            .sdp_api()
            .accept_offer(SdpOffer::from_sdp_string(offer)?)?;
        Ok(answer.to_sdp_string())
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.rtc.is_connected()
    }

    pub(crate) fn expect_track(&mut self, carries: Carries) {
        if self.expected.len() < MOST_EXPECTED {
            self.expected.push_back(carries);
        }
    }

    pub(crate) fn has_a_track(&self) -> bool {
        self.its_track.is_some()
    }

    pub(crate) fn send_sound(&mut self, mu_law: Vec<u8>) -> Result<(), Error> {
        let time = MediaTime::new(self.samples_sent, Frequency::EIGHT_KHZ);
        self.samples_sent += mu_law.len() as u64;
        self.ticked_at = None;
        let Some(writer) = self.our_track.and_then(|mid| self.rtc.writer(mid)) else {
            return Ok(());
        };
        let pcmu = writer
            .payload_params()
            .find(|it| it.spec().codec == Codec::PCMU)
            .map(|it| it.pt());
        let pcmu = pcmu.ok_or_else(|| io::Error::other("it does not take G.711 µ-law"))?;
        Ok(writer.write(pcmu, Instant::now(), time, mu_law)?)
    }

    pub(crate) fn send_text(&mut self, channel: ChannelId, text: &str) -> Result<(), Error> {
        if let Some(mut channel) = self.rtc.channel(channel) {
            channel.write(false, text.as_bytes())?;
        }
        Ok(())
    }

    /// [`next`](Self::next) then tells the peer, and gives `Closed`.
    pub(crate) fn close(&mut self) -> Result<(), Error> {
        Ok(self.rtc.close()?)
    }

    /// Also sends what is due. Safe to cancel.
    pub(crate) async fn next(&mut self) -> Result<Seen, Error> {
        while self.rtc.is_alive() {
            match self.rtc.poll_output()? {
                // A packet may be lost, as on any network.
                Output::Transmit(packet) => drop(
                    self.socket
                        .try_send_to(&packet.contents, packet.destination),
                ),
                Output::Event(event) => {
                    if let Some(seen) = self.on_event(event) {
                        return Ok(seen);
                    }
                }
                Output::Timeout(until) => self.wait(until).await?,
            }
        }
        Ok(Seen::Closed)
    }

    async fn wait(&mut self, until: Instant) -> Result<(), Error> {
        // A deadline that stays in the past must not take the thread.
        let until = until.max(self.ticked_at.map_or(until, |at| at + SHORTEST_REST));
        let mut packet = [0; LARGEST_PACKET];
        let received =
            tokio::time::timeout_at(until.into(), self.socket.recv_from(&mut packet)).await;
        let received = received
            .ok()
            .and_then(Result::ok)
            .and_then(|(length, from)| {
                Receive::new(Protocol::Udp, from, self.address, &packet[..length]).ok()
            });
        let now = Instant::now();
        self.ticked_at = received.is_none().then_some(now);
        let input = received.map_or(Input::Timeout(now), |it| Input::Receive(now, it));
        Ok(self.rtc.handle_input(input)?)
    }

    fn on_event(&mut self, event: Event) -> Option<Seen> {
        match event {
            Event::Connected => Some(Seen::Progress),
            Event::Closed => Some(Seen::Closed),
            Event::ChannelOpen(channel, _) => Some(Seen::ChannelOpen(channel)),
            Event::ChannelData(message) if !message.binary => Some(Seen::Text(message.data)),
            Event::MediaAdded(media)
                if media.kind == MediaKind::Audio && media.direction.is_receiving() =>
            {
                if self.expected.pop_front() == Some(Carries::Voice) || self.its_track.is_none() {
                    self.its_track = Some(media.mid);
                }
                Some(Seen::Progress)
            }
            Event::MediaData(media)
                if Some(media.mid) == self.its_track
                    && media.params.spec().codec == Codec::Opus =>
            {
                Some(Seen::Opus(media.data))
            }
            _ => None,
        }
    }
}
