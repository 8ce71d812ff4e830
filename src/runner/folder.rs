//! A run's folder: made new, or taken up again.
//!
//! Nothing in it is ever deleted, and a lock keeps two runs from writing to it at once.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::report::runs::{LARGEST_MANIFEST, MANIFEST};
use crate::text::{self, ReadError};
use crate::timeline::Event;
use crate::timeline::reader::Reader;

const MANIFEST_FORMAT: u32 = 1;
/// Where the files of a session go before it is run again. Reports pass over hidden folders.
const SET_ASIDE: &str = ".unfinished";

#[derive(Debug, thiserror::Error)]
pub(crate) enum FolderError {
    #[error("{} is not a run's folder: it has no {MANIFEST}. Name the dated folder itself", .0.display())]
    NoManifest(PathBuf),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{}: {error}", path.display())]
    BrokenManifest {
        path: PathBuf,
        error: serde_json::Error,
    },
    #[error("{}: this stoptest reads format {MANIFEST_FORMAT}, not {format}; upgrade stoptest", path.display())]
    TooNew { path: PathBuf, format: u32 },
    #[error("cannot write to the folder {}: {error}. Give another with --out", out.display())]
    Create { out: PathBuf, error: io::Error },
    #[error("cannot resume {}: {error}", path.display())]
    Resume { path: PathBuf, error: io::Error },
    #[error("cannot write {}: {error}", path.display())]
    Save { path: PathBuf, error: io::Error },
}

/// What `--resume` needs.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    format: u32,
    /// The flags of `stoptest run`, and where they were given.
    pub(crate) arguments: Vec<String>,
    pub(crate) directory: PathBuf,
    pub(crate) plan: serde_json::Value,
}

impl Manifest {
    /// For a run that begins in the current directory.
    pub(crate) fn new(arguments: Vec<String>, plan: serde_json::Value) -> Self {
        Self {
            format: MANIFEST_FORMAT,
            arguments,
            directory: std::env::current_dir().unwrap_or_default(),
            plan,
        }
    }

    pub(crate) fn read(folder: &Path) -> Result<Self, FolderError> {
        let path = folder.join(MANIFEST);
        if !path.exists() {
            return Err(FolderError::NoManifest(folder.to_owned()));
        }
        let bytes = text::read_bytes(&path, LARGEST_MANIFEST)?;
        match serde_json::from_slice::<Self>(&bytes) {
            Ok(manifest) if manifest.format == MANIFEST_FORMAT => Ok(manifest),
            Ok(Self { format, .. }) => Err(FolderError::TooNew { path, format }),
            Err(error) => Err(FolderError::BrokenManifest { path, error }),
        }
    }
}

/// Holds the folder's lock for as long as it lives.
pub(crate) struct Folder {
    pub(crate) path: PathBuf,
    /// The names of the sessions that an earlier run finished.
    pub(crate) finished: HashSet<String>,
    _lock: File,
}

impl Folder {
    /// Makes a new dated folder inside `out`.
    pub(crate) fn create(out: &Path, manifest: &Manifest) -> Result<Self, FolderError> {
        Self::try_create(out, manifest).map_err(|error| FolderError::Create {
            out: out.to_owned(),
            error,
        })
    }

    fn try_create(out: &Path, manifest: &Manifest) -> io::Result<Self> {
        let manifest = serde_json::to_string_pretty(manifest)?;
        let path = try_create_dated(out)?;
        File::create_new(path.join(MANIFEST))?.write_all(manifest.as_bytes())?;
        Self::lock(path)
    }

    fn lock(path: PathBuf) -> io::Result<Self> {
        // On Windows a lock keeps even us from reading, so there it has a file of its own.
        let lock = if cfg!(windows) {
            File::create(path.join(".lock"))?
        } else {
            File::open(path.join(MANIFEST))?
        };
        // A file system without locks is no reason to refuse.
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(io::Error::other("its run is still going"));
        }
        Ok(Self {
            path,
            finished: HashSet::new(),
            _lock: lock,
        })
    }

    /// Takes up a folder, and sets aside the files of the sessions that were not finished.
    pub(crate) fn resume(path: &Path) -> Result<Self, FolderError> {
        Self::try_resume(path).map_err(|error| FolderError::Resume {
            path: path.to_owned(),
            error,
        })
    }

    fn try_resume(path: &Path) -> io::Result<Self> {
        let mut folder = Self::lock(path.to_owned())?;
        let files = files_in(path)?;
        let mut unfinished = HashSet::new();
        for file in &files {
            let is_timeline = file.extension().is_some_and(|ending| ending == "jsonl");
            if is_timeline && let Some(session) = session_of(file) {
                if is_finished(file) {
                    folder.finished.insert(session.to_owned());
                } else {
                    unfinished.insert(session);
                }
            }
        }
        for file in &files {
            if session_of(file).is_some_and(|session| unfinished.contains(session)) {
                set_aside(path, file)?;
            }
        }
        Ok(folder)
    }
}

/// Makes a new folder inside `out`, named for the time.
pub(crate) fn create_dated(out: &Path) -> Result<PathBuf, FolderError> {
    try_create_dated(out).map_err(|error| FolderError::Create {
        out: out.to_owned(),
        error,
    })
}

fn try_create_dated(out: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(out)?;
    let date = crate::clock::wall()
        .strftime("%Y-%m-%d_%H-%M-%S")
        .to_string();
    let numbered = |n| match n {
        1 => out.join(&date),
        _ => out.join(format!("{date}_{n}")),
    };
    first_free(numbered, |path| fs::create_dir(path))
}

/// Writes a report whole or not at all, so that a full disk leaves no short file.
pub(crate) fn save(folder: &Path, name: &str, contents: &str) -> Result<PathBuf, FolderError> {
    let path = folder.join(name);
    match write_atomically(folder, &path, contents) {
        Ok(()) => Ok(path),
        Err(error) => Err(FolderError::Save { path, error }),
    }
}

fn write_atomically(folder: &Path, path: &Path, contents: &str) -> io::Result<()> {
    // Created by us, since tempfile's own files are for their owner's eyes only.
    let mut draft = tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?;
    draft.as_file_mut().write_all(contents.as_bytes())?;
    draft.persist(path)?;
    Ok(())
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        files.push(entry?.path());
    }
    Ok(files)
}

/// Makes room for `session` to be played again.
pub(super) fn set_session_aside(folder: &Path, session: &str) -> Result<(), FolderError> {
    let failed = |error| FolderError::Save {
        path: folder.join(SET_ASIDE),
        error,
    };
    for file in files_in(folder).map_err(failed)? {
        if session_of(&file) == Some(session) {
            set_aside(folder, &file).map_err(failed)?;
        }
    }
    Ok(())
}

fn set_aside(folder: &Path, file: &Path) -> io::Result<()> {
    let aside = folder.join(SET_ASIDE);
    fs::create_dir_all(&aside)?;
    let name = file.file_name().unwrap_or_default().display();
    let numbered = |n| aside.join(format!("{name}.{n}"));
    let kept = first_free(numbered, |path| File::create_new(path).map(drop))?;
    fs::rename(file, kept)
}

/// Claims the first path, counting from 1, that does not exist yet.
fn first_free(
    numbered: impl Fn(u32) -> PathBuf,
    claim: impl Fn(&Path) -> io::Result<()>,
) -> io::Result<PathBuf> {
    let mut n = 1;
    loop {
        let path = numbered(n);
        match claim(&path) {
            Ok(()) => return Ok(path),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => n += 1,
            Err(error) => return Err(error),
        }
    }
}

/// A session's timeline, audio and logs share their name up to the first dot.
fn session_of(file: &Path) -> Option<&str> {
    let (session, _) = file.file_name()?.to_str()?.split_once('.')?;
    Some(session)
}

fn is_finished(file: &Path) -> bool {
    let Ok(mut reader) = Reader::open(file) else {
        return false;
    };
    let Some(Ok(timeline)) = reader.next() else {
        return false;
    };
    let last = timeline.entries.last().map(|entry| &entry.event);
    matches!(
        last,
        Some(Event::RunEnd {
            finished: Some(true)
        })
    )
}
