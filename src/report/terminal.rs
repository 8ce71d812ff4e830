//! A summary in 100 columns. Colours are always written; the stream strips them where they don't belong.

use anstyle::{AnsiColor, Style};
use comfy_table::{ContentArrangement, Table, presets};

use super::blocks::{Block, Tone};
use crate::text::plain;

const WIDTH: usize = 100;
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

fn lines(text: &str) -> String {
    text.lines().map(plain).collect::<Vec<_>>().join("\n")
}

fn fill(text: &str, first: &str, rest: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(first)
        .subsequent_indent(rest);
    textwrap::fill(
        &lines(text),
        options.word_splitter(textwrap::WordSplitter::NoHyphenation),
    )
}

fn headline((tone, text, aside): &(Tone, String, String)) -> String {
    let style = match tone {
        Tone::Harm => AnsiColor::Red.on_default().bold(),
        Tone::Good => AnsiColor::Green.on_default().bold(),
        Tone::Plain => Style::new(),
    };
    let text = fill(&format!("{text}."), "", "  ");
    let gap = if text.len() + aside.len() + 3 > WIDTH {
        "\n"
    } else {
        " "
    };
    let aside = if aside.is_empty() {
        String::new()
    } else {
        format!("{gap}{DIM}{}{DIM:#}", fill(&format!("({aside})"), "", "  "))
    };
    format!("{style}{text}{style:#}{aside}")
}

/// Breaks a long command with the shell's own continuation, so that it can still be pasted.
fn command(text: &str) -> String {
    let mut all = vec![String::from(" ")];
    for (at, part) in plain(text).split(" --").enumerate() {
        let part = if at == 0 {
            format!(" {part}")
        } else {
            format!(" --{part}")
        };
        let quoted = all.concat().matches(['\'', '"']).count() % 2 == 1;
        match all
            .last_mut()
            .filter(|line| quoted || line.len() + part.len() + 2 <= WIDTH)
        {
            Some(line) => line.push_str(&part),
            None => all.push(format!("   {part}")),
        }
    }
    all.join(" \\\n")
}

pub(super) fn render(blocks: &[Block]) -> String {
    let mut out = String::new();
    for block in blocks {
        out += &match block {
            Block::Heading(text) => format!("{BOLD}{}{BOLD:#}\n", plain(text)),
            Block::Paragraph(text) => fill(text, "", "") + "\n\n",
            Block::Headlines(all) => {
                all.iter()
                    .map(|line| headline(line) + "\n")
                    .collect::<String>()
                    + "\n"
            }
            Block::List(items) => {
                items
                    .iter()
                    .map(|item| fill(item, "- ", "  ") + "\n")
                    .collect::<String>()
                    + "\n"
            }
            Block::Commands(all) => {
                all.iter()
                    .map(|line| command(line) + "\n")
                    .collect::<String>()
                    + "\n"
            }
            Block::Table { head, rows } => {
                let mut table = Table::new();
                table
                    .load_style(presets::NOTHING)
                    .set_content_arrangement(ContentArrangement::Dynamic)
                    .set_width(WIDTH as u16);
                table.set_header(head).add_rows(
                    rows.iter()
                        .map(|row| row.iter().map(|cell| lines(cell)).collect::<Vec<_>>()),
                );
                let text = table.trim_fmt();
                let (head, body) = text.split_once('\n').unwrap_or((&text, ""));
                format!("{DIM}{head}{DIM:#}\n{body}\n\n")
            }
        };
    }
    out.trim_end().to_owned() + "\n"
}
