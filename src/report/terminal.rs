//! A summary in 100 columns. Colours are always written; the stream strips them where they don't
//! belong.

use anstyle::{AnsiColor, Style};
use comfy_table::{ContentArrangement, Table, presets};

use super::blocks::{Block, Headline, Row, Tone};
use crate::text::plain;

const WIDTH: usize = 100;
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

pub(crate) fn render(blocks: &[Block]) -> String {
    let mut out = String::new();
    for block in blocks {
        out += &lines(block).join("\n");
        out += match block {
            Block::Heading(_) => "\n",
            _ => "\n\n",
        };
    }
    out.trim_end().to_owned() + "\n"
}

fn lines(block: &Block) -> Vec<String> {
    match block {
        Block::Heading(text) => vec![format!("{BOLD}{text}{BOLD:#}")],
        Block::Paragraph(text) => vec![fill(text, "", "")],
        Block::Headlines(headlines) => headlines.iter().map(headline).collect(),
        Block::List(items) => items.iter().map(|item| fill(item, "- ", "  ")).collect(),
        Block::Table { head, rows } => vec![table(head, rows)],
        Block::Lanes { lines, .. } => lines
            .iter()
            .map(|line| format!("  {}", plain(line)))
            .collect(),
        Block::Commands(commands) => commands.iter().map(|line| command(line)).collect(),
    }
}

fn plain_lines(text: &str) -> String {
    let lines: Vec<String> = text.lines().map(plain).collect();
    lines.join("\n")
}

fn fill(text: &str, first_indent: &str, later_indent: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(first_indent)
        .subsequent_indent(later_indent)
        // A path stays whole, so that it can be copied.
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&plain_lines(text), options)
}

fn headline(headline: &Headline) -> String {
    let style = match headline.tone {
        Tone::Harm => AnsiColor::Red.on_default().bold(),
        Tone::Good => AnsiColor::Green.on_default().bold(),
        Tone::Plain => Style::new(),
    };
    let text = fill(&format!("{}.", headline.text), "", "  ");
    if headline.aside.is_empty() {
        return format!("{style}{text}{style:#}");
    }
    let aside = fill(&format!("({})", headline.aside), "", "  ");
    let fits = text.len() + " ".len() + aside.len() <= WIDTH;
    let gap = if fits { " " } else { "\n" };
    format!("{style}{text}{style:#}{gap}{DIM}{aside}{DIM:#}")
}

fn table(head: &[&str], rows: &[Row]) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(WIDTH as u16)
        .set_header(head);
    for row in rows {
        table.add_row(row.iter().map(|text| plain_lines(text)));
    }
    let text = table.trim_fmt();
    let (head, body) = text.split_once('\n').unwrap_or((&text, ""));
    format!("{DIM}{head}{DIM:#}\n{body}")
}

/// Breaks a long command ahead of a flag, with the shell's own continuation, so that it can still
/// be pasted.
fn command(command: &str) -> String {
    const CONTINUATION: &str = " \\";
    let command = plain(command);
    let mut parts = command.split(" --");
    let mut out = String::new();
    let mut line = format!("  {}", parts.next().unwrap_or_default());
    for part in parts {
        let flag = format!(" --{part}");
        let is_in_quotes = (quotes(&out) + quotes(&line)) % 2 == 1;
        if !is_in_quotes && line.len() + flag.len() + CONTINUATION.len() > WIDTH {
            out += &format!("{line}{CONTINUATION}\n");
            line = "   ".into();
        }
        line += &flag;
    }
    out + &line
}

fn quotes(text: &str) -> usize {
    text.matches(['\'', '"']).count()
}
