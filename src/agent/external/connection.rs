//! The agent's connection to the model: its setups, its frames, its end, and its coming back.

use std::time::Duration;

use super::transcription::Transcription;
use super::trouble::{Trouble, TurnedAway};
use super::{External, has_work_in_flight, setup};
use crate::agent::host::{Expects, OwnMic, Takes};
use crate::agent::{App, Context, Effect, LineState, Microphone};
use crate::conversation::failure::{Cause, Close};
use crate::conversation::{ClientMessage, Feature, Provider, Setup};
use crate::gateway::Arrival;
use crate::net::link::{Ended, Frame};
use crate::provider::accept::Caller;
use crate::provider::preset::Preset;
use crate::provider::{Reader, Wire};
use crate::scenario::Input;
use crate::timeline::Event;

/// How long it may take to come back once it has been connected.
const RECONNECT_WITHIN: Duration = Duration::from_secs(15);
/// The same after it has closed its connection with nothing pending, to hand off or to hang up.
const HAND_OFF_WITHIN: Duration = Duration::from_secs(5);

/// How far the agent has come with its connection.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    NeverSetUp,
    SetUp,
    /// A connection that it had set up has ended, by the server's or the network's doing.
    Lost,
    /// It has ended one itself, with a close frame.
    Closed,
    /// It has ended one itself, with none.
    Dropped,
}

impl External {
    pub(super) fn on_arrival(&mut self, arrival: Arrival, context: &mut Context) {
        match arrival {
            Arrival::Caller(Caller::Socket(..), _) | Arrival::Opened(..)
                if self.is_for_the_next_call(context) => {}
            Arrival::Caller(Caller::Socket(socket, wire), _) => {
                self.disconnect(
                    Some(Close::new(1001, "The app opened another connection.")),
                    Stage::Dropped,
                    context,
                );
                self.seat.expect_nothing();
                self.gateway.attach(*socket);
                self.take_up(wire, context);
            }
            Arrival::Opened(socket, wire, frame) => {
                self.on_arrival(Arrival::Caller(Caller::Socket(socket, wire), None), context);
                self.on_agents_frame(frame, context);
            }
            Arrival::Caller(Caller::Transcriber(socket, _), _) => {
                context.notice(
                    "the app's transcription socket gets the caller's own lines, at assumed times",
                );
                self.transcription = Some(Transcription::new(*socket, self.clock));
            }
            Arrival::Caller(Caller::GivenToken(preset), _) => {
                self.preset = preset.or(self.preset.take())
            }
            Arrival::Part(port) => self.on_part(port, context),
            Arrival::TurnedAway(why) => self.turned_away = TurnedAway(Some(why)),
            Arrival::Frame(frame) => self.on_agents_frame(frame, context),
            Arrival::Ended(Ended::Failed(failure)) if failure.cause == Cause::Protocol => {
                context.fail(Trouble::BrokeProtocol(failure).into());
            }
            Arrival::Ended(Ended::Closed(_)) => {
                self.disconnect(Some(Close::normal()), Stage::Closed, context)
            }
            Arrival::Ended(Ended::Failed(_)) => {
                self.disconnect(Some(Close::normal()), Stage::Dropped, context)
            }
        }
    }

    /// The agent has connected, and speaks `wire`.
    fn take_up(&mut self, wire: Wire, context: &mut Context) {
        self.is_a_cascade = false;
        self.say_what_it_speaks(wire.provider(), context);
        self.reader = Reader::new(&wire);
        self.wire = wire;
        if self.takes_setup_updates() {
            self.connect(None, context);
            if let Some(frame) = self.preset.as_ref().and_then(Preset::first_frame) {
                self.on_agents_frame(frame, context);
            }
        }
    }

    pub(super) fn say_what_it_speaks(&self, provider: Provider, context: &mut Context) {
        if provider != context.scenario.provider || provider.rules() != context.ledger.rules {
            context.log(Event::AppSpeaks { provider });
            setup::point_out_lack(provider, context);
        }
    }

    fn takes_setup_updates(&self) -> bool {
        self.wire.provider().rules().has(Feature::SetupUpdates)
    }

    fn connect(&mut self, setup: Option<Frame>, context: &mut Context) {
        self.stage = Stage::SetUp;
        context
            .effects
            .push(Effect::Connect(setup, self.wire.clone()));
    }

    fn on_agents_frame(&mut self, frame: Frame, context: &mut Context) {
        let preset = self.preset.as_ref().filter(|_| self.stage != Stage::SetUp);
        let frame = preset.and_then(|it| it.constrain(&frame)).unwrap_or(frame);
        let messages = self.reader.decode(frame.bytes());
        if let Some(ClientMessage::Setup(setup)) = messages.first()
            && (self.stage != Stage::SetUp || self.takes_setup_updates())
        {
            self.on_setup(setup, context);
        }
        if let (Some(ClientMessage::Tools(tools)), Some(setup)) = (messages.first(), &self.setup) {
            let tools = tools.clone();
            self.on_setup(
                &Setup {
                    tools,
                    ..setup.clone()
                },
                context,
            );
        }
        if self.stage != Stage::SetUp {
            return self.connect(Some(frame), context);
        }
        if let Some(ClientMessage::Responses(all)) = messages.first() {
            all.iter()
                .for_each(|response| self.seat.on_response(&response.id));
        }
        // Unless the user speaks through the agent, its own microphone would talk over ours.
        let is_its_microphone = !messages.is_empty() && messages.iter().all(ClientMessage::is_mic);
        if self.carries_the_voice(context.line) || !is_its_microphone {
            context.effects.push(Effect::Forward(frame, messages));
        }
    }

    pub(super) fn on_setup(&mut self, setup: &Setup, context: &mut Context) {
        // What it raised as it started has not kept it from working.
        if self.setup.is_none() {
            self.seat.log.take_exception();
        }
        // A framework may connect once before it has its tools.
        if !setup.tools.is_empty() {
            self.seat.has_rung();
        }
        self.seat.on_setup(setup);
        self.declared_tools
            .extend(setup.tools.iter().map(|tool| tool.name.clone()));
        self.setup = Some(setup.clone());
        setup::record(setup, context);
        let spoken = if self.is_a_cascade {
            Provider::Cascade
        } else {
            self.wire.provider()
        };
        if spoken != context.scenario.provider {
            context.notice(format!(
                "the app speaks {spoken}; to record that, add --provider {spoken}"
            ));
        }
        let is_spoken_past =
            !self.carries_the_voice(context.line) && context.scenario.input == Input::Speech;
        if setup.manual_activity && is_spoken_past {
            context.fail(Trouble::Deaf.into());
        }
        for tool in &setup.tools {
            self.own_jobs.on_tool(&tool.name, context);
        }
        setup::point_out_mismatches(setup, context);
    }

    /// Ends the agent's connection, and ours to the server with it.
    pub(super) fn disconnect(&mut self, close: Option<Close>, stage: Stage, context: &mut Context) {
        self.gateway.detach(close);
        if context.line == LineState::Talking {
            self.seat.expect(Expects::Again);
        }
        if self.stage == Stage::SetUp {
            // To close on work in flight is no way to hang up.
            let is_abandoning = stage == Stage::Closed && has_work_in_flight(context);
            self.stage = if is_abandoning { Stage::Dropped } else { stage };
            // On a line, its goodbye may still be playing.
            let within = if self.stage == Stage::Closed && context.line != LineState::Talking {
                HAND_OFF_WITHIN
            } else {
                RECONNECT_WITHIN
            };
            self.connect_by.get_or_insert(context.now + within);
            context.effects.push(Effect::HangUp);
        }
    }

    /// What the agent has failed to do, now that its time to connect is up.
    pub(super) fn overdue(&self, line: LineState) -> Option<Trouble> {
        // The line has deadlines of its own for these.
        if line.was_left()
            || line.is_unanswered() && (self.seat.number == 0 || self.agent.takes == Takes::Jobs)
        {
            return None;
        }
        let within = self.agent.timeout;
        match self.stage {
            Stage::SetUp if self.microphone(line) == Microphone::Closed => match self.agent.own_mic
            {
                OwnMic::IfItAsks => Some(Trouble::Deaf),
                _ => Some(Trouble::NoMicrophone(within)),
            },
            Stage::SetUp => None,
            _ if self.gateway.is_attached() => Some(Trouble::NoSetup),
            Stage::NeverSetUp if self.reach.has_dialled_the_unspoken() => {
                Some(Trouble::NoModelOfOurs)
            }
            Stage::NeverSetUp if self.reach.is_empty() && self.turned_away.0.is_none() => {
                Some(Trouble::DialledNothing(within))
            }
            Stage::NeverSetUp => Some(Trouble::NeverConnected {
                within,
                turned_away: self.turned_away.clone(),
            }),
            Stage::Lost | Stage::Closed | Stage::Dropped => Some(Trouble::NeverReconnected {
                seconds: RECONNECT_WITHIN.as_secs(),
            }),
        }
    }
}
