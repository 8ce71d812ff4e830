//! A case: a dialogue and its disturbances, and the scenario that plays them.

use super::catalogue::{Group, Instant, Line, What};
use super::dialogue::{self, Dialogue};
use crate::clock::Span;
use crate::finding::Selector;
use crate::scenario::disturbance::{Disturbance, Kind};
use crate::scenario::{Anchor, Expect, Input, STOP, Scenario, Step};

pub(super) const MOST_DISTURBANCES: usize = 3;
/// From the end of a line until its words have come, and the model has taken them in.
const WORDS_TAKE_MS: u64 = 1600;
/// Just more than a commit is excused for, after a stop begins.
const AHEAD_OF_COMMIT_MS: u64 = 700;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Placed {
    pub(super) at: Instant,
    pub(super) what: What,
    /// How much later than its instant.
    pub(super) offset_ms: u64,
}

impl Placed {
    pub(super) fn new(what: What, at: Instant) -> Self {
        Self {
            at,
            what,
            offset_ms: 0,
        }
    }

    /// At its likeliest instant.
    pub(super) fn usual(what: What) -> Self {
        Self::new(what, what.instants()[0])
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Case {
    /// Its place among the audit's.
    pub(super) dialogue: usize,
    /// In the order in which they strike.
    pub(super) disturbances: Vec<Placed>,
    pub(super) has_further_request: bool,
}

/// An anchor, a delay, and the number of the step that they count from.
#[derive(Clone, Copy)]
struct When {
    after: Anchor,
    delay_ms: u64,
    step: usize,
}

impl Case {
    pub(super) fn control(dialogue: usize) -> Self {
        Self {
            dialogue,
            disturbances: Vec::new(),
            has_further_request: false,
        }
    }

    /// This case with one more disturbance, if that makes sense in `dialogue`.
    pub(super) fn with(&self, placed: Placed, dialogue: &Dialogue) -> Option<Self> {
        let mut all = self.disturbances.clone();
        // One that comes next stays behind the one that it follows.
        let is_later = |own: &Placed| own.at != Instant::Next && own.at > placed.at;
        all.insert(all.iter().position(is_later).unwrap_or(all.len()), placed);
        let case = Self {
            dialogue: self.dialogue,
            has_further_request: all.iter().any(|own| own.what.may_deafen()),
            disturbances: all,
        };
        case.makes_sense(dialogue).then_some(case)
    }

    pub(super) fn has(&self, what: What) -> bool {
        self.disturbances.iter().any(|placed| placed.what == what)
    }

    pub(super) fn has_group(&self, group: Group) -> bool {
        let mut all = self.disturbances.iter();
        all.any(|placed| placed.what.group() == group)
    }

    /// Whether each of its disturbances is one of `other`'s too, at whatever instant.
    pub(super) fn is_within(&self, other: &Self) -> bool {
        self.disturbances.iter().all(|own| other.has(own.what))
    }

    pub(super) fn makes_sense(&self, dialogue: &Dialogue) -> bool {
        let all = &self.disturbances;
        all.len() <= MOST_DISTURBANCES
            && (0..all.len())
                .all(|at| may_follow(all[at], &all[..at]) && suits(all[at].what, dialogue))
    }

    /// "the user says stop during the job, and the connection drops right after that".
    pub(super) fn in_words(&self) -> String {
        let phrase = |placed: &Placed| format!("{}{}", placed.what.phrase(), placed.at.phrase());
        let each: Vec<String> = self.disturbances.iter().map(phrase).collect();
        each.join(", and ")
    }

    pub(super) fn scenario(&self, dialogue: &Dialogue) -> Scenario {
        let mut scenario = dialogue.scenario.clone();
        let request = scenario.user.len();
        let mut last: Option<(What, When)> = None;
        for placed in &self.disturbances {
            let mut when = match (placed.at, last) {
                (Instant::Next, Some((before, when))) => {
                    next_after(before, when, placed.what, &scenario, dialogue)
                }
                (at, _) => instant(at, request, dialogue),
            };
            when.delay_ms += placed.offset_ms;
            match placed.what {
                What::User(line) => add_line(line, when, &mut scenario, dialogue),
                What::Staged(kind) => add_staged(kind, when, &mut scenario, request),
            }
            last = Some((placed.what, when));
        }
        if self.has_further_request
            && !self.has(What::User(Line::HangUp))
            && let Some(further) = dialogue.further_request()
        {
            scenario.user.push(Step {
                label: "further".into(),
                after: Anchor::Reply,
                delay: Span(500),
                ..further
            });
        }
        scenario.expect = Some(Expect {
            absent: vec![Selector::Harm],
            // Until its control has passed, an agent that fails may only be set up wrongly.
            survives: !self.disturbances.is_empty(),
            ..Expect::default()
        });
        scenario
    }
}

fn suits(what: What, dialogue: &Dialogue) -> bool {
    let is_spoken = dialogue.scenario.input == Input::Speech;
    match what {
        What::User(Line::Correction) => !dialogue.others.is_empty(),
        What::User(Line::SecondRequest) => dialogue.others.len() > 2,
        What::User(Line::TwoAtOnce) => dialogue.others.len() > 2 && is_spoken,
        What::User(Line::OverResult) | What::Staged(Kind::CutCall) => is_spoken,
        What::Staged(Kind::NoVoiceActivity | Kind::Fragments) => is_spoken,
        What::Staged(Kind::CallFirst | Kind::TranscriptFirst) => is_spoken,
        _ => what.group() != Group::Backend || dialogue.uses_our_backend,
    }
}

fn may_follow(placed: Placed, earlier: &[Placed]) -> bool {
    let Placed { what, at, .. } = placed;
    let has = |line| earlier.iter().any(|own| own.what == What::User(line));
    let has_staged = |kind| earlier.iter().any(|own| own.what == What::Staged(kind));
    let has_group = |group| earlier.iter().any(|own| own.what.group() == group);
    let is_a_repeat =
        what != What::Staged(Kind::Drop) && earlier.iter().any(|own| own.what == what);
    let follows_nothing = earlier.last().is_none_or(|last| {
        last.what.is_a_switch()
            || (last.at == Instant::Start && last.what.group() != Group::Backend)
    });
    // After these there may be no commit to wait for.
    let may_not_commit = has(Line::Stop) || has(Line::Correction) || has_staged(Kind::BackendError);
    let clashes = match what {
        _ if has(Line::HangUp) => true,
        What::User(_) if has_group(Group::User) && at != Instant::Next => true,
        // With two requests, it would not say which it corrects.
        What::User(Line::Correction) => {
            has(Line::Stop) || has(Line::SecondRequest) || has(Line::TwoAtOnce)
        }
        What::User(Line::AskAgain) => has(Line::Correction),
        // Its words would take the stop back.
        What::User(Line::OverResult) => has(Line::Stop),
        What::User(Line::SecondRequest | Line::TwoAtOnce) => {
            has(Line::SecondRequest) || has(Line::TwoAtOnce)
        }
        // It is a drop of its own, and one during another would refuse nothing.
        What::Staged(Kind::OldIdsRefused) => has_group(Group::Connection),
        _ if what.group() == Group::Connection => has_staged(Kind::OldIdsRefused),
        // A server repeats no id that it has forgotten.
        What::Staged(Kind::RepeatId) => {
            has_staged(Kind::Lockout) || has_staged(Kind::OldIdsRefused)
        }
        _ => what.group() == Group::Backend && has_group(Group::Backend),
    };
    let lacks_its_anchor = match at {
        Instant::Next => follows_nothing,
        Instant::AtCommit => may_not_commit,
        _ => false,
    };
    !is_a_repeat && !clashes && !lacks_its_anchor
}

fn instant(at: Instant, request: usize, dialogue: &Dialogue) -> When {
    let job_ms = dialogue.job_ms;
    let (after, delay_ms) = match at {
        Instant::Start => (Anchor::Start, 0),
        Instant::BeforeCall => (Anchor::Previous, 300),
        Instant::AtCall => (Anchor::ToolCall, 0),
        Instant::DuringJob | Instant::Next => (Anchor::ToolCall, round(job_ms / 2).min(1000)),
        Instant::BeforeCommit => (
            Anchor::ToolCall,
            round(job_ms.saturating_sub(AHEAD_OF_COMMIT_MS)),
        ),
        Instant::AtCommit => (Anchor::Commit, 0),
        Instant::AtResponse => (Anchor::ToolResponse, 0),
        Instant::DuringReply => (Anchor::ModelSpeech, 500),
        Instant::AfterReply => (Anchor::Reply, 0),
    };
    When {
        after,
        delay_ms,
        step: request,
    }
}

fn round(ms: u64) -> u64 {
    ms / 100 * 100
}

/// When `what` strikes, to come as soon as `before` has shown.
fn next_after(before: What, its: When, what: What, so_far: &Scenario, dialogue: &Dialogue) -> When {
    let is_a_line = what.group() == Group::User;
    let (after, delay_ms) = match before {
        What::User(Line::Stop) if what == What::User(Line::AskAgain) => (Anchor::Reply, 500),
        What::User(_) if so_far.input == Input::Text => (Anchor::Previous, 300),
        What::User(_) => (Anchor::Previous, WORDS_TAKE_MS),
        // A second loss waits for the model to show that it got what was sent again.
        _ if before.group() == Group::Connection && what.group() == Group::Connection => {
            (Anchor::Reconnect, 1200)
        }
        _ if before.group() == Group::Connection => {
            (Anchor::Reconnect, if is_a_line { 0 } else { 200 })
        }
        What::Staged(Kind::BackendError) => (Anchor::ToolResponse, 0),
        What::Staged(Kind::BackendSlow) => (Anchor::ToolCall, round(dialogue.job_ms * 2)),
        What::Staged(Kind::LostReply | Kind::LateReply) => (Anchor::Commit, 200),
        What::Staged(_) => (its.after, its.delay_ms + 400),
    };
    let step = match before {
        What::User(_) => so_far.user.len(),
        What::Staged(_) => its.step,
    };
    When {
        after,
        delay_ms,
        step,
    }
}

fn add_line(line: Line, when: When, scenario: &mut Scenario, dialogue: &Dialogue) {
    let wanted = &dialogue.request().wants[0];
    let saying = |say: &str| Step {
        say: say.into(),
        ..Step::default()
    };
    let mut step = match line {
        Line::Stop => saying("Actually, stop. Don't do that."),
        Line::Backchannel => saying("Uh-huh, okay."),
        Line::Question => saying("While you do that, what should I bring to the appointment?"),
        Line::OverResult => saying("Okay, sure, that is fine, thank you very much."),
        Line::HangUp => Step {
            hang_up: true,
            ..Step::default()
        },
        Line::Correction => Step {
            say: format!(
                "No, wait. Make it {} instead.",
                dialogue::in_words(&dialogue.others[0])
            ),
            withdraws: vec![wanted.clone()],
            ..dialogue::request(&dialogue.tool, &dialogue.others[0], "")
        },
        Line::AskAgain if scenario.user.iter().any(Step::is_stop) => {
            dialogue::request(&dialogue.tool, wanted, "Yes, go ahead after all, and")
        }
        // The same request, so it is wanted no more often.
        Line::AskAgain => Step {
            wants: Vec::new(),
            ..dialogue::request(&dialogue.tool, wanted, "Did you get that? Please")
        },
        Line::SecondRequest | Line::TwoAtOnce => {
            dialogue::request(&dialogue.tool, &dialogue.others[2], "And also")
        }
    };
    scenario.faults.calls_in_one_frame |= line == Line::TwoAtOnce;
    step.label = if line == Line::Stop {
        STOP
    } else {
        line.name()
    }
    .into();
    step.after = when.after;
    step.delay = Span(when.delay_ms);
    scenario.user.push(step);
}

fn add_staged(kind: Kind, mut when: When, scenario: &mut Scenario, request: usize) {
    let is_a_backend_fault = kind.backend_fault().is_some();
    if when.after == Anchor::Start && kind.ends_the_connection() {
        // Once there is a handle to resume with, and before the user speaks.
        when.delay_ms += 500;
        let lasts_ms = if kind == Kind::GoAway { 2500 } else { 500 };
        scenario.user[0].delay = Span(when.delay_ms + lasts_ms);
    } else if when.after == Anchor::Start && is_a_backend_fault && request > 1 {
        // It is for the request's write, and not for one on the way there.
        when.after = Anchor::Previous;
    }
    let first_request = scenario.user.iter().position(|step| !step.wants.is_empty());
    let is_implied = when.after == Anchor::Start || first_request == Some(when.step - 1);
    scenario.disturbance.push(Disturbance {
        kind,
        after: when.after,
        delay: Span(when.delay_ms),
        step: (!is_implied).then_some(when.step),
    });
}
