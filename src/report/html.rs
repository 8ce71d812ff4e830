//! The report as one page that needs no network.

use std::path::Path;

use base64::Engine;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::blocks::{Block, Tone};
use super::tally::{CHARTED, Family, Tally};
use super::{chart, summary, svg, sweep};
use crate::audio::tape::HEARD;
use crate::check::Judged;
use crate::finding::Kind;
use crate::text::{self, count, plain};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; media-src data:; img-src data:";
/// The sound that a page holds: about twenty sessions'.
const MOST_AUDIO: u64 = 24 << 20;
const LONGEST_RAW: usize = 100_000;
const MOST_SERIES: usize = 24;

pub(super) fn page(tally: &Tally) -> String {
    let families = tally.families();
    let first = svg::most_telling(tally);
    let is_first = |judged: &Judged| first.is_some_and(|first| std::ptr::eq(first, judged));
    let mut audio_room = MOST_AUDIO;
    let lead = first.map(|judged| session(judged, &families, true, &mut audio_room));
    let others: Vec<&Judged> = tally
        .charted
        .iter()
        .filter(|judged| !is_first(judged))
        .collect();
    let kinds = Kind::ALL
        .iter()
        .filter(|kind| others.iter().any(|judged| judged.verdict.has(**kind)));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { "stoptest report" }
                style { (PreEscaped(include_str!("page.css"))) (PreEscaped(svg::STYLE)) }
            }
            body {
                main {
                    h1 { "stoptest" span { "The user says stop during a tool call. What happened?" } }
                    (blocks(&summary::lead(tally, &families)))
                    @if let Some(lead) = lead { (lead) }
                    (blocks(&summary::gate(tally)))
                    (sweeps(&families))
                    (blocks(&summary::groups(tally, &families, summary::FULL)))
                    (blocks(&summary::study(tally)))
                    (blocks(&summary::notes(tally)))
                    @if !others.is_empty() {
                        h2 { "The other sessions" }
                        @if tally.charted.len() < tally.sessions {
                            p {
                                (tally.charted.len()) " of " (tally.sessions) " sessions are charted: the first " (CHARTED)
                                ", and up to " (CHARTED) " more that each show a new outcome for their scenario. The rates count all. For any other, run "
                                code { "stoptest report FILE --format html" } "."
                            }
                        }
                        p.controls {
                            label { "Show " select #filter { option value="" { "every session" } @for kind in kinds { option { (kind) } } } }
                            button #expand type="button" aria-pressed="false" { "Open all" }
                        }
                        div #sessions { @for judged in others { (session(judged, &families, false, &mut audio_room)) } }
                    }
                }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string() + "\n"
}

fn lines(text: &str) -> Markup {
    html! { @for (at, line) in text.lines().enumerate() { @if at > 0 { br; } (plain(line)) } }
}

fn blocks(blocks: &[Block]) -> Markup {
    html! {
        @for block in blocks {
            @match block {
                Block::Heading(text) => h2 { (text) },
                Block::Paragraph(text) => p { (lines(text)) },
                Block::List(items) => ul { @for item in items { li { (lines(item)) } } },
                Block::Commands(all) => pre { (all.join("\n")) },
                Block::Headlines(all) => ul.headlines {
                    @for (tone, text, aside) in all {
                        li.harm[*tone == Tone::Harm].good[*tone == Tone::Good] { (plain(text)) " " small { (aside) } }
                    }
                },
                Block::Table { head, rows } => div.scroll tabindex="0" {
                    table {
                        thead { tr { @for name in head { th scope="col" { (name) } } } }
                        tbody { @for row in rows { tr { @for cell in row { td { (lines(cell)) } } } } }
                    }
                },
            }
        }
    }
}

fn sweeps(families: &[Family]) -> Markup {
    let all = sweep::series(families);
    html! {
        @if !all.is_empty() {
            h2 { "How often, and when" }
            p {
                "Each dot is a rate over conclusive sessions, and each bar its 95% interval."
                @if all.len() > MOST_SERIES { " These are the first " (MOST_SERIES) " of " (all.len()) " sweeps." }
            }
            @for series in all.iter().take(MOST_SERIES) {
                @let seen = |kind: &&Kind| **kind == Kind::CommitAfterStop || series.points.iter().any(|group| group.counts.rate(**kind).count > 0);
                h3 { (plain(&series.title)) " " small { (series.points[0].target) } }
                div.charts {
                    @for kind in Kind::ALL.iter().filter(seen) {
                        figure { figcaption { (plain(&kind.headline(&series.points[0].done))) } (chart::rates(series, *kind)) }
                    }
                }
            }
        }
    }
}

fn session(judged: &Judged, families: &[Family], lead: bool, audio_room: &mut u64) -> Markup {
    let Judged {
        verdict,
        facts,
        raw,
    } = judged;
    let mix = Path::new(&verdict.file).with_extension(HEARD);
    let sound = text::read_bytes(&mix, *audio_room)
        .ok()
        .inspect(|bytes| *audio_room -= bytes.len() as u64);
    let kinds: Vec<&str> = verdict
        .findings
        .iter()
        .map(|finding| finding.kind.name())
        .collect();
    let user = facts.steps.utterances.iter().map(|said| {
        (
            said.when.ms,
            "User",
            if said.text.is_empty() {
                &said.label
            } else {
                &said.text
            },
            None,
        )
    });
    let model = verdict
        .sentences
        .iter()
        .map(|said| (said.at_ms, "Model", &said.text, Some(said)));
    let mut transcript: Vec<_> = user.chain(model).take(400).collect();
    transcript.sort_by_key(|(at, ..)| *at);
    html! {
        details.session open[lead] data-findings=(kinds.join(" ")) {
            summary {
                strong { (plain(&Tally::label(families, &verdict.scenario, verdict.target, &verdict.params))) " run " (verdict.run) }
                span.tag { (verdict.target) }
                @if !verdict.is_conclusive() { span.tag { (verdict.status) } }
                @if verdict.timing_off { span.tag { "timing off" } }
                @for finding in verdict.findings.iter().filter(|finding| finding.harm) { span.tag.harm { (plain(&finding.kind.headline(&verdict.done))) } }
                @if verdict.is_conclusive() && verdict.findings.iter().all(|finding| !finding.harm) { span.tag.good { "no harm" } }
            }
            div.scroll tabindex="0" { (svg::chart(judged, false)) }
            @if let Some(sound) = sound {
                p.controls {
                    "As the user heard it:"
                    audio controls preload="metadata" aria-label="The conversation" src={ "data:audio/wav;base64," (base64::engine::general_purpose::STANDARD.encode(sound)) } {}
                }
            } @else if mix.exists() {
                p { "This page has no room for more sound. It is in " code { (plain(&mix.display().to_string())) } "." }
            }
            @if let Some(why) = &verdict.status_reason { p { "Not conclusive: " (lines(&why.to_string())) } }
            ol.findings {
                @for finding in &verdict.findings {
                    li.harm[finding.harm] {
                        strong { (plain(&finding.kind.headline(&verdict.done))) ": " }
                        @for evidence in finding.evidence.iter().take(5) { (plain(&evidence.detail)) ". " }
                        small { (finding.remedy) }
                    }
                }
            }
            details {
                summary { "Transcript" }
                table.transcript {
                    @for (at, who, words, sentence) in transcript {
                        tr {
                            td { (summary::offset(verdict, at)) " ms" } th scope="row" { (who) }
                            td {
                                (plain(words))
                                @if sentence.is_some_and(|said| said.is_false) { span.tag.harm { "false" } }
                                @match sentence.and_then(|said| said.heard.as_deref()) {
                                    Some("") => span.tag { "never played" },
                                    Some(heard) => small { " Heard" @if verdict.heard_is_estimate { " (an estimate)" } ": “" (plain(heard)) "”" },
                                    None => {},
                                }
                            }
                        }
                    }
                }
            }
            details {
                summary { "Raw events (" (count(raw.lines().count(), "line")) ")" }
                p { code { (plain(&verdict.file)) } }
                pre tabindex="0" { (text::shorten(raw, LONGEST_RAW)) }
            }
            @if let Some(replay) = &verdict.replay { p { "Replay: " code { (plain(replay)) } } }
        }
    }
}
