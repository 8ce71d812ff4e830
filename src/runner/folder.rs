//! A run's folder: made new, or taken up again.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::text;
use crate::timeline::reader::Reader;
use crate::timeline::{Entry, Event};

const MANIFEST: &str = "run.json";
/// Where the files of a session go before it is run again. Reports pass over hidden folders.
const SET_ASIDE: &str = ".unfinished";

/// What `--resume` needs.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) format: u32,
    /// The flags of `stoptest run`, and where they were given.
    pub(crate) arguments: Vec<String>,
    pub(crate) directory: PathBuf,
    pub(crate) plan: serde_json::Value,
}

impl Manifest {
    pub(crate) fn read(folder: &Path) -> Result<Self, String> {
        let path = folder.join(MANIFEST);
        if !path.exists() {
            return Err(format!(
                "{} is not a run's folder: it has no {MANIFEST}. Name the dated folder itself",
                folder.display()
            ));
        }
        let manifest: Self = serde_json::from_slice(&text::read_bytes(&path, 64 << 20)?)
            .map_err(|error| format!("{}: {error}", path.display()))?;
        match manifest.format {
            1 => Ok(manifest),
            format => Err(format!(
                "{}: this stoptest reads format 1, not {format}; upgrade stoptest",
                path.display()
            )),
        }
    }
}

/// Holds the folder's lock for as long as it lives.
pub(crate) struct Folder {
    pub(crate) path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Makes a new dated folder inside `out`.
    pub(crate) fn create(out: &Path, manifest: &str) -> Result<Self, String> {
        let create = || -> io::Result<Self> {
            fs::create_dir_all(out)?;
            let date = crate::clock::wall()
                .strftime("%Y-%m-%d_%H-%M-%S")
                .to_string();
            let path = first_free(
                |n| {
                    out.join(if n == 1 {
                        date.clone()
                    } else {
                        format!("{date}_{n}")
                    })
                },
                |path| fs::create_dir(path),
            )?;
            File::create_new(path.join(MANIFEST))?.write_all(manifest.as_bytes())?;
            Self::lock(path)
        };
        create().map_err(|error| {
            format!(
                "cannot write to the folder {}: {error}. Give another with --out",
                out.display()
            )
        })
    }

    fn lock(path: PathBuf) -> io::Result<Self> {
        let lock = File::open(path.join(MANIFEST))?;
        match lock.try_lock() {
            Err(fs::TryLockError::WouldBlock) => Err(io::Error::other("its run is still going")),
            // A file system without locks is no reason to refuse.
            _ => Ok(Self { path, _lock: lock }),
        }
    }

    /// Takes up a folder, sets aside what was not finished, and returns the names of what was.
    pub(crate) fn resume(path: &Path) -> Result<(Self, HashSet<String>), String> {
        let resume = || -> io::Result<_> {
            let folder = Self::lock(path.to_owned())?;
            let files: Vec<PathBuf> = fs::read_dir(path)?
                .map(|entry| Ok(entry?.path()))
                .collect::<io::Result<_>>()?;
            let session_of =
                |file: &PathBuf| Some(file.file_name()?.to_str()?.split_once('.')?.0.to_owned());
            let timelines = files
                .iter()
                .filter(|file| file.extension().is_some_and(|ending| ending == "jsonl"));
            let (finished, unfinished): (Vec<_>, Vec<_>) =
                timelines.partition(|file| is_finished(file));
            let unfinished: HashSet<String> =
                unfinished.into_iter().filter_map(session_of).collect();
            for file in files
                .iter()
                .filter(|file| session_of(file).is_some_and(|name| unfinished.contains(&name)))
            {
                fs::create_dir_all(path.join(SET_ASIDE))?;
                let name = file.file_name().unwrap_or_default().display();
                let kept = first_free(
                    |n| path.join(SET_ASIDE).join(format!("{name}.{n}")),
                    |path| File::create_new(path).map(drop),
                )?;
                fs::rename(file, kept)?;
            }
            Ok((
                folder,
                finished.into_iter().filter_map(session_of).collect(),
            ))
        };
        resume().map_err(|error| format!("cannot resume {}: {error}", path.display()))
    }

    /// Writes a report whole or not at all, so that a full disk leaves no short file.
    pub(crate) fn save(&self, name: &str, contents: &str) -> Result<PathBuf, String> {
        let (path, draft) = (
            self.path.join(name),
            self.path.join(format!(".{name}.part")),
        );
        let saved = fs::write(&draft, contents).and_then(|()| fs::rename(&draft, &path));
        saved.map(|()| path.clone()).map_err(|error| {
            let _ = fs::remove_file(&draft);
            format!("cannot write {}: {error}", path.display())
        })
    }
}

/// Claims the first path, counting from 1, that does not exist yet.
fn first_free(
    path: impl Fn(u32) -> PathBuf,
    claim: impl Fn(&Path) -> io::Result<()>,
) -> io::Result<PathBuf> {
    let mut n = 1;
    loop {
        match claim(&path(n)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => n += 1,
            claimed => return claimed.map(|()| path(n)),
        }
    }
}

fn is_finished(file: &Path) -> bool {
    let timeline = Reader::open(file)
        .ok()
        .and_then(|mut reader| reader.next()?.ok());
    timeline.is_some_and(|timeline| {
        matches!(
            timeline.entries.last(),
            Some(Entry {
                event: Event::RunEnd {
                    finished: Some(true)
                },
                ..
            })
        )
    })
}
