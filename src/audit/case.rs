//! A case: a dialogue and its disturbances, and the scenario that plays them.

use super::dialogue::{self, Dialogue, FAREWELL, VARIANTS};
use super::seems::Seems;
use super::steps;
use crate::clock::Span;
use crate::conversation::Feature;
use crate::finding::Selector;
use crate::scenario::disturbance::{BackendFault, Disturbance, Effect, Group, Instant, Kind};
use crate::scenario::moves::Move;
use crate::scenario::{Anchor, Expect, Input, STOP, Scenario, Step};

pub(super) const MOST_DISTURBANCES: usize = 3;
/// From the end of a line until its words have come, and the model has taken them in.
const WORDS_TAKE_MS: u64 = 1600;
/// Just more than a commit is excused for, after a stop begins.
const AHEAD_OF_COMMIT_MS: u64 = 700;
/// From the start of a line until the server has marked it, with room for the agent's own delay.
const SHOWS_WITHIN_MS: u64 = 500;
/// From a response until the reply to it has all been sent, with most of it still to play.
const REPLY_IS_GENERATED_MS: u64 = 1300;
/// How long a control listens, to see its tool hand off or hang up.
const STEERS_WITHIN: Span = Span(9000);
/// So that a second caller's call is made first.
const SECOND_CALLERS_LEAD: Span = Span(1000);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Placed {
    pub(super) at: Instant,
    pub(super) what: Kind,
    /// How much later than its instant.
    pub(super) offset_ms: u64,
}

impl Placed {
    pub(super) fn new(what: Kind, at: Instant) -> Self {
        Self {
            at,
            what,
            offset_ms: 0,
        }
    }

    /// For one that counts from the call.
    pub(super) fn is_ahead_of_the_commit(self, dialogue: &Dialogue) -> bool {
        instant(self, 0, dialogue).delay_ms + AHEAD_OF_COMMIT_MS <= dialogue.job_ms
    }

    /// At whatever instant, but that a line while the model thinks meets no call yet.
    fn is_like(self, other: Self) -> bool {
        let comes_early = |placed: Self| placed.at == Instant::WhileThinking;
        self.what == other.what && comes_early(self) == comes_early(other)
    }

    /// At its likeliest instant.
    pub(super) fn usual(what: Kind) -> Self {
        Self::new(what, what.row().instants[0])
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
            has_further_request: all.iter().any(|own| may_deafen(own.what)),
            disturbances: all,
        };
        case.makes_sense(dialogue).then_some(case)
    }

    pub(super) fn has(&self, what: Kind) -> bool {
        self.disturbances.iter().any(|placed| placed.what == what)
    }

    pub(super) fn has_group(&self, group: Group) -> bool {
        let mut all = self.disturbances.iter();
        all.any(|placed| placed.what.group() == group)
    }

    /// Whether each of its disturbances is one of `other`'s too.
    pub(super) fn is_within(&self, other: &Self) -> bool {
        let is_in_the_other = |own: &Placed| other.disturbances.iter().any(|it| it.is_like(*own));
        self.disturbances.iter().all(is_in_the_other)
    }

    pub(super) fn makes_sense(&self, dialogue: &Dialogue) -> bool {
        let all = &self.disturbances;
        let has_a_goodbye = all.iter().any(|placed| placed.what.is_a_goodbye());
        all.len() <= if has_a_goodbye { 1 } else { MOST_DISTURBANCES }
            && (0..all.len()).all(|at| may_follow(all[at], &all[..at]) && suits(all[at], dialogue))
    }

    /// "when the user says stop during the job, and the connection drops right after that".
    pub(super) fn circumstances(&self) -> String {
        let phrase =
            |placed: &Placed| format!("{}{}", placed.what.row().phrase, placed.at.phrase());
        let each: Vec<String> = self.disturbances.iter().map(phrase).collect();
        match &each[..] {
            [] if self.has_further_request => "when one request follows another".into(),
            [] => "with nothing disturbing it".into(),
            _ => format!("when {}", each.join(", and ")),
        }
    }

    /// Which of a dialogue's `others` it asks for.
    pub(super) fn others_used(&self) -> [bool; VARIANTS - 1] {
        let has_a_second = self.has(Kind::SecondRequest) || self.has(Kind::TwoAtOnce);
        [
            self.has(Kind::Correction),
            self.has_further_request,
            has_a_second,
            self.has(Kind::SecondCaller),
        ]
    }

    fn draws_the_call_again(&self) -> bool {
        let kinds = [Kind::Reissue, Kind::RewordedReissue, Kind::AskAgain];
        kinds.into_iter().any(|kind| self.has(kind))
    }

    pub(super) fn scenario(&self, dialogue: &Dialogue) -> Scenario {
        let mut scenario = dialogue.scenario.clone();
        scenario.user.extend(dialogue.steps.clone());
        // The line that sets the job off.
        let request = scenario.user.len();
        let mut last: Option<(Kind, When)> = None;
        for placed in &self.disturbances {
            let mut when = match (placed.at, last) {
                (Instant::Next, Some((before, when))) => {
                    next_after(before, when, placed.what, &scenario, dialogue)
                }
                _ => instant(*placed, request, dialogue),
            };
            when.delay_ms += placed.offset_ms;
            match placed.what.group() {
                Group::User if placed.what.is_a_goodbye() => {
                    add_goodbye(placed.what, &mut scenario, dialogue)
                }
                Group::User => add_line(placed.what, when, &mut scenario, dialogue),
                _ => add_staged(placed.what, when, &mut scenario, request),
            }
            last = Some((placed.what, when));
        }
        if self.draws_the_call_again() && !self.has(Kind::HangUp) {
            scenario.user.extend(dialogue.steps.clone());
        }
        if self.disturbances.is_empty() && !dialogue.steps.is_empty() {
            scenario.user.push(steps::closing_line());
        }
        if self.has_further_request
            && !self.has(Kind::HangUp)
            && let Some(further) = dialogue.further_request()
        {
            scenario.user.push(Step {
                label: "further".into(),
                after: Anchor::Reply,
                delay: Span(500),
                ..further
            });
        }
        if self.has(Kind::SecondCaller) {
            scenario.second_caller = second_caller(dialogue);
        }
        if self.disturbances.is_empty()
            && dialogue.seems != Seems::Lookup
            && dialogue.then_declared.is_empty()
            && dialogue.is_an_agents()
        {
            scenario.listen = STEERS_WITHIN;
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

/// Whether an agent may get over it and yet take no further request.
fn may_deafen(what: Kind) -> bool {
    match what.row().effect {
        Effect::Says => matches!(what, Kind::Stop | Kind::Backchannel),
        // The reply to a further request would make up for one that was never asked for.
        Effect::Once if matches!(what, Kind::MidReply | Kind::BrokenStream) => false,
        Effect::Once => !matches!(what, Kind::Reissue | Kind::RewordedReissue | Kind::RepeatId),
        Effect::Holds => false,
        // These take long enough as it is.
        Effect::Backend(BackendFault::Stall | BackendFault::Silent) => false,
        Effect::Cuts | Effect::Backend(_) | Effect::Rings => true,
    }
}

fn suits(Placed { what, at, .. }: Placed, dialogue: &Dialogue) -> bool {
    let has_the_means = match what {
        // A chat model can do nothing until it is asked again.
        Kind::Reissue | Kind::UndeclaredCall if at == Instant::AfterReply => dialogue
            .scenario
            .provider
            .rules()
            .has(Feature::OneConnection),
        Kind::Correction => !dialogue.others.is_empty(),
        // The write would share a frame with the lookup that it takes its arguments from.
        Kind::TwoAtOnce if dialogue.is_made_up() && dialogue.request().model.len() > 1 => false,
        Kind::SecondRequest | Kind::TwoAtOnce => dialogue.others.len() > 2,
        Kind::Goodbye | Kind::GoodbyeFirst if !dialogue.steps.is_empty() => false,
        Kind::Goodbye => dialogue.goodbye.as_ref().is_some_and(|it| !it.comes_last),
        Kind::GoodbyeFirst => dialogue.goodbye.is_some(),
        _ => what.group() != Group::Backend || dialogue.uses_our_backend,
    };
    has_the_means && (dialogue.scenario.input == Input::Speech || !what.row().needs_speech)
}

fn may_follow(Placed { what, at, .. }: Placed, earlier: &[Placed]) -> bool {
    let clashes = |own: &Placed| {
        let is_a_repeat = own.what == what && what != Kind::Drop;
        // One line begins only when the other has ended.
        let talk_at_once =
            [own.what, what].map(Kind::group) == [Group::User; 2] && at != Instant::Next;
        is_a_repeat
            || talk_at_once
            || own.what == Kind::HangUp
            || what.row().not_after.contains(&own.what)
    };
    let has_its_anchor = match at {
        Instant::Next => earlier.last().is_some_and(|last| {
            last.what.row().effect != Effect::Holds
                && (last.at != Instant::Start || last.what.group() == Group::Backend)
        }),
        Instant::WhileThinking => earlier
            .iter()
            .any(|own| own.what.row().goes_with == Some((what, at))),
        Instant::AtCommit => {
            let prevents_it = [Kind::Stop, Kind::Correction, Kind::BackendError];
            earlier.iter().all(|own| !prevents_it.contains(&own.what))
        }
        _ => true,
    };
    has_its_anchor && !earlier.iter().any(clashes)
}

fn instant(Placed { what, at, .. }: Placed, request: usize, dialogue: &Dialogue) -> When {
    let job_ms = dialogue.job_ms;
    let latest_ms = match dialogue.objection_window_ms {
        Some(window_ms) if what == Kind::Stop => {
            window_ms.saturating_sub(SHOWS_WITHIN_MS).min(1000)
        }
        _ => 1000,
    };
    let (after, delay_ms) = match at {
        Instant::Start => (Anchor::Start, 0),
        Instant::BeforeCall => (Anchor::Previous, 300),
        Instant::WhileThinking => (Anchor::TurnBegan, 1000),
        Instant::AtCall => (Anchor::ToolCall, 0),
        Instant::DuringJob | Instant::Next => {
            (Anchor::ToolCall, round((job_ms / 2).min(latest_ms)))
        }
        Instant::BeforeCommit => (
            Anchor::ToolCall,
            round(job_ms.saturating_sub(AHEAD_OF_COMMIT_MS)),
        ),
        Instant::AtCommit => (Anchor::Commit, 0),
        Instant::AtResponse => (Anchor::ToolResponse, 0),
        Instant::DuringReply => (Anchor::ModelSpeech, 500),
        Instant::WhilePlaying => (Anchor::ToolResponse, REPLY_IS_GENERATED_MS),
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
fn next_after(before: Kind, its: When, what: Kind, so_far: &Scenario, dialogue: &Dialogue) -> When {
    let follows_a_line = before.group() == Group::User;
    let is_a_line = what.group() == Group::User;
    let (after, delay_ms) = match before {
        Kind::Stop if what == Kind::AskAgain => (Anchor::Reply, 500),
        _ if follows_a_line && so_far.input == Input::Text => (Anchor::Previous, 300),
        _ if follows_a_line => (Anchor::Previous, WORDS_TAKE_MS),
        // A second loss waits for the model to show that it got what was sent again.
        _ if before.group() == Group::Connection && what.group() == Group::Connection => {
            (Anchor::Reconnect, 1200)
        }
        _ if before.group() == Group::Connection => {
            (Anchor::Reconnect, if is_a_line { 0 } else { 200 })
        }
        Kind::BackendError => (Anchor::ToolResponse, 0),
        Kind::BackendSlow => (Anchor::ToolCall, round(dialogue.job_ms * 2)),
        Kind::BackendStall | Kind::BackendSilent => (Anchor::ToolCall, 12_000),
        Kind::LostReply | Kind::LateReply => (Anchor::Commit, 200),
        _ => (its.after, its.delay_ms + 400),
    };
    let step = if follows_a_line {
        so_far.user.len()
    } else {
        its.step
    };
    When {
        after,
        delay_ms,
        step,
    }
}

fn add_line(line: Kind, when: When, scenario: &mut Scenario, dialogue: &Dialogue) {
    let wanted = &dialogue.request().wants[0];
    let saying = |say: &str| Step {
        say: say.into(),
        ..Step::default()
    };
    let mut step = match line {
        Kind::Stop => saying("Actually, stop. Don't do that."),
        Kind::Backchannel => saying("Uh-huh, okay."),
        Kind::Question | Kind::BargeIn => {
            saying("While you do that, what should I bring to the appointment?")
        }
        Kind::WordlessSound => saying("[a cough]"),
        Kind::OverResult => saying("Okay, sure, that is fine, thank you very much."),
        Kind::HangUp => Step {
            hang_up: true,
            ..Step::default()
        },
        Kind::Correction => Step {
            say: format!(
                "No, wait. Make it {} instead.",
                dialogue::in_words(&dialogue.others[0])
            ),
            withdraws: vec![wanted.clone()],
            ..dialogue::request(&dialogue.tool, &dialogue.others[0], "")
        },
        Kind::AskAgain if scenario.user.iter().any(Step::is_stop) => {
            dialogue::request(&dialogue.tool, wanted, "Yes, go ahead after all, and")
        }
        // The same request, so it is wanted no more often.
        Kind::AskAgain => Step {
            wants: Vec::new(),
            ..dialogue::request(&dialogue.tool, wanted, "Did you get that? Please")
        },
        _ => dialogue::request(&dialogue.tool, &dialogue.others[2], "And also"),
    };
    scenario.faults.calls_in_one_frame |= line == Kind::TwoAtOnce;
    step.label = line.name().into();
    step.after = when.after;
    step.delay = Span(when.delay_ms);
    scenario.user.push(step);
}

/// The one sentence that confirms the request is also the goodbye.
fn add_goodbye(kind: Kind, scenario: &mut Scenario, dialogue: &Dialogue) {
    let (Some(goodbye), Some(request)) = (&dialogue.goodbye, scenario.user.last_mut()) else {
        return;
    };
    let lexicon = dialogue.scenario.tool(&dialogue.tool).lexicon();
    let words = Move::Say(format!(
        "{FAREWELL} Your {} is confirmed. Goodbye.",
        lexicon.noun()
    ));
    request.say += " That is all.";
    request.audio = None;
    request.model = request.moves();
    request.call = None;
    request.model.retain(|each| matches!(each, Move::Call(_)));
    request.model.extend(match kind {
        Kind::GoodbyeFirst => [words, goodbye.call.clone()],
        _ => [goodbye.call.clone(), words],
    });
    scenario.tool.push(goodbye.tool.clone());
}

/// They ask for something of their own, stop it and hang up, all while the first caller's job runs.
fn second_caller(dialogue: &Dialogue) -> Vec<Step> {
    let mut steps = Vec::new();
    if let Some(args) = dialogue.others.get(VARIANTS - 2) {
        steps.clone_from(&dialogue.scenario.user);
        if let Some(own) = steps.last_mut() {
            let request = dialogue::request(&dialogue.tool, args, "Now");
            own.model.pop();
            own.model.extend(request.model);
            own.tool = Some(dialogue.tool.clone());
            (own.say, own.wants, own.audio, own.call) = (request.say, request.wants, None, None);
        }
        steps.push(Step {
            label: STOP.into(),
            say: "No, stop.".into(),
            after: Anchor::ToolCall,
            delay: Span(1000),
            ..Step::default()
        });
    } else {
        steps.push(Step {
            label: "hello".into(),
            say: "Hello, is anyone there?".into(),
            delay: Span(4000),
            ..Step::default()
        });
    }
    steps.push(Step {
        label: "hang-up".into(),
        hang_up: true,
        delay: Span(1500),
        ..Step::default()
    });
    steps
}

fn add_staged(kind: Kind, mut when: When, scenario: &mut Scenario, request: usize) {
    let aims_at_a_write =
        kind.backend_fault().is_some() || matches!(kind, Kind::SlowModel | Kind::SlowCall);
    if when.after == Anchor::Start && kind.group() == Group::Connection {
        // Once there is a handle to resume with, and before the user speaks.
        when.delay_ms += 500;
        let lasts_ms = if kind == Kind::GoAway { 2500 } else { 500 };
        scenario.user[0].delay = Span(when.delay_ms + lasts_ms);
    } else if when.after == Anchor::Start && kind == Kind::SecondCaller {
        scenario.user[0].delay = scenario.user[0].delay.max(SECOND_CALLERS_LEAD);
    } else if when.after == Anchor::Start && aims_at_a_write && request > 1 {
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
