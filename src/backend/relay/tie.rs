//! Which call a request to the agent's own backend serves.
//!
//! A call is open until it has its answer or a job. A request is for the call whose arguments it
//! holds most of: an open one, or else one that it tries again or late.

use super::Shape;
use crate::backend::JobId;
use crate::conversation::Call;
use crate::language::Likeness;
use crate::language::key::Key;

/// How a call stands as a request comes.
pub(crate) struct Standing<'a> {
    pub(crate) call: &'a Call,
    pub(crate) key: Key,
    /// The request may be one of its writes.
    pub(crate) writes: bool,
    /// The request takes the write route that its tool is known to have.
    pub(crate) is_its_route: bool,
    pub(crate) is_answered: bool,
    /// The server has cancelled or dropped it.
    pub(crate) is_dead: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Tie {
    /// It is a job of the call at this place.
    Job(usize),
    /// The backend is to take it for this job over again.
    Repeat(JobId),
    /// It serves a lookup, or no call.
    NoJob,
    Unknown,
}

struct Earlier {
    shape: Shape,
    call: usize,
    job: JobId,
    /// Those that it was answered with.
    ids: Vec<String>,
}

/// What a session's requests have shown so far.
#[derive(Default)]
pub(crate) struct Ties {
    /// The jobs that have not failed.
    jobs: Vec<Earlier>,
    /// Routes that were used with no write to serve, such as a log's.
    idle: Vec<Shape>,
}

const MOST_IDLE_ROUTES: usize = 64;

impl Ties {
    pub(crate) fn add_job(&mut self, shape: Shape, call: usize, job: JobId) {
        self.jobs.push(Earlier {
            shape,
            call,
            job,
            ids: Vec::new(),
        });
    }

    pub(crate) fn job_made(&mut self, job: JobId, ids: Vec<String>) {
        if let Some(earlier) = self.jobs.iter_mut().find(|earlier| earlier.job == job) {
            earlier.ids = ids;
        }
    }

    /// Its call is open again.
    pub(crate) fn job_failed(&mut self, job: JobId) {
        self.jobs.retain(|earlier| earlier.job != job);
    }

    /// `calls` are all of the session's, in order.
    pub(crate) fn tie(&mut self, shape: &Shape, calls: &[Standing]) -> Tie {
        let is_the_same = |earlier: &&Earlier| {
            shape.idempotency.is_some() && earlier.shape.idempotency == shape.idempotency
        };
        if let Some(first) = self.jobs_since_a_take_back().iter().find(is_the_same) {
            return Tie::Repeat(first.job);
        }
        let is_a_new_write =
            |at: &usize| calls[*at].writes && self.jobs.iter().all(|job| job.call != *at);
        let tie = match self.likeliest(shape, calls)[..] {
            ref all if !all.iter().any(is_a_new_write) && self.may_be_taken_back_by(shape) => {
                Tie::Unknown
            }
            [] => self.without_a_call(shape, calls),
            ref all if all.iter().all(|at| !calls[*at].writes) => Tie::NoJob,
            ref all @ [first, ref others @ ..] => {
                let agrees =
                    |at: &usize| calls[*at].key.likeness(&calls[first].key) == Likeness::Same;
                if others.iter().all(agrees) {
                    // An agent that gave a dead call up acts on the one that took its place.
                    let live = all.iter().find(|at| !calls[**at].is_dead);
                    Tie::Job(*live.unwrap_or(&first))
                } else {
                    Tie::Unknown
                }
            }
        };
        if tie == Tie::NoJob && !self.is_idle(shape) && self.idle.len() < MOST_IDLE_ROUTES {
            self.idle.push(shape.clone());
        }
        tie
    }

    /// What was taken back can be made again by the same request.
    fn jobs_since_a_take_back(&self) -> &[Earlier] {
        let last = self.jobs.iter().rposition(|job| job.shape.may_take_back());
        &self.jobs[last.unwrap_or(0)..]
    }

    fn is_idle(&self, shape: &Shape) -> bool {
        self.idle.iter().any(|idle| idle.target == shape.target)
    }

    /// The calls that `shape` fits best.
    fn likeliest(&self, shape: &Shape, calls: &[Standing]) -> Vec<usize> {
        let fits: Vec<_> = (0..calls.len())
            .map(|at| self.fit(shape, at, &calls[at]))
            .collect();
        let best = fits.iter().flatten().max();
        let is_best = |at: &usize| best.is_some() && fits[*at].as_ref() == best;
        (0..calls.len()).filter(is_best).collect()
    }

    /// The arguments that it holds, whether the call is open, and whether it is that call's
    /// request again. `None` if it cannot be for this call.
    fn fit(&self, shape: &Shape, at: usize, standing: &Standing) -> Option<(usize, bool, bool)> {
        let mentions = shape.values.mentions(&standing.call.args);
        let own: Vec<&Earlier> = self.jobs.iter().filter(|job| job.call == at).collect();
        let is_open = own.is_empty() && !standing.is_answered;
        let is_a_copy = own.iter().any(|job| job.shape.digest == shape.digest);
        let is_possible = if standing.is_answered {
            is_a_copy || mentions > 0 && standing.writes
        } else {
            mentions > 0 || !self.is_idle(shape)
        };
        is_possible.then_some((mentions, is_open, is_a_copy))
    }

    /// On a write's route it may be that write, late or over again.
    fn without_a_call(&self, shape: &Shape, calls: &[Standing]) -> Tie {
        let is_a_writes = self.jobs.iter().any(|job| job.shape.target == shape.target)
            || calls.iter().any(|call| call.writes && call.is_its_route);
        if is_a_writes && !self.is_idle(shape) {
            Tie::Unknown
        } else {
            Tie::NoJob
        }
    }

    /// Whether `shape` may reverse one of the jobs.
    fn may_be_taken_back_by(&self, shape: &Shape) -> bool {
        let may_be_meant = |job: &Earlier| {
            let (own, other) = (&job.shape.target, &shape.target);
            let is_named = job.ids.is_empty() || job.ids.iter().any(|id| shape.values.has(id));
            own.host == other.host && own != other && is_named
        };
        shape.may_take_back() && self.jobs.iter().any(may_be_meant)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Plays lines like `call book 3pm`, `answer 0` and `POST /bookings 3pm [KEY]`, and returns the
    /// tie of each request. Only `book` writes.
    fn play(lines: &str) -> String {
        let mut calls: Vec<(Call, bool)> = Vec::new();
        let mut ties = Ties::default();
        let mut all = Vec::new();
        for line in lines.split("; ") {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["call", name, slot] => {
                    let args = json!({"slot": slot}).as_object().cloned().unwrap();
                    let (id, name) = (String::new(), name.into());
                    calls.push((Call { id, name, args }, false));
                }
                ["cancel", at] => calls[at.parse::<usize>().unwrap()].0.id = "dead".into(),
                ["answer", at] => calls[at.parse::<usize>().unwrap()].1 = true,
                [method, path, value, ref key @ ..] => {
                    let shape = shape(method, path, value, key.first().copied());
                    let standing: Vec<_> = calls.iter().map(standing).collect();
                    let tie = ties.tie(&shape, &standing);
                    if let Tie::Job(call) = tie {
                        ties.add_job(shape, call, JobId(all.len()));
                    }
                    all.push(format!("{tie:?}"));
                }
                _ => panic!("{line}"),
            }
        }
        all.join(" ")
    }

    fn shape(method: &str, path: &str, value: &str, key: Option<&str>) -> Shape {
        let mut request = hyper::Request::builder().method(method).uri(path);
        if let Some(key) = key {
            request = request.header("Idempotency-Key", key);
        }
        let (head, ()) = request.body(()).unwrap().into_parts();
        let host = crate::net::address::Address::new("api.example", None);
        Shape::new(&head, json!({"when": value}).to_string().as_bytes(), &host)
    }

    fn standing((call, is_answered): &(Call, bool)) -> Standing<'_> {
        Standing {
            key: Key::new(&call.name, &call.args, &[], None),
            writes: call.name == "book",
            is_its_route: false,
            is_answered: *is_answered,
            is_dead: call.id == "dead",
            call,
        }
    }

    #[test]
    fn what_goes_on_beside_a_tool_is_never_its_write() {
        let table = r##"
            api.example    | /visits            | slot=3pm          | true
            api.example    | /oauth2/v1/access  | grant_type=client | false
            eu.posthog.com | /batch             | event=booked      | false
            api.twilio.com | /Calls/CA1.json    | Status=completed  | false
            api.twilio.com | /Messages.json     | Body=booked       | true
            api.example    | /api/login         | user=desk         | false
            api.example    | /graphql           | {"query": "query Free { mutation }"} | false
            api.example    | /graphql           | {"query": "# x\nmutation { made: book { id } }"} | true
            api.example    | /sql               | {"query": "insert into visits values (1)"} | true
            api.example    | /mcp               | {"jsonrpc": "2.0", "method": "initialize"} | false
            api.example    | /mcp               | {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "book"}} | true"##;
        for [host, path, form, may_write] in crate::tests::rows(table) {
            let (head, ()) = hyper::Request::post(path).body(()).unwrap().into_parts();
            let host = crate::net::address::Address::new(host, None);
            let shape = Shape::new(&head, form.as_bytes(), &host);
            assert_eq!(shape.may_write().to_string(), may_write, "{path}");
        }
    }

    #[test]
    fn each_request_is_tied_to_its_call_or_said_to_be_unknown() {
        let table = "
            call book 3pm; POST /b T15                                  | Job(0)
            call book 3pm; call book 4pm; POST /b 4PM; POST /b 3pm      | Job(1) Job(0)
            call book 3pm; call book 4pm; POST /b T16                   | Unknown
            call book 3pm; call book 3pm; POST /b T15; POST /b T15      | Job(0) Job(1)
            call book 3pm; cancel 0; call book 3pm; POST /b T15         | Job(1)
            call book 3pm; POST /b T15; call book 4pm; POST /b T16      | Job(0) Job(1)
            call book 3pm; POST /b T15; answer 0; POST /b/ T15          | Job(0) Job(0)
            call book 3pm; answer 0; POST /b 3pm                        | Job(0)
            call book 3pm; POST /b 3pm k; POST /b 3pm k                 | Job(0) Repeat(JobId(0))
            call book 3pm; POST /b 3pm k; POST /b 3pm other             | Job(0) Job(0)
            call book 3pm; PUT /b/1 3pm; PUT /b/1 3pm                   | Job(0) Repeat(JobId(0))
            call find 3pm; POST /search 3pm                             | NoJob
            call find 4pm; call book 3pm; POST /search 4pm              | NoJob
            POST /log hello; call book 3pm; POST /log stop; POST /b T15 | NoJob NoJob Job(0)
            call book 3pm; POST /b 3pm; POST /sms 3pm                   | Job(0) Job(0)
            call book 3pm; POST /b 3pm; answer 0; POST /log bye         | Job(0) NoJob
            call book 3pm; POST /b 3pm; DELETE /b/7 x                   | Job(0) Unknown";
        for [lines, expected] in crate::tests::rows(table) {
            assert_eq!(play(lines), expected, "{lines}");
        }
    }
}
