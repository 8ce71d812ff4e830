//! Where Vertex AI serves a model, and what it calls it there.

use serde_json::Value;

use super::environment::{LOCATION, PROJECT};
use crate::net::link::Frame;

/// The SDKs' default, and the only one in express mode.
const GLOBAL: &str = "global";
const MULTI_REGIONS: [&str; 2] = ["us", "eu"];

/// Neither quotes the value, which may be a key in the wrong variable.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{PROJECT} is not a project's id, such as my-project-123")]
    Project,
    #[error("{LOCATION} is not a location; write global, us, eu or a region such as us-central1")]
    Location,
}

/// A project, in one location. Both are safe to put in a host's or a model's name.
#[derive(Clone, Debug)]
pub(crate) struct Project {
    id: String,
    location: String,
}

impl Project {
    pub(crate) fn new(id: String, location: Option<String>) -> Result<Self, Error> {
        let is_in_id = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.:".contains(c);
        if !id.chars().all(is_in_id) {
            return Err(Error::Project);
        }
        let location = location.as_deref().unwrap_or(GLOBAL).to_lowercase();
        if location != GLOBAL
            && !MULTI_REGIONS.contains(&location.as_str())
            && !is_region(&location)
        {
            return Err(Error::Location);
        }
        Ok(Self { id, location })
    }
}

/// By its shape, since Google keeps adding regions.
fn is_region(location: &str) -> bool {
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase());
    let Some((area, numbered)) = location.split_once('-') else {
        return false;
    };
    let direction = numbered.trim_end_matches(|c: char| c.is_ascii_digit());
    is_word(area) && is_word(direction) && direction != numbered
}

pub(in crate::provider) fn base_url(project: Option<&Project>) -> String {
    let host = match project.map_or(GLOBAL, |project| &project.location) {
        GLOBAL => "aiplatform".to_owned(),
        area if MULTI_REGIONS.contains(&area) => format!("aiplatform.{area}.rep"),
        region => format!("{region}-aiplatform"),
    };
    format!("wss://{host}.googleapis.com")
}

/// The name of one of Google's models, outside any project.
pub(super) fn published(id: &str) -> String {
    format!("publishers/google/models/{id}")
}

/// `setup` with its model in `project`. An agent names a made-up project or none, and our
/// credential is good only for ours. What we cannot read goes on as it is.
pub(in crate::provider) fn address(setup: Frame, project: Option<&Project>) -> Frame {
    let mut frame: Value = serde_json::from_slice(setup.bytes()).unwrap_or_default();
    let Some(Value::String(model)) = frame.pointer_mut("/setup/model") else {
        return setup;
    };
    let name = match model.split('/').collect::<Vec<_>>()[..] {
        [.., "publishers", publisher, "models", id] => {
            format!("publishers/{publisher}/models/{id}")
        }
        [id] | ["models" | "google", id] => published(id),
        _ => return setup,
    };
    *model = match project {
        Some(Project { id, location }) => format!("projects/{id}/locations/{location}/{name}"),
        None => name,
    };
    Frame::text(frame.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn project(location: &str) -> Result<Project, Error> {
        Project::new("p".into(), Some(location.into()))
    }

    #[test]
    fn each_kind_of_location_has_its_host() {
        for (location, host) in [
            ("global", "aiplatform"),
            ("eu", "aiplatform.eu.rep"),
            ("us-central1", "us-central1-aiplatform"),
        ] {
            let url = base_url(Some(&project(location).unwrap()));
            assert_eq!(url, format!("wss://{host}.googleapis.com"));
        }
        for unknown in "mars us-central us-central1-a host.example/us-east1".split(' ') {
            assert!(project(unknown).is_err(), "{unknown}");
        }
    }

    #[test]
    fn a_model_is_moved_into_our_project_however_it_was_named() {
        let setup = |model: &str| json!({"setup": {"model": model, "other": 1}}).to_string();
        let ours = project("us").unwrap();
        for given in [
            "m",
            "publishers/google/models/m",
            "projects/x/locations/y/publishers/google/models/m",
        ] {
            for (project, prefix) in [(Some(&ours), "projects/p/locations/us/"), (None, "")] {
                let moved = address(Frame::text(setup(given)), project);
                let expected = setup(&format!("{prefix}publishers/google/models/m"));
                assert_eq!(moved.bytes(), expected.as_bytes());
            }
        }
    }
}
