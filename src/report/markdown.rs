//! A summary as Markdown, for `summary.md` and for pull requests.

use super::blocks::{Block, Headline, Row, Tone};
use crate::text::plain;

pub(crate) fn render(blocks: &[Block]) -> String {
    let mut parts = vec!["# stoptest".to_owned()];
    for block in blocks {
        parts.push(lines(block).join("\n"));
    }
    parts.join("\n\n") + "\n"
}

fn lines(block: &Block) -> Vec<String> {
    match block {
        Block::Heading(text) => vec![format!("## {}", escape(text))],
        Block::Paragraph(text) => vec![escape(text)],
        Block::Headlines(headlines) => headlines.iter().map(headline).collect(),
        Block::List(items) => items
            .iter()
            .map(|item| format!("- {}", escape(item)))
            .collect(),
        Block::Table { head, rows } => table(head, rows),
        // Indented, since no text can close an indented block.
        Block::Commands(lines) | Block::Lanes { lines, .. } => lines
            .iter()
            .map(|line| format!("    {}", plain(line)))
            .collect(),
    }
}

fn headline(headline: &Headline) -> String {
    let text = escape(&headline.text);
    let mut line = match headline.tone {
        Tone::Plain => format!("- {text}."),
        Tone::Harm | Tone::Good => format!("- **{text}.**"),
    };
    if !headline.aside.is_empty() {
        line += &format!(" ({})", escape(&headline.aside));
    }
    line
}

fn table(head: &[&str], rows: &[Row]) -> Vec<String> {
    let mut lines = vec![table_row(head), table_row(&vec!["---"; head.len()])];
    for row in rows {
        lines.push(table_row(row));
    }
    lines
}

fn table_row(row: &[impl AsRef<str>]) -> String {
    let texts: Vec<String> = row.iter().map(|text| escape(text.as_ref())).collect();
    format!("| {} |", texts.join(" | "))
}

/// Text that stays text, on one line of Markdown.
fn escape(text: &str) -> String {
    let lines: Vec<String> = text.lines().map(escape_line).collect();
    lines.join("<br>")
}

fn escape_line(line: &str) -> String {
    let chars: Vec<char> = plain(line.trim()).chars().collect();
    let mut escaped = String::new();
    for (at, &c) in chars.iter().enumerate() {
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // There they start no emphasis and no heading, so names keep theirs.
            '_' if is_inside_word(&chars, at) => escaped.push(c),
            '#' if at > 0 => escaped.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

fn is_inside_word(chars: &[char], at: usize) -> bool {
    at > 0
        && at + 1 < chars.len()
        && chars[at - 1].is_alphanumeric()
        && chars[at + 1].is_alphanumeric()
}
