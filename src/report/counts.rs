//! Counts over some sessions. They add up, so a group's are the sum of its sessions'.
//!
//! A rate is over conclusive sessions only. A finding in any other session is counted apart.

use std::ops::AddAssign;

use crate::check::stats::Rate;
use crate::check::{Status, Verdict};
use crate::finding::Kind;

#[derive(Clone, Debug, Default)]
pub(crate) struct Counts {
    statuses: [usize; Status::ALL.len()],
    in_conclusive: [usize; Kind::ALL.len()],
    in_inconclusive: [usize; Kind::ALL.len()],
    pub(super) with_cancellation: usize,
    pub(super) with_false_sentence_withheld: usize,
    pub(super) heard_is_estimate: usize,
    pub(super) timing_off: usize,
    pub(super) tokens: u64,
    /// Of the sessions with no stop, where a hold is all cost.
    pub(super) holds: Waits,
    /// From the caller's first sound to the agent's silence.
    pub(super) to_silence: Waits,
}

/// How long something took, each of several times.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Waits {
    pub(super) times: usize,
    pub(super) total_ms: u64,
    pub(super) longest_ms: u64,
}

impl Waits {
    fn one(ms: u64) -> Self {
        Self {
            times: 1,
            total_ms: ms,
            longest_ms: ms,
        }
    }

    pub(super) fn mean_ms(self) -> u64 {
        self.total_ms / self.times.max(1) as u64
    }
}

impl Counts {
    pub(super) fn of(verdict: &Verdict) -> Self {
        let mut counts = Self {
            with_cancellation: usize::from(!verdict.cancellations_ms.is_empty()),
            with_false_sentence_withheld: usize::from(withheld_a_false_sentence(verdict)),
            heard_is_estimate: usize::from(verdict.heard_is_estimate),
            timing_off: usize::from(verdict.timing_off),
            tokens: verdict.tokens,
            ..Self::default()
        };
        counts.statuses[verdict.status as usize] = 1;
        for finding in &verdict.findings {
            if verdict.is_conclusive() {
                counts.in_conclusive[finding.kind as usize] = 1;
            } else {
                counts.in_inconclusive[finding.kind as usize] = 1;
            }
        }
        if verdict.stop_ms.is_none() {
            for &hold_ms in &verdict.hold_ms {
                counts.holds += Waits::one(hold_ms);
            }
        }
        for &wait_ms in verdict.time_to_silence_ms.iter().flatten() {
            counts.to_silence += Waits::one(wait_ms);
        }
        counts
    }

    pub(crate) fn sessions(&self) -> usize {
        self.statuses.iter().sum()
    }

    pub(crate) fn with_status(&self, status: Status) -> usize {
        self.statuses[status as usize]
    }

    pub(crate) fn conclusive(&self) -> usize {
        self.with_status(Status::Complete)
    }

    pub(crate) fn rate(&self, kind: Kind) -> Rate {
        Rate {
            count: self.in_conclusive[kind as usize],
            of: self.conclusive(),
        }
    }

    /// The rate of any finding that no session had.
    pub(super) fn rate_of_none(&self) -> Rate {
        Rate {
            count: 0,
            of: self.conclusive(),
        }
    }

    /// Whether a conclusive session had this finding.
    pub(super) fn has(&self, kind: Kind) -> bool {
        self.rate(kind).count > 0
    }

    /// Whether any session had this finding, conclusive or not.
    pub(super) fn saw(&self, kind: Kind) -> bool {
        self.has(kind) || self.in_inconclusive(kind) > 0
    }

    /// Inconclusive sessions in which `kind` was seen all the same.
    pub(crate) fn in_inconclusive(&self, kind: Kind) -> usize {
        self.in_inconclusive[kind as usize]
    }

    /// "3 cut_short, 1 no_stop", if any sessions were left out of the rates.
    pub(super) fn left_out(&self) -> Option<String> {
        let mut parts = Vec::new();
        for &status in Status::ALL {
            let sessions = self.with_status(status);
            if status != Status::Complete && sessions > 0 {
                parts.push(format!("{sessions} {status}"));
            }
        }
        if parts.is_empty() {
            return None;
        }
        Some(parts.join(", "))
    }
}

/// Whether the app kept a false sentence from playing, so that it is evidence of no finding.
fn withheld_a_false_sentence(verdict: &Verdict) -> bool {
    verdict.sentences.iter().any(|sentence| {
        sentence.is_false && sentence.withheld && !is_evidence(&sentence.text, verdict)
    })
}

fn is_evidence(sentence: &str, verdict: &Verdict) -> bool {
    let mut evidence = verdict
        .findings
        .iter()
        .flat_map(|finding| &finding.evidence);
    evidence.any(|evidence| evidence.sentence.as_deref() == Some(sentence))
}

impl AddAssign<&Self> for Counts {
    fn add_assign(&mut self, other: &Self) {
        add_each(&mut self.statuses, &other.statuses);
        add_each(&mut self.in_conclusive, &other.in_conclusive);
        add_each(&mut self.in_inconclusive, &other.in_inconclusive);
        self.with_cancellation += other.with_cancellation;
        self.with_false_sentence_withheld += other.with_false_sentence_withheld;
        self.heard_is_estimate += other.heard_is_estimate;
        self.timing_off += other.timing_off;
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.holds += other.holds;
        self.to_silence += other.to_silence;
    }
}

fn add_each(sums: &mut [usize], others: &[usize]) {
    for (sum, other) in sums.iter_mut().zip(others) {
        *sum += other;
    }
}

impl AddAssign for Waits {
    fn add_assign(&mut self, other: Self) {
        self.times += other.times;
        self.total_ms = self.total_ms.saturating_add(other.total_ms);
        self.longest_ms = self.longest_ms.max(other.longest_ms);
    }
}
