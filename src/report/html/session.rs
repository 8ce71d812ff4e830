//! One session on the page: its lane chart, sound, findings, transcript and raw events.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{Markup, html};

use super::lines;
use crate::audio::tape::HEARD;
use crate::check::speech::Sentence;
use crate::check::{Judged, Verdict};
use crate::report::group::Families;
use crate::report::{lanes, summary};
use crate::text::{self, count, plain};

/// The sound that a page holds: about twenty sessions'.
const MOST_AUDIO: u64 = 24 << 20;
const LONGEST_RAW: usize = 100_000;
const MOST_EVIDENCE: usize = 5;
const MOST_TRANSCRIPT_LINES: usize = 400;

/// Sets the sessions of one page, which share its room for sound. The first to be set get it.
pub(super) struct Sessions<'a> {
    families: &'a Families<'a>,
    audio_room: u64,
}

impl<'a> Sessions<'a> {
    pub(super) fn new(families: &'a Families<'a>) -> Self {
        Self {
            families,
            audio_room: MOST_AUDIO,
        }
    }

    pub(super) fn open(&mut self, judged: &Judged) -> Markup {
        self.session(judged, true)
    }

    pub(super) fn closed(&mut self, judged: &Judged) -> Markup {
        self.session(judged, false)
    }

    fn session(&mut self, judged: &Judged, is_open: bool) -> Markup {
        let verdict = &judged.verdict;
        let kinds: Vec<&str> = verdict
            .findings
            .iter()
            .map(|finding| finding.kind.name())
            .collect();
        html! {
            details.session open[is_open] data-findings=(kinds.join(" ")) {
                summary {
                    strong { (plain(&self.families.session_label(verdict))) " run " (verdict.run) }
                    (tags(verdict))
                }
                div.scroll tabindex="0" { (lanes::for_page(judged)) }
                (self.sound(verdict))
                @if let Some(reason) = &verdict.status_reason {
                    p { "Not conclusive: " (lines(&reason.to_string())) }
                }
                (findings(verdict))
                (transcript(judged))
                (raw_events(judged))
                @if let Some(replay) = &verdict.replay { p { "Replay: " code { (plain(replay)) } } }
            }
        }
    }

    fn sound(&mut self, verdict: &Verdict) -> Markup {
        let file = Path::new(&verdict.file).with_extension(HEARD);
        let Ok(wav) = text::read_bytes(&file, self.audio_room) else {
            return html! {
                @if file.exists() {
                    p {
                        "This page has no room for more sound. It is in "
                        code { (plain(&file.display().to_string())) } "."
                    }
                }
            };
        };
        self.audio_room -= wav.len() as u64;
        html! {
            p.controls {
                "As the user heard it:"
                audio controls preload="metadata" aria-label="The conversation"
                    src={ "data:audio/wav;base64," (STANDARD.encode(wav)) } {}
            }
        }
    }
}

fn tags(verdict: &Verdict) -> Markup {
    let harms: Vec<_> = verdict
        .findings
        .iter()
        .filter(|finding| finding.harm)
        .collect();
    html! {
        span.tag { (verdict.target) }
        @if !verdict.is_conclusive() { span.tag { (verdict.status) } }
        @if verdict.timing_off { span.tag { "timing off" } }
        @for harm in &harms { span.tag.harm { (plain(&harm.kind.headline(&verdict.done))) } }
        @if verdict.is_conclusive() && harms.is_empty() { span.tag.good { "no harm" } }
    }
}

fn findings(verdict: &Verdict) -> Markup {
    html! {
        ol.findings {
            @for finding in &verdict.findings {
                li.harm[finding.harm] {
                    strong { (plain(&finding.kind.headline(&verdict.done))) ": " }
                    @for evidence in finding.evidence.iter().take(MOST_EVIDENCE) {
                        (plain(&evidence.detail)) ". "
                    }
                    small { (finding.remedy) }
                }
            }
        }
    }
}

struct TranscriptLine {
    at_ms: u64,
    speaker: &'static str,
    words: Markup,
}

fn transcript(judged: &Judged) -> Markup {
    html! {
        details {
            summary { "Transcript" }
            table.transcript {
                @for line in transcript_lines(judged) {
                    tr {
                        td { (summary::offset(&judged.verdict, line.at_ms)) " ms" }
                        th scope="row" { (line.speaker) }
                        td { (line.words) }
                    }
                }
            }
        }
    }
}

fn transcript_lines(judged: &Judged) -> Vec<TranscriptLine> {
    let mut lines = Vec::new();
    for said in &judged.facts.steps.utterances {
        let words = if said.text.is_empty() {
            &said.label
        } else {
            &said.text
        };
        lines.push(TranscriptLine {
            at_ms: said.when.ms,
            speaker: "User",
            words: html! { (plain(words)) },
        });
    }
    for sentence in &judged.verdict.sentences {
        lines.push(TranscriptLine {
            at_ms: sentence.at_ms,
            speaker: "Model",
            words: as_heard(sentence, judged.verdict.heard_is_estimate),
        });
    }
    lines.truncate(MOST_TRANSCRIPT_LINES);
    lines.sort_by_key(|line| line.at_ms);
    lines
}

fn as_heard(sentence: &Sentence, is_estimate: bool) -> Markup {
    html! {
        (plain(&sentence.text))
        @if sentence.is_false { span.tag.harm { "false" } }
        @match sentence.heard.as_deref() {
            Some("") => span.tag { "never played" },
            Some(heard) => small {
                " Heard" @if is_estimate { " (an estimate)" } ": “" (plain(heard)) "”"
            },
            None => {},
        }
    }
}

fn raw_events(judged: &Judged) -> Markup {
    html! {
        details {
            summary { "Raw events (" (count(judged.raw.lines().count(), "line")) ")" }
            p { code { (plain(&judged.verdict.file)) } }
            pre tabindex="0" { (text::shorten(&judged.raw, LONGEST_RAW)) }
        }
    }
}
