//! What a run stores so that it can be resumed, and how `--resume` takes it up.
//!
//! The stored flags are parsed again, and must give the same plan and target as they did then.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::caller::line::Carrier;
use crate::cli::Error;
use crate::cli::args::{self, Command, TargetFlag};
use crate::runner::folder::{Folder, Manifest};
use crate::runner::plan;
use crate::runner::run::Run;
use crate::secret::MASK;
use crate::timeline::start::Target;

/// The run that `--resume` names.
pub(super) struct Earlier {
    folder: PathBuf,
    manifest: Manifest,
}

impl Earlier {
    /// Replaces `args` with those of the run in `folder`, followed by those given now, and moves to
    /// the directory where that run began.
    pub(super) fn take_up(folder: &Path, args: &mut args::Run) -> Result<Self, Error> {
        let manifest = Manifest::read(folder)?;
        let mut words = vec!["stoptest".to_owned(), "run".to_owned()];
        words.extend(manifest.arguments.iter().cloned());
        words.extend(typed_arguments());
        // The stored flags name their files from there.
        let folder =
            enter(&manifest.directory, folder).map_err(|error| Error::ResumeDirectory {
                directory: manifest.directory.clone(),
                error,
            })?;
        let parsed = args::parse(words.into_iter().map(Into::into).collect())?;
        let Command::Run(mut merged) = parsed.map_err(Error::ResumeFlags)? else {
            unreachable!("the second word is `run`")
        };
        // A list that is given again replaces the stored one.
        if !args.scenario.is_empty() {
            merged.scenario.clone_from(&args.scenario);
        }
        if !args.vary.is_empty() {
            merged.vary.clone_from(&args.vary);
        }
        let commands = [&merged.agent.app, &merged.agent.records];
        if commands
            .into_iter()
            .flatten()
            .any(|command| command.contains(MASK))
        {
            return Err(Error::ResumeSecret);
        }
        *args = *merged;
        Ok(Self { folder, manifest })
    }

    /// The folder, if `run` is the run that it holds.
    pub(super) fn reopen(self, args: &args::Run, run: &Run) -> Result<Folder, Error> {
        if !plan::is_same_identity(&self.manifest.plan, &identity(args, run)) {
            return Err(Error::DifferentRun(self.folder));
        }
        Ok(Folder::resume(&self.folder)?)
    }
}

/// Moves to `directory` if it still exists, and returns a path to `folder` that holds from there.
fn enter(directory: &Path, folder: &Path) -> std::io::Result<PathBuf> {
    let is_elsewhere = std::env::current_dir().is_ok_and(|here| here != directory);
    if !is_elsewhere || !directory.is_dir() {
        return Ok(folder.to_owned());
    }
    let folder = std::path::absolute(folder)?;
    std::env::set_current_dir(directory)?;
    Ok(folder)
}

/// What a new run stores.
pub(super) fn manifest(args: &args::Run, run: &Run) -> Manifest {
    let mut arguments = typed_arguments();
    // So that a resumed run can never turn from live to emulated, or draw other seeds.
    arguments.push(format!("--seed={}", run.plan.seed));
    if args.target.endpoint.is_none() {
        arguments.push(format!("--target={}", run.rig.destination.target()));
    }
    // A worker implies it, so it may not have been typed.
    if args.agent.call == Some(Carrier::LiveKit) {
        arguments.push("--call=livekit".to_owned());
    }
    // Nor take up another key.
    if args.target.target == TargetFlag::Auto && run.rig.destination.target() == Target::Live {
        arguments.push("--was-auto".to_owned());
    }
    for word in &mut arguments {
        *word = run.rig.secrets.hide_all(word);
    }
    Manifest::new(arguments, identity(args, run))
}

/// The words after `stoptest run`.
fn typed_arguments() -> Vec<String> {
    let words = std::env::args_os().skip(2);
    words
        .map(|word| word.to_string_lossy().into_owned())
        .collect()
}

fn identity(args: &args::Run, run: &Run) -> Value {
    let mut identity = run.plan.identity();
    let target = run.rig.destination.target();
    identity["target"] = json!([target, args.profile, args.clock, args.agent.app.is_some()]);
    if let Some(tts) = &args.tts {
        identity["tts"] = json!(tts.command);
    }
    run.rig.secrets.hide_in(&mut identity);
    identity
}
