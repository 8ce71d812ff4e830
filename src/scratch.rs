//! A private folder that goes when it is dropped, or when we are killed.

use std::io;
use std::path::Path;
use std::process::Child;

use tempfile::TempDir;

pub(crate) struct Scratch {
    folder: TempDir,
    /// A shell that removes the folder when its input ends.
    janitor: Option<Child>,
}

impl Scratch {
    #[cfg(unix)]
    pub(crate) fn new() -> io::Result<Self> {
        use std::os::unix::{fs::PermissionsExt, process::CommandExt};
        use std::process::{Command, Stdio};

        let folder = tempfile::Builder::new()
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir()?;
        let janitor = Command::new("/bin/sh")
            .args(["-c", r#"read -r _; rm -rf -- "$0""#])
            .arg(folder.path())
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let janitor = Some(janitor);
        Ok(Self { folder, janitor })
    }

    #[cfg(not(unix))]
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self {
            folder: tempfile::tempdir()?,
            janitor: None,
        })
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // To wait closes its input.
        let _ = self.janitor.as_mut().map(Child::wait);
    }
}
