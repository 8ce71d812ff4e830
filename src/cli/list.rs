//! `stoptest list`: the scenarios, profiles and clips that can be named.

use super::{Error, Exit, output};
use crate::audio::builtin::{PHRASES, Voice};
use crate::conversation::Provider;
use crate::emulator::profile::{self, Profile};
use crate::{scenario, text};

const WIDTH: usize = 100;
const NAME_WIDTH: usize = 21;

pub(super) fn list() -> Result<Exit, Error> {
    let mut out = String::from("Scenarios (--scenario)\n");
    for name in scenario::available() {
        out += &row(&name, &about_scenario(&name));
    }
    out += "\nEmulator profiles (--profile)\n";
    for (name, _) in profile::BUILT_IN {
        out += &row(name, &Profile::load(Some(name), Provider::default())?.about);
    }
    let voices = Voice::NAMES.join(", ");
    out += &format!("\nClips (a step's `audio`), in the voices {voices}\n");
    for phrase in &PHRASES {
        out += &row(phrase.file, phrase.text());
    }
    output::print(&out)?;
    Ok(Exit::Done)
}

/// One broken file does not keep the others from being listed.
fn about_scenario(name: &str) -> String {
    match scenario::load(name, &mut Vec::new()) {
        Ok(loaded) => loaded.scenario.about,
        Err(error) => {
            let message = error.to_string();
            let first_line = message.lines().next().unwrap_or_default();
            format!("cannot be read: {first_line}")
        }
    }
}

fn row(name: &str, about: &str) -> String {
    let line = text::plain(&format!("  {name:<NAME_WIDTH$} {about}"));
    let indent = " ".repeat(NAME_WIDTH + 3);
    let options = textwrap::Options::new(WIDTH).subsequent_indent(&indent);
    textwrap::fill(&line, options) + "\n"
}
