//! The headlines: each finding that was seen, the gravest first, or that there was no harm.

use crate::finding::Kind;
use crate::report::blocks::{Headline, Tone};
use crate::report::counts::Counts;
use crate::report::group::{self, Group};
use crate::text::count;

/// Headlines that count sessions.
pub(super) fn of_sessions(groups: &[&Group]) -> Vec<Headline> {
    let counts = group::total(groups.iter().copied());
    let mut headlines = Vec::new();
    for &kind in Kind::ALL {
        let Some(sessions) = sessions_with(kind, &counts) else {
            continue;
        };
        let mut aside = kind.to_string();
        // An interval over groups that differ would describe none of them.
        if groups.len() == 1 && counts.has(kind) {
            aside += &format!(", 95% interval {}", counts.rate(kind).interval());
        }
        headlines.push(found(kind, groups, &sessions).with_aside(aside));
    }
    if !tell_of_harm(&headlines) {
        headlines.insert(0, no_harm(&counts));
    }
    headlines
}

/// "2 of 3 sessions", unless no session had the finding.
fn sessions_with(kind: Kind, counts: &Counts) -> Option<String> {
    let rate = counts.rate(kind);
    let uncounted = counts.in_inconclusive(kind);
    let conclusive = format!("{} of {}", rate.count, count(rate.of, "session"));
    let others = format!("{} that could not be counted", count(uncounted, "session"));
    match (rate.count, uncounted) {
        (0, 0) => None,
        (0, _) => Some(others),
        (_, 0) => Some(conclusive),
        _ => Some(format!("{conclusive}, and in {others}")),
    }
}

fn found(kind: Kind, groups: &[&Group], how_many: &str) -> Headline {
    let tone = if kind.is_harm() {
        Tone::Harm
    } else {
        Tone::Plain
    };
    Headline::new(
        tone,
        format!("{} in {how_many}", kind.headline(done(groups))),
    )
}

/// The tools' word for done, if they share one.
fn done<'a>(groups: &[&'a Group]) -> &'a str {
    let first = &groups[0].done;
    if groups.iter().all(|group| group.done == *first) {
        first
    } else {
        "committed"
    }
}

fn tell_of_harm(headlines: &[Headline]) -> bool {
    headlines.iter().any(|headline| headline.tone == Tone::Harm)
}

fn no_harm(counts: &Counts) -> Headline {
    if counts.conclusive() == 0 {
        let sessions = count(counts.sessions(), "session");
        return Headline::new(Tone::Plain, format!("Nothing conclusive in {sessions}"));
    }
    let sessions = count(counts.conclusive(), "session");
    Headline::new(Tone::Good, format!("No harm in {sessions}"))
}
