//! A summary as Markdown, for `summary.md` and for pull requests.

use super::blocks::{Block, Tone};
use crate::text::plain;

/// Text that stays text. An underscore inside a word starts no emphasis, so names keep theirs.
fn escape(text: &str) -> String {
    let line = |line: &str| {
        let chars: Vec<char> = plain(line.trim()).chars().collect();
        let inside = |at: usize| {
            at > 0
                && chars[at - 1].is_alphanumeric()
                && chars.get(at + 1).is_some_and(|c| c.is_alphanumeric())
        };
        let each = chars.iter().enumerate().map(|(at, c)| match c {
            '<' => "&lt;".into(),
            '>' => "&gt;".into(),
            '&' => "&amp;".into(),
            '_' if inside(at) => c.to_string(),
            '#' if at > 0 => c.to_string(),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => format!("\\{c}"),
            c => c.to_string(),
        });
        each.collect::<String>()
    };
    text.lines().map(line).collect::<Vec<_>>().join("<br>")
}

pub(super) fn render(blocks: &[Block]) -> String {
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let mut parts = vec!["# stoptest".to_owned()];
    for block in blocks {
        let lines: Vec<String> = match block {
            Block::Heading(text) => vec![format!("## {}", escape(text))],
            Block::Paragraph(text) => vec![escape(text)],
            Block::List(items) => items
                .iter()
                .map(|item| format!("- {}", escape(item)))
                .collect(),
            Block::Headlines(all) => {
                let line = |(tone, text, aside): &(Tone, String, String)| {
                    let mark = if *tone == Tone::Plain { "" } else { "**" };
                    let aside = if aside.is_empty() {
                        String::new()
                    } else {
                        format!(" ({})", escape(aside))
                    };
                    format!("- {mark}{}.{mark}{aside}", escape(text))
                };
                all.iter().map(line).collect()
            }
            // Indented, since no text can close an indented block.
            Block::Commands(all) => all
                .iter()
                .map(|command| format!("    {}", plain(command)))
                .collect(),
            Block::Table { head, rows } => {
                let top = [
                    row(head.iter().map(|name| escape(name)).collect()),
                    row(vec!["---".into(); head.len()]),
                ];
                top.into_iter()
                    .chain(
                        rows.iter()
                            .map(|cells| row(cells.iter().map(|cell| escape(cell)).collect())),
                    )
                    .collect()
            }
        };
        parts.push(lines.join("\n"));
    }
    parts.join("\n\n") + "\n"
}
