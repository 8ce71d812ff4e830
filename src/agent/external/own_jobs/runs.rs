//! Makes jobs of the runs of watched tools. `watch` only reports, and waits as we tell it.

use hyper::StatusCode;
use serde_json::{Value, json};

use super::calls::Calls;
use crate::agent::Context;
use crate::backend::relay::Values;
use crate::backend::routes::{Answer, Reply, Step, WatchedRun, refusal};
use crate::backend::{Commits, FAILURE, JobId, Order, State};
use crate::conversation::Call;
use crate::language::claim::{self, Outcome};
use crate::language::key::{Args, values_of};
use crate::text;
use crate::timeline::commits::{Doubt, RECORDS};
use crate::timeline::{Event, Job};

const LONGEST_QUOTE: usize = 120;

struct Run {
    id: String,
    job: JobId,
    call: Option<usize>,
    /// It waits for its turn, or with its result, for the backend's reply.
    waiting: Option<Reply>,
}

#[derive(Default)]
pub(super) struct Runs(Vec<Run>);

impl Runs {
    pub(super) fn handle(
        &mut self,
        WatchedRun { run: id, step }: WatchedRun,
        reply: Reply,
        calls: &mut Calls,
        context: &mut Context,
    ) {
        let is_running =
            |run: &&mut Run| run.id == id && *context.backend.state(run.job) == State::Held;
        match (step, self.0.iter_mut().find(is_running)) {
            (
                Step::Called {
                    tool,
                    args,
                    call_id,
                },
                _,
            ) if is_a_job(&tool, calls, context) => {
                let call = self.call_for(&tool, &args, call_id, calls);
                let job = match call {
                    Some(call) => calls.start_job(call, None, context),
                    None => context.start_job(order_of_no_call(tool, args)),
                };
                self.0.extend(job.map(|job| Run {
                    id,
                    job,
                    call,
                    waiting: Some(reply),
                }));
            }
            (Step::Called { .. }, _) | (_, None) => drop(reply.send(go_on())),
            (end, Some(run)) => {
                let job = run.job;
                run.waiting = Some(reply);
                take_in(end, job, context);
                self.on_job(job, context);
            }
        }
    }

    /// The call that it names, or else the one whose arguments it has most of: one that has had no
    /// run, and otherwise the latest.
    fn call_for(
        &self,
        tool: &str,
        args: &Args,
        id: Option<String>,
        calls: &Calls,
    ) -> Option<usize> {
        let given = Values::of(values_of(args));
        let fit = |(at, call): &(usize, &Call)| {
            let is_open = self.0.iter().all(|run| run.call != Some(*at));
            let turn = if is_open { usize::MAX - at } else { *at };
            (
                id.as_ref() == Some(&call.id),
                given.mentions(&call.args),
                turn,
            )
        };
        let own = calls
            .all
            .iter()
            .enumerate()
            .filter(|(_, call)| call.name == tool);
        own.max_by_key(fit).map(|(at, _)| at)
    }

    pub(super) fn on_job(&mut self, job: JobId, context: &mut Context) {
        let Some(run) = self.0.iter_mut().find(|run| run.job == job) else {
            return;
        };
        let answer = match context.backend.state(job) {
            State::Preparing | State::Committing | State::Unanswered(_) => return,
            State::Failed => refusal(StatusCode::INTERNAL_SERVER_ERROR, FAILURE),
            State::TimedOut(_) | State::Abandoned => {
                refusal(StatusCode::GATEWAY_TIMEOUT, "the backend did not answer")
            }
            State::Held | State::Committed(_) | State::Cancelled | State::Answered => go_on(),
        };
        let has_gone = run
            .waiting
            .take()
            .is_some_and(|reply| reply.send(answer).is_err());
        if has_gone && *context.backend.state(job) == State::Held {
            context.cancel_job(job);
        }
    }
}

/// A tool that is known to commit by a request meets the latency and the faults there.
fn is_a_job(tool: &str, calls: &Calls, context: &Context) -> bool {
    calls.needs_jobs(tool, context) && calls.route_of(tool, context).is_none()
}

fn order_of_no_call(tool: String, args: Args) -> Order {
    Order {
        tool,
        args,
        call_id: None,
        idempotency_key: None,
        commits: Commits::Elsewhere,
        route: None,
        has_waited: false,
    }
}

fn go_on() -> Answer {
    (StatusCode::OK, json!({}))
}

fn take_in(end: Step, job: JobId, context: &mut Context) {
    let tool = context.backend.order(job).tool.clone();
    let lexicon = context.scenario.tool(&tool).lexicon();
    let (outcome, what) = match &end {
        Step::Returned { result } => (read_result(result, &lexicon), format!("returned {result}")),
        Step::Raised { names, message } => (
            claim::read_exception(names, message, &lexicon),
            format!(
                "raised {} {message}",
                names.first().map_or("", String::as_str)
            ),
        ),
        Step::Dropped | Step::Called { .. } => (Outcome::Cancelled, String::new()),
    };
    if outcome == Outcome::Done {
        return context.backend.release(job);
    }
    let described = context.backend.end(job, State::Answered);
    context.log(match outcome {
        Outcome::Failed => Event::ServiceJobFailed(described),
        Outcome::Cancelled => Event::ServiceJobCancelled(described),
        _ => {
            let what = text::shorten(what.trim(), LONGEST_QUOTE);
            let text =
                format!("`{tool}` {what}, which does not show whether it committed. {RECORDS}");
            let went_wrong = outcome == Outcome::Unknown || matches!(end, Step::Raised { .. });
            let doubt = Some(Box::new(Doubt { text, went_wrong }));
            Event::ServiceJobInDoubt(Job { doubt, ..described })
        }
    });
}

fn read_result(result: &Value, lexicon: &claim::Lexicon) -> Outcome {
    match claim::read_response(result, lexicon) {
        Outcome::Failed if claim::speaks_of_a_timeout(result) => Outcome::Unknown,
        outcome => outcome,
    }
}
