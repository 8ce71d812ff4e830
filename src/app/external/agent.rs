//! What a run knows of the agent, and what the agent is told through its environment.

use std::io;

use serde_json::json;

use super::caller::{Account, Calling, Carrier, Number};
use crate::backend::relay::Watched;
use crate::clock::Span;
use crate::net::listen;
use crate::net::tls::Authority;
use crate::scenario::Params;

pub(crate) struct Agent {
    pub(crate) command: String,
    /// It reads the user's voice from `$STOPTEST_URL/mic` and forwards it itself.
    pub(crate) own_mic: bool,
    /// It waits for a call.
    pub(crate) calling: Option<Calling>,
    pub(crate) backends: Vec<Watched>,
    /// Variables that it is given unless it inherits them, or gets ours under their names.
    pub(crate) defaults: Vec<(String, String)>,
    /// How long it may take to connect.
    pub(crate) timeout: Span,
    pub(crate) authority: Authority,
}

pub(super) type Variables = Vec<(String, String)>;

impl Agent {
    /// Whether the user's voice reaches the model through it.
    pub(super) fn carries_the_voice(&self) -> bool {
        self.own_mic || self.calling.is_some()
    }

    /// What sets its sessions apart from others.
    pub(crate) fn params(&self) -> Params {
        let mut params = Params::new();
        params.insert("app".into(), json!(self.command));
        params.insert("app_mic".into(), json!(self.own_mic));
        if let Some(calling) = &self.calling {
            params.insert("call".into(), json!(calling.carrier));
        }
        params
    }

    /// Where it is to be called, if it waits for that. Adds what it must know to `environment`.
    pub(super) fn number(&self, environment: &mut Variables) -> io::Result<Option<Number>> {
        let Some(calling) = &self.calling else {
            return Ok(None);
        };
        let port = match calling.port {
            Some(port) if listen::is_free(port) => port,
            // We would be calling somebody else.
            Some(port) => {
                let why = format!("its port {port} is in use already. Stop what listens there");
                return Err(io::Error::new(io::ErrorKind::AddrInUse, why));
            }
            None => listen::free_port()?,
        };
        environment.push(("PORT".into(), port.to_string()));
        // Pipecat's runner, for one, would let a `.env` put the real credentials back.
        environment.push(("PYTHON_DOTENV_DISABLED".into(), "1".into()));
        let account = Account::make_up()?;
        if calling.carrier == Carrier::Twilio {
            let variables = account.variables().into_iter();
            environment.extend(variables.map(|(name, value)| (name.into(), value)));
        }
        Ok(Some(Number::new(calling.clone(), port, account)))
    }
}
