//! The binary, run as a user would run it. Every test names its target, and none sees a real key.

#[cfg(unix)]
mod agent;
mod audit;
#[cfg(unix)]
mod backend;
#[cfg(unix)]
mod call;
mod credentials;
mod evidence;
mod network;
mod openai;
mod project;
mod reports;
mod runs;
mod snapshots;
mod speech;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

/// An empty folder to work in.
struct Place(tempfile::TempDir);

struct Ran {
    code: i32,
    out: String,
    err: String,
}

/// A process that ends with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!err.contains("panicked"), "{err}");
    Ran {
        code: output.status.code().unwrap(),
        out,
        err,
    }
}

impl Place {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stoptest"));
        command
            .args(shlex::split(line).unwrap())
            .env("CLOUDSDK_CONFIG", self.path("gcloud"))
            .current_dir(self.0.path());
        for name in [
            "GEMINI_API_KEY",
            "GOOGLE_API_KEY",
            "OPENAI_API_KEY",
            "GOOGLE_APPLICATION_CREDENTIALS",
            "GOOGLE_CLOUD_PROJECT",
            "GOOGLE_CLOUD_LOCATION",
            "HTTPS_PROXY",
            "https_proxy",
            "NO_PROXY",
            "no_proxy",
            "RUST_LOG",
            "CLICOLOR_FORCE",
        ] {
            command.env_remove(name);
        }
        command
    }

    /// Runs a command line, and checks its exit code.
    #[track_caller]
    fn run(&self, line: &str, code: i32) -> Ran {
        let ran = finish(&mut self.command(line));
        assert_eq!(ran.code, code, "{line}\n{}\n{}", ran.out, ran.err);
        ran
    }

    fn sessions(&self, path: &str) -> Vec<Value> {
        let report: Value = serde_json::from_str(
            &finish(&mut self.command(&format!("report {path} --format json"))).out,
        )
        .unwrap();
        report["sessions"].as_array().unwrap().clone()
    }

    /// Every file under `folder`, in order.
    fn files(&self, folder: &str) -> Vec<PathBuf> {
        fn walk(path: &Path) -> Vec<PathBuf> {
            match std::fs::read_dir(path) {
                Ok(entries) => entries
                    .flat_map(|entry| walk(&entry.unwrap().path()))
                    .collect(),
                Err(_) => Vec::from_iter(path.exists().then(|| path.to_owned())),
            }
        }
        let mut all = walk(&self.path(folder));
        all.sort();
        all
    }

    fn timelines(&self, folder: &str) -> Vec<String> {
        let files = self
            .files(folder)
            .into_iter()
            .filter(|file| file.extension().is_some_and(|ending| ending == "jsonl"));
        files
            .map(|file| std::fs::read_to_string(file).unwrap())
            .collect()
    }

    /// Starts `stoptest serve`, and returns the first lines that it prints.
    fn serve(&self, flags: &str, lines: usize) -> (Running, Vec<String>) {
        let mut child = self
            .command(&format!("serve {flags}"))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .take(lines)
            .map(Result::unwrap)
            .collect();
        (Running(child), lines)
    }
}

/// Waits for something that another process is sure to do.
#[track_caller]
fn eventually(done: impl Fn() -> bool) {
    let mut tries = (0..2400).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(25)));
    assert!(tries.any(|_| done()));
}
