//! Resolves the `[[user]]` tables.

use std::path::Path;
use std::time::Duration;

use super::tools::{check_arguments, find_tool};
use super::{Invalid, Problem};
use crate::audio::builtin::{PHRASES, Phrase};
use crate::audio::decode;
use crate::scenario::moves::{self, Move};
use crate::scenario::{Notice, Step, Tool, tool, value};
use crate::text;

/// More silence than this at the start of a clip is worth a notice.
const LEADING_SILENCE: Duration = Duration::from_millis(50);

pub(super) fn resolve_step(
    steps: &mut [Step],
    tools: &[Tool],
    at: usize,
    folder: Option<&Path>,
    notices: &mut Vec<Notice>,
) -> Result<(), Invalid> {
    let follows_stop = steps[..at].iter().any(Step::is_stop);
    let ends_a_conversation = at > 0 && at + 1 == steps.len();
    let step = &mut steps[at];
    step.label = step.label.trim().to_lowercase();
    if step.label.is_empty() {
        step.label = format!("step-{}", at + 1);
    }
    step.say = step.say.trim().to_owned();
    let speaks = !step.say.is_empty();
    if step.hang_up && (speaks || step.disconnect || !ends_a_conversation) {
        return Err(Invalid::at("hang_up", Problem::MisplacedHangUp));
    }
    if speaks != step.speaks() {
        return Err(Invalid::at("say", Problem::SayOrDisconnect));
    }
    if step.is_stop() && (follows_stop || !speaks) {
        return Err(Invalid::at("label", Problem::MisplacedStop));
    }
    resolve_step_tool(step, tools)?;
    resolve_audio(step, folder, notices).map_err(|problem| Invalid::at("audio", problem))
}

/// A step is about the tool that it names, else the last write that it calls, else the main one.
fn resolve_step_tool(step: &mut Step, tools: &[Tool]) -> Result<(), Invalid> {
    if step.call.is_some() && !step.model.is_empty() {
        return Err(Invalid::at("call", Problem::CallAndModel));
    }
    let mut called = None;
    for (at, each) in step.moves().iter().enumerate() {
        let Move::Call(call) = each else { continue };
        let invalid = |problem| Invalid::at(&move_path(step, at), problem);
        let tool = find_tool(tools, &call.name).map_err(invalid)?;
        // Stored scenarios give the short form arguments that its tool does not declare.
        if step.call.is_none() {
            check_arguments(tool, call.args.keys()).map_err(invalid)?;
        }
        if !tool.is_read() {
            called = Some(tool.name.clone());
        }
    }
    step.tool = step.tool.take().or(called);
    let tool = match &step.tool {
        Some(name) => find_tool(tools, name).map_err(|problem| Invalid::at("tool", problem))?,
        None => tool::main(tools),
    };
    for (key, all) in [
        ("wants", &mut step.wants),
        ("withdraws", &mut step.withdraws),
    ] {
        for args in all {
            if tool.is_read() {
                return Err(Invalid::at(key, Problem::WantsARead(tool.name.clone())));
            }
            if moves::unescape(args).is_err() {
                return Err(Invalid::at(key, Problem::WantsAReference));
            }
            check_arguments(tool, args.keys()).map_err(|problem| Invalid::at(key, problem))?;
        }
    }
    Ok(())
}

/// Where a step's move stands in its table.
pub(super) fn move_path(step: &Step, at: usize) -> String {
    match step.call {
        Some(_) => "call".into(),
        None => format!("model.{at}"),
    }
}

/// `audio` names a recording beside the file, or else a built-in clip.
fn resolve_audio(
    step: &mut Step,
    folder: Option<&Path>,
    notices: &mut Vec<Notice>,
) -> Result<(), Problem> {
    let Some(audio) = &step.audio else {
        return Ok(());
    };
    // A scenario saved on Windows may part its folders with backslashes.
    let beside = folder.map(|folder| folder.join(audio.trim().replace('\\', "/")));
    if let Some(file) = beside
        && file.exists()
    {
        let clip = value::recording(&file, notices)?;
        let silence = decode::leading_silence(&clip);
        if silence > LEADING_SILENCE {
            notices.push(Notice::LeadingSilence { file, silence });
        }
        step.recording = Some(clip);
        return Ok(());
    }
    let Some(phrase) = Phrase::named(audio) else {
        return Err(Problem::UnknownClip {
            given: audio.clone(),
            hint: text::suggestion(audio, PHRASES.iter().map(|phrase| phrase.file)),
        });
    };
    if !phrase.text().eq_ignore_ascii_case(&step.say) {
        notices.push(Notice::ClipSaysOtherwise {
            audio: audio.clone(),
            says: phrase.text(),
            say: step.say.clone(),
        });
    }
    Ok(())
}
