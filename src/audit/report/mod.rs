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
    /// What is new first, and then the gravest.
    groups: Vec<Vec<Saved<'a>>>,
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
        fs::create_dir_all(folder.join("faults"))?;
        let (mut groups, mut place) = (Vec::new(), 0);
        for (number, group) in (1..).zip(audit.faults.groups()) {
            let mut saved = Vec::new();
            for fault in group.into_iter().map(|at| &audit.faults.0[at]) {
                let name = match saved.len() {
                    0 => format!("{number}-{}", fault.kind()),
                    nth => format!("{number}-{}-{}", fault.kind(), nth + 1),
                };
                let scenario = fault.save(&name, place, audit, folder)?;
                let command = command(&scenario, fault, flags);
                saved.push(Saved {
                    fault,
                    scenario,
                    command,
                });
                place += 1;
            }
            groups.push(saved);
        }
        Ok(Self { audit, groups })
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

fn command(scenario: &Path, fault: &Fault, flags: &[String]) -> String {
    let seed = fault.witness.seed;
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
    if fault.witness.outcome.judged.facts.opened_mic && flags.iter().all(|flag| flag != "--app-mic")
    {
        command += " --app-mic";
    }
    command
}

impl Fault {
    /// Returns the path of its scenario.
    fn save(&self, name: &str, place: usize, audit: &Audit, folder: &Path) -> io::Result<PathBuf> {
        let (outcome, timelines) = (&self.witness.outcome, folder.join("timelines"));
        fs::create_dir_all(&timelines)?;
        fs::write(timelines.join(format!("{name}.jsonl")), &outcome.judged.raw)?;
        if let Some(log) = outcome.app_log.as_ref().filter(|log| log.0.exists()) {
            fs::copy(&log.0, timelines.join(format!("{name}.app.log")))?;
        }
        let scenario = folder.join("faults").join(format!("{name}.toml"));
        fs::write(&scenario, self.to_toml(name, place, audit))?;
        Ok(scenario)
    }

    /// "Booked twice, when the model calls again during the job", with no full stop.
    pub(in crate::audit) fn sentence(&self, audit: &Audit) -> String {
        let case = &self.witness.case;
        let tool = self.tool();
        let lexicon = audit.dialogues[case.dialogue].scenario.tool(tool).lexicon();
        let headline = self.kind().headline(lexicon.done());
        format!("{tool}: {headline}, {}", case.circumstances())
    }

    fn to_toml(&self, name: &str, place: usize, audit: &Audit) -> String {
        let mut scenario = audit.fresh_scenario(&self.witness.case, place);
        scenario.name = name.to_owned();
        scenario.about = format!("{}.", self.sentence(audit));
        // So that it passes once this fault is mended, whatever others there are.
        let expect = scenario.expect.get_or_insert_default();
        (expect.absent, expect.alone) = (vec![Selector::Only(self.kind())], true);
        scenario.to_toml()
    }
}
