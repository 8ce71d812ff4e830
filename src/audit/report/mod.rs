//! An audit's results: a scenario for each fault, and a report for someone with two minutes.

mod json;
mod junit;
mod summary;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::Audit;
use super::fault::Fault;
use crate::finding::Selector;
use crate::named::named;
use crate::report;

named! {
    enum Format {
        Terminal = "terminal",
        Markdown = "md",
        Json = "json",
        Junit = "junit",
    }
}

/// An audit whose faults have been written out.
pub(crate) struct Report<'a> {
    audit: &'a Audit,
    /// The gravest first.
    faults: Vec<Saved<'a>>,
}

struct Saved<'a> {
    fault: &'a Fault,
    scenario: PathBuf,
    /// Shows it again.
    command: String,
}

impl<'a> Report<'a> {
    /// Writes each fault's scenario into `faults/` in `folder`, and the session that showed it into
    /// `timelines/`. `flags` are those that `stoptest run` needs to play one as the audit did.
    pub(crate) fn save(audit: &'a Audit, folder: &Path, flags: &[String]) -> io::Result<Self> {
        let (scenarios, timelines) = (folder.join("faults"), folder.join("timelines"));
        fs::create_dir_all(&scenarios)?;
        let mut faults: Vec<&Fault> = audit.faults.0.iter().collect();
        faults.sort_by_key(|fault| (fault.kind(), fault.witness.case.disturbances.len()));
        let mut saved = Vec::new();
        for (place, fault) in faults.into_iter().enumerate() {
            let name = format!("{}-{}", place + 1, fault.kind());
            let scenario = scenarios.join(format!("{name}.toml"));
            fs::write(&scenario, fault.to_toml(&name, place, audit))?;
            let outcome = &fault.witness.outcome;
            fs::create_dir_all(&timelines)?;
            fs::write(timelines.join(format!("{name}.jsonl")), &outcome.judged.raw)?;
            if outcome.app_log.exists() {
                fs::copy(&outcome.app_log, timelines.join(format!("{name}.app.log")))?;
            }
            saved.push(Saved {
                fault,
                command: command(&scenario, fault.witness.seed, flags),
                scenario,
            });
        }
        Ok(Self {
            audit,
            faults: saved,
        })
    }

    pub(crate) fn render(&self, format: Format) -> String {
        match format {
            Format::Terminal => report::terminal::render(&summary::blocks(self)),
            Format::Markdown => report::markdown::render(&summary::blocks(self)),
            Format::Json => format!("{:#}\n", json::of(self)),
            Format::Junit => junit::render(self),
        }
    }

    pub(crate) fn page(&self) -> String {
        report::html::page_of(&summary::blocks(self))
    }
}

fn command(scenario: &Path, seed: u64, flags: &[String]) -> String {
    let own = [
        "--scenario",
        &scenario.to_string_lossy(),
        "--n",
        "1",
        "--seed",
        &seed.to_string(),
    ]
    .map(String::from);
    let mut command = String::from("stoptest run --target emulator");
    for word in own.iter().chain(flags) {
        command += &format!(" {}", shlex::try_quote(word).unwrap_or(word.into()));
    }
    command
}

impl Fault {
    pub(super) fn tool<'a>(&self, audit: &'a Audit) -> &'a str {
        &audit.dialogues[self.witness.case.dialogue].tool
    }

    /// "Booked twice, when the model calls again during the job", with no full stop.
    pub(in crate::audit) fn sentence(&self, audit: &Audit) -> String {
        let case = &self.witness.case;
        let tool = self.tool(audit);
        let lexicon = audit.dialogues[case.dialogue].scenario.tool(tool).lexicon();
        let headline = self.kind().headline(lexicon.done());
        format!("{tool}: {headline}, {}", case.circumstances())
    }

    fn to_toml(&self, name: &str, place: usize, audit: &Audit) -> String {
        let mut scenario = audit.fresh_scenario(&self.witness.case, place);
        scenario.name = name.to_owned();
        scenario.about = format!("{}.", self.sentence(audit));
        let mut absent = vec![Selector::Harm];
        absent.extend((!self.kind().is_harm()).then_some(Selector::Only(self.kind())));
        scenario.expect.get_or_insert_default().absent = absent;
        scenario.to_toml()
    }
}
