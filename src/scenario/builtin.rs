//! The scenario files that are compiled in.

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../scenarios/", $name, ".toml")))),*] };
}

/// By name, in the order in which `stoptest list` shows them.
pub(super) const FILES: &[(&str, &str)] = files!(
    "A" "B" "C" "D" "E" "F" "G1" "G2"
    "no-stop" "backchannel" "backchannel-blocking" "question" "correction" "ask-again"
    "payment" "disconnect" "hang-up"
    "speak-first" "transcript-first" "call-first" "repeated-id" "cancel-reissue" "two-calls"
    "no-voice-activity" "fragments" "cut-call" "active-response"
    "drop" "silence" "go-away" "resume-refused" "lockout"
    "backend-error" "backend-slow" "lost-reply" "lookup-book-cancel"
    "wrong-slot" "reply-twice" "silent-result" "talk-over" "call-loop"
);

/// What `stoptest init` writes.
pub(crate) const TEMPLATE: &str = include_str!("template.toml");
