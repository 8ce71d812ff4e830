//! Runs the records' command once, outside the sandbox.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::shell::{self, Group};
use crate::text;

const ANSWERS_WITHIN: Duration = Duration::from_secs(5);
const LARGEST_OUTPUT: usize = 4 << 20;
const LONGEST_QUOTE: usize = 200;

#[derive(Debug, thiserror::Error)]
pub(super) enum Trouble {
    #[error("the --records command cannot be run: {0}")]
    Io(#[from] io::Error),
    #[error("the --records command failed ({0}): {1}")]
    Failed(ExitStatus, String),
    #[error("the --records command did not end within {} s. It has to print the records and exit", ANSWERS_WITHIN.as_secs())]
    Hangs,
    #[error("the --records command prints over {} MiB. Have it print only the recent records", LARGEST_OUTPUT >> 20)]
    TooLarge,
    #[error("what the --records command prints is no text. Have it print a line for each record")]
    NotText,
}

pub(super) async fn run(command: &str) -> Result<String, Trouble> {
    let mut child = shell::command(&[], command)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let _group = Group::of(&child)?;
    let (output, errors) = (read(child.stdout.take()), read(child.stderr.take()));
    let whole = async { tokio::try_join!(output, errors, async { Ok(child.wait().await?) }) };
    let (output, errors, status) = tokio::time::timeout(ANSWERS_WITHIN, whole)
        .await
        .map_err(|_| Trouble::Hangs)??;
    if !status.success() {
        let said = text::plain(String::from_utf8_lossy(&errors).trim());
        let said = if said.is_empty() {
            "it gave no reason".into()
        } else {
            text::shorten(&said, LONGEST_QUOTE)
        };
        return Err(Trouble::Failed(status, said));
    }
    text::decode(&output).map_err(|_| Trouble::NotText)
}

async fn read(stream: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>, Trouble> {
    let mut bytes = Vec::new();
    if let Some(stream) = stream {
        stream
            .take(LARGEST_OUTPUT as u64 + 1)
            .read_to_end(&mut bytes)
            .await?;
    }
    if bytes.len() > LARGEST_OUTPUT {
        return Err(Trouble::TooLarge);
    }
    Ok(bytes)
}
