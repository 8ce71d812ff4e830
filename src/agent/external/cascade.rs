//! An agent that has a recogniser, a chat model and a voice, in place of one connection.

use std::time::Duration;

use super::trouble::Trouble;
use super::{External, Stage};
use crate::agent::host::OwnMic;
use crate::agent::{Context, Effect, LineState};
use crate::conversation::Provider;
use crate::conversation::parts::{Port, Told};
use crate::timeline::dialled::{Dialled, Got};

/// From its answering until the caller speaks, if it has dialled nothing by then.
pub(super) const DIALS_WITHIN: Duration = Duration::from_secs(3);

impl External {
    pub(super) fn on_part(&mut self, port: Port, context: &mut Context) {
        if context.line == LineState::CallingAgain {
            return;
        }
        // Then it may be for a tool, whose own result a made-up answer would spoil.
        if self.stage != Stage::NeverSetUp && !self.is_a_cascade {
            let what = "a recogniser, a chat model or a voice beside a speech-to-speech model,";
            let dialled = Dialled::new(port.host, Got::Unspoken, what);
            let _ = port.tells.try_send((
                String::new(),
                Told::Refused {
                    status: 403,
                    message: dialled.to_string(),
                },
            ));
            return self.reach.record(dialled, context);
        }
        self.reach
            .record(Dialled::new(&port.host, Got::Model, ""), context);
        self.serve(Some(port), context);
    }

    pub(super) fn serve(&mut self, port: Option<Port>, context: &mut Context) {
        if !std::mem::replace(&mut self.is_a_cascade, true) {
            self.stage = Stage::SetUp;
            self.seat.is_a_cascade();
            self.say_what_it_speaks(Provider::Cascade, context);
        }
        if context.line == LineState::Direct && self.agent.own_mic == OwnMic::Never {
            return context.fail(Trouble::CascadeWithNoLine.into());
        }
        self.give_up_on_the_unspoken(context);
        context.effects.push(Effect::Serve(port));
    }

    /// Ahead of any call, such a service is one of its three.
    pub(super) fn give_up_on_the_unspoken(&self, context: &mut Context) {
        if self.is_a_cascade && context.ledger.len() == 0 && self.reach.has_dialled_the_unspoken() {
            context.fail(Trouble::Unspoken.into());
        }
    }

    /// One may dial nothing until its caller speaks, which only `--provider` can tell us.
    pub(super) fn may_be_a_silent_cascade(&self, context: &Context) -> bool {
        self.stage == Stage::NeverSetUp
            && context.line == LineState::Talking
            && context.scenario.provider == Provider::Cascade
    }
}
