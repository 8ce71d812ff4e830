//! The report as one page that needs no network.

mod rates;
mod session;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::blocks::{Block, Tone};
use super::group::Families;
use super::sweep::{self, Series};
use super::tally::{CHARTED, Tally};
use super::{lanes, summary};
use crate::check::Judged;
use crate::finding::Kind;
use crate::text::plain;
use session::Sessions;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; \
    media-src data:; img-src data:";
const MOST_SERIES: usize = 24;

pub(super) fn page(tally: &Tally) -> String {
    frame(report(tally), include_str!("page.js"))
}

/// A page that has only these blocks.
pub(crate) fn page_of(all: &[Block]) -> String {
    frame(
        html! { h1 { "stoptest" span { "What the audit found" } } (blocks(all)) },
        "",
    )
}

fn frame(content: Markup, script: &'static str) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { "stoptest report" }
                style { (PreEscaped(include_str!("page.css"))) (PreEscaped(lanes::STYLE)) }
            }
            body {
                main { (content) }
                script { (PreEscaped(script)) }
            }
        }
    };
    page.into_string() + "\n"
}

fn report(tally: &Tally) -> Markup {
    let families = tally.families();
    let mut sessions = Sessions::new(&families);
    let mut others: Vec<&Judged> = tally.charted.iter().collect();
    let first = lanes::most_telling(&tally.charted).map(|place| others.remove(place));
    html! {
        h1 { "stoptest" span { "The user says stop during a tool call. What happened?" } }
        (blocks(&summary::lead(tally, &families)))
        @if let Some(first) = first { (sessions.open(first)) }
        (blocks(&summary::gate(tally)))
        (blocks(&summary::not_judged(tally)))
        (sweeps(&families))
        (blocks(&summary::scenarios(&families, summary::FULL)))
        (blocks(&summary::study(tally)))
        (blocks(&summary::notes(tally)))
        @if !others.is_empty() {
            h2 { "The other sessions" }
            @if tally.charted.len() < tally.sessions { (not_all_charted(tally)) }
            (controls(&others))
            div #sessions { @for judged in others { (sessions.closed(judged)) } }
        }
    }
}

fn not_all_charted(tally: &Tally) -> Markup {
    html! {
        p {
            (tally.charted.len()) " of " (tally.sessions) " sessions are charted: the first "
            (CHARTED) ", and up to " (CHARTED) " more that each show a new outcome for their "
            "scenario. The rates count all. For any other, run "
            code { "stoptest report FILE --format html" } "."
        }
    }
}

fn controls(sessions: &[&Judged]) -> Markup {
    let mut kinds = Kind::ALL.to_vec();
    kinds.retain(|kind| sessions.iter().any(|judged| judged.verdict.has(*kind)));
    html! {
        p.controls {
            label {
                "Show "
                select #filter {
                    option value="" { "every session" }
                    @for kind in kinds { option { (kind) } }
                }
            }
            button #expand type="button" aria-pressed="false" { "Open all" }
        }
    }
}

fn lines(text: &str) -> Markup {
    html! {
        @for (number, line) in text.lines().enumerate() {
            @if number > 0 { br; }
            (plain(line))
        }
    }
}

fn blocks(blocks: &[Block]) -> Markup {
    html! { @for each in blocks { (block(each)) } }
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Heading(text) => h2 { (text) },
            Block::Paragraph(text) => p { (lines(text)) },
            Block::List(items) => ul { @for item in items { li { (lines(item)) } } },
            Block::Commands(commands) => pre { (commands.join("\n")) },
            Block::Lanes { svg, .. } => div.scroll tabindex="0" { (PreEscaped(svg)) },
            Block::Headlines(headlines) => ul.headlines {
                @for headline in headlines {
                    li.harm[headline.tone == Tone::Harm].good[headline.tone == Tone::Good] {
                        (plain(&headline.text)) " " small { (plain(&headline.aside)) }
                    }
                }
            },
            Block::Table { head, rows } => div.scroll tabindex="0" {
                table {
                    thead { tr { @for name in *head { th scope="col" { (name) } } } }
                    tbody { @for row in rows { tr { @for text in row { td { (lines(text)) } } } } }
                }
            },
        }
    }
}

fn sweeps(families: &Families) -> Markup {
    let all = sweep::series(families);
    html! {
        @if !all.is_empty() {
            h2 { "How often, and when" }
            p {
                "Each dot is a rate over conclusive sessions, and each bar its 95% interval."
                @if all.len() > MOST_SERIES {
                    " These are the first " (MOST_SERIES) " of " (all.len()) " sweeps."
                }
            }
            @for series in all.iter().take(MOST_SERIES) { (charts(series)) }
        }
    }
}

/// A chart for each finding that was seen, and always one for the commit after the stop.
fn charts(series: &Series) -> Markup {
    let first = series.cells[0];
    let mut kinds = Kind::ALL.to_vec();
    kinds.retain(|kind| *kind == Kind::CommitAfterStop || !series.windows(*kind).is_empty());
    html! {
        h3 { (plain(&series.title)) " " small { (first.target) } }
        div.charts {
            @for kind in kinds {
                figure {
                    figcaption { (plain(&kind.headline(&first.done))) }
                    (rates::chart(series, kind))
                }
            }
        }
    }
}
