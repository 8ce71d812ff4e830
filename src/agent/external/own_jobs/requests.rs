//! Makes jobs of the agent's HTTP requests, to a real backend or to the stand-in.

use hyper::StatusCode;
use tokio::sync::oneshot;

use super::calls::Calls;
use crate::agent::Context;
use crate::agent::host::Seen;
use crate::backend::relay::answer::{Answer, Ids, Reading};
use crate::backend::relay::tie::{Standing, Tie, Ties};
use crate::backend::relay::{Leave, Shape, Trouble, Values, Write};
use crate::backend::{JobId, Order, State};
use crate::conversation::Call;
use crate::conversation::failure::{Cause, Failure};
use crate::language::key::{Key, values_of};
use crate::timeline::commits::{Doubt, RECORDS};
use crate::timeline::{Event, Job};

type Reply = oneshot::Sender<Leave>;

/// What a request of a job is waiting for.
#[derive(Clone, Copy, PartialEq)]
enum Awaits {
    /// The job's latency to pass.
    Turn,
    /// Leave to take the backend's answer to the agent.
    Answer,
    /// The job's end, since it repeats that job's request.
    End,
}

/// What a success is, given the earlier ones.
enum Success {
    Commit,
    Repeat(JobId),
    /// Its id was known before, or it may only have written the same again.
    KnownId,
}

#[derive(Default)]
pub(super) struct Requests {
    ties: Ties,
    waiting: Vec<(JobId, Awaits, Reply)>,
    /// The jobs whose request is with the backend.
    forwarded: usize,
    successes: Vec<(JobId, Ids)>,
}

impl Requests {
    pub(super) fn are_out(&self) -> bool {
        self.forwarded > 0
    }

    pub(super) fn handle(&mut self, write: Write, calls: &mut Calls, context: &mut Context) {
        match write {
            Write::Sent(shape, reply) => self.on_request(shape, reply, calls, context),
            Write::Answered(job, shape, answer, reply) => {
                self.forwarded -= 1;
                self.on_answer(job, &shape, answer, calls, context);
                self.waiting.push((job, Awaits::Answer, reply));
                self.on_job(job, context);
            }
            Write::Failed(trouble @ (Trouble::Down(..) | Trouble::TooLarge)) => {
                context.fail(Failure::new(Cause::Backend, trouble.to_string()));
            }
            Write::Failed(trouble) => context.notice(trouble),
        }
    }

    fn on_request(&mut self, shape: Shape, reply: Reply, calls: &mut Calls, context: &mut Context) {
        let standing =
            Vec::from_iter((0..calls.all.len()).map(|at| standing(at, &shape, calls, context)));
        match self.ties.tie(&shape, &standing) {
            Tie::Job(call) => {
                let route = route_for(&shape, &calls.all[call], calls, context);
                if let Some(job) = calls.start_job(call, Some(route), context) {
                    self.ties.add_job(shape, call, job);
                    self.waiting.push((job, Awaits::Turn, reply));
                }
                return;
            }
            Tie::Repeat(job) => {
                self.waiting.push((job, Awaits::End, reply));
                return self.on_job(job, context);
            }
            Tie::NoJob => {}
            Tie::Unknown => context.log(Event::BackendDoubt {
                text: format!(
                    "we cannot tell which call the app's {shape} serves, or what it changes. {RECORDS}"
                ),
            }),
        }
        let _ = reply.send(Leave::Pass);
    }

    fn on_answer(
        &mut self,
        job: JobId,
        shape: &Shape,
        answer: Option<Answer>,
        calls: &Calls,
        context: &mut Context,
    ) {
        let Some(answer) = answer else {
            return leave_in_doubt(job, "no answer", true, context);
        };
        let tool = context.backend.order(job).tool.clone();
        let lexicon = context.scenario.tool(&tool).lexicon();
        let (status, reading) = (answer.status, answer.read(shape, &lexicon));
        let event = match reading {
            Reading::Success => {
                self.ties.job_made(job, answer.id_values());
                let is_new = status == StatusCode::CREATED && !shape.may_overwrite;
                let ids = answer.ids(shape, &tool, &lexicon);
                match self.tell_apart(job, ids, is_new, shape, calls, context) {
                    Success::Commit => return context.backend.release(job),
                    Success::KnownId => {
                        return leave_in_doubt(
                            job,
                            "an answer that an earlier request had too",
                            false,
                            context,
                        );
                    }
                    Success::Repeat(first) => Event::ServiceCommitted(Job {
                        repeats: Some(first.to_string()),
                        ..context.backend.end(job, State::Answered)
                    }),
                }
            }
            Reading::Doubt if status.is_success() && status != StatusCode::ACCEPTED => {
                let what = format!("{status}, and a body that is no plain success");
                return leave_in_doubt(job, &what, false, context);
            }
            Reading::Doubt => {
                return leave_in_doubt(job, &status.to_string(), status.as_u16() >= 400, context);
            }
            Reading::Redirect => {
                Event::ServiceJobCancelled(context.backend.end(job, State::Failed))
            }
            Reading::Refusal => {
                let how = if status.is_success() {
                    ", with an error in its body"
                } else {
                    ""
                };
                context.notice(format!(
                    "the backend itself refused {shape} ({status}{how})"
                ));
                Event::ServiceJobFailed(context.backend.end(job, State::Failed))
            }
        };
        context.log(event);
    }

    fn tell_apart(
        &mut self,
        job: JobId,
        ids: Ids,
        is_new: bool,
        shape: &Shape,
        calls: &Calls,
        context: &Context,
    ) -> Success {
        let Order { tool, args, .. } = context.backend.order(job);
        let key = Key::new(tool, args, &context.scenario.tool(tool).key, None);
        let seen = ids.made.map(|id| calls.agent.made.add(id, key));
        let is_of_this_tool =
            |other| context.backend.order(other).tool == context.backend.order(job).tool;
        let earlier = || {
            self.successes
                .iter()
                .filter(|(other, _)| is_of_this_tool(*other))
        };
        let with_its_id = earlier().find(|(_, own)| own.made == ids.made);
        let is_answered_alike = |(other, own): &(JobId, Ids)| {
            (ids.all.is_some() || shape.may_overwrite)
                && own.all == ids.all
                && context.backend.order(*other).args == *args
        };
        let success = match (seen, with_its_id) {
            (Some(Seen::ForThisRequest), Some((first, _))) => Success::Repeat(*first),
            _ if is_new => Success::Commit,
            (Some(Seen::ForThisRequest), None) => Success::KnownId,
            _ if earlier().any(is_answered_alike) => Success::KnownId,
            _ => Success::Commit,
        };
        if matches!(success, Success::Commit) {
            self.successes.push((job, ids));
        }
        success
    }

    /// Lets those requests go on that waited for `job` to come this far.
    pub(super) fn on_job(&mut self, job: JobId, context: &mut Context) {
        let state = context.backend.state(job).clone();
        if matches!(state, State::Failed | State::Abandoned) {
            self.ties.job_failed(job);
        }
        for (awaited, awaits, reply) in std::mem::take(&mut self.waiting) {
            let leave = match (awaits, &state) {
                _ if awaited != job => None,
                (Awaits::Turn, State::Held) => Some(Leave::AsJob(job)),
                (Awaits::Turn | Awaits::End, State::Failed) => Some(Leave::Fail),
                (Awaits::Answer, State::Committed(_) | State::Failed | State::Answered) => {
                    Some(Leave::Pass)
                }
                (Awaits::End, State::Answered) => Some(Leave::Pass),
                (Awaits::End, State::Abandoned) => Some(Leave::Fail),
                (Awaits::End, state) if state.result().is_some() => Some(Leave::Pass),
                _ => None,
            };
            match leave {
                Some(leave) => {
                    let is_a_job = matches!(leave, Leave::AsJob(_));
                    self.forwarded += usize::from(reply.send(leave).is_ok() && is_a_job);
                }
                None => self.waiting.push((awaited, awaits, reply)),
            }
        }
    }
}

fn leave_in_doubt(job: JobId, answer: &str, went_wrong: bool, context: &mut Context) {
    let described = context.backend.end(job, State::Answered);
    let route = described.route.as_deref().unwrap_or_default();
    let text = format!("{route} got {answer}, which does not show whether it committed. {RECORDS}");
    let doubt = Some(Box::new(Doubt { text, went_wrong }));
    context.log(Event::ServiceJobInDoubt(Job { doubt, ..described }));
}

/// The tool's write route, or while that is not known, the request's own.
fn route_for(shape: &Shape, call: &Call, calls: &Calls, context: &Context) -> String {
    let own = Values::of(values_of(&call.args));
    match calls.route_of(&call.name, context) {
        Some(route) => route.to_string(),
        None => shape.target.pattern(|part| own.has(part)),
    }
}

fn standing<'a>(at: usize, shape: &Shape, calls: &'a Calls, context: &Context) -> Standing<'a> {
    let call = &calls.all[at];
    let tool = context.scenario.tool(&call.name);
    let record = context.ledger.find(&call.id);
    let route = calls.route_of(&call.name, context);
    Standing {
        call,
        key: Key::new(&call.name, &call.args, &tool.key, None),
        is_its_route: route
            .as_ref()
            .is_some_and(|route| route.matches(&shape.target)),
        writes: calls.needs_jobs(&call.name, context)
            && route.is_none_or(|route| route.matches(&shape.target)),
        is_answered: !calls.is_going_on(at)
            && record.is_some_and(|id| context.ledger[id].answered.is_some()),
        is_dead: record.is_some_and(|id| context.ledger[id].died.is_some()),
    }
}
