//! Runs that stopped short of their plans.
//!
//! A folder that holds a run's manifest stands for that whole run, wherever it lies under a folder
//! that the user names. A timeline that is named stands only for itself.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::check::{Inconclusive, Verdict};
use crate::text::{self, count};

/// The file in which a run stores its flags and its plan.
pub(crate) const MANIFEST: &str = "run.json";
pub(crate) const LARGEST_MANIFEST: u64 = 64 << 20;
/// As deep as timelines are looked for.
const DEEPEST_FILE: usize = 17;

#[derive(Debug, Serialize)]
pub(super) struct ShortRun {
    pub(super) folder: String,
    finished: u64,
    planned: u64,
}

impl fmt::Display for ShortRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folder = shlex::try_quote(&self.folder).unwrap_or((&self.folder).into());
        write!(
            f,
            "The run stopped short of its plan, after {} of {}. To settle it: stoptest run \
             --resume {folder}",
            self.finished,
            count(self.planned as usize, "session"),
        )
    }
}

/// How many sessions were played to their end, by the folder that holds them.
#[derive(Default)]
pub(super) struct Finished(HashMap<PathBuf, u64>);

impl Finished {
    pub(super) fn add(&mut self, file: &Path, verdict: &Verdict) {
        let was_cut_off = matches!(
            verdict.status_reason,
            Some(Inconclusive::NoEnd | Inconclusive::Interrupted)
        );
        if !was_cut_off && let Some(folder) = file.parent() {
            *self.0.entry(folder.to_owned()).or_default() += 1;
        }
    }

    /// The runs under `paths` that planned more sessions than they finished. `warn` is told of any
    /// whose plan is unknown.
    pub(super) fn short_runs(
        self,
        paths: &[PathBuf],
        mut warn: impl FnMut(String),
    ) -> Vec<ShortRun> {
        let mut short = Vec::new();
        let mut by_folder: HashMap<PathBuf, u64> = HashMap::new();
        for (folder, sessions) in self.0 {
            *by_folder.entry(canonical(&folder)).or_default() += sessions;
        }
        for (canonical, folder) in run_folders(paths) {
            let finished = by_folder.get(&canonical).copied().unwrap_or(0);
            let manifest = folder.join(MANIFEST);
            match planned_sessions(&manifest) {
                Some(planned) if finished < planned => short.push(ShortRun {
                    folder: folder.display().to_string(),
                    finished,
                    planned,
                }),
                None if finished > 0 => warn(format!(
                    "{} holds no plan that we can read, so sessions may be missing unnoticed",
                    manifest.display()
                )),
                _ => {}
            }
        }
        short
    }
}

fn canonical(folder: &Path) -> PathBuf {
    // The parent of a bare file name is empty.
    let folder = Path::new(".").join(folder);
    folder.canonicalize().unwrap_or(folder)
}

/// The folders with a manifest, as the user would write them, by their canonical paths.
fn run_folders(paths: &[PathBuf]) -> BTreeMap<PathBuf, PathBuf> {
    let mut folders = BTreeMap::new();
    for path in paths {
        let walk = WalkDir::new(path).min_depth(1).max_depth(DEEPEST_FILE);
        for entry in walk.into_iter().filter_entry(is_visible).flatten() {
            if entry.file_name() == MANIFEST
                && let Some(folder) = entry.path().parent()
            {
                folders.insert(canonical(folder), folder.to_owned());
            }
        }
    }
    folders
}

fn is_visible(entry: &DirEntry) -> bool {
    entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
}

/// The part of a manifest that gives a run's size.
#[derive(Deserialize)]
struct Manifest {
    plan: Plan,
}

#[derive(Deserialize)]
struct Plan {
    scenarios: Vec<IgnoredAny>,
    /// The name and the values of each axis.
    vary: Vec<(IgnoredAny, String)>,
    n: u64,
    #[serde(default)]
    skipped_cells: u64,
}

fn planned_sessions(manifest: &Path) -> Option<u64> {
    let bytes = text::read_bytes(manifest, LARGEST_MANIFEST).ok()?;
    let Manifest { plan } = serde_json::from_slice(&bytes).ok()?;
    let mut sessions = plan.n.saturating_mul(plan.scenarios.len() as u64);
    for (_, values) in &plan.vary {
        let listed = values.split('|').count() as u64;
        sessions = sessions.saturating_mul(length_of_range(values).unwrap_or(listed));
    }
    Some(sessions.saturating_sub(plan.skipped_cells.saturating_mul(plan.n)))
}

/// A range is stored as `FROM+STEP*LENGTH`, and a list with bars between its values.
fn length_of_range(values: &str) -> Option<u64> {
    let (from, rest) = values.split_once('+')?;
    let (step, length) = rest.split_once('*')?;
    from.parse::<i64>().ok()?;
    step.parse::<i64>().ok()?;
    length.parse().ok()
}
