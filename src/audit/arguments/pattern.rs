//! Text that matches a schema's `pattern`, where that is a plain run of letters, classes and counts.

use std::iter::Peekable;
use std::str::Chars;

const MOST_REPEATS: usize = 64;
const DIGITS: &str = "1234567890";
const LETTERS: &str = "abcdefghij";

/// The `nth` text like `ORD-1111`, of `^ORD-\d{4}$`. `None` for a pattern with groups or choices.
pub(super) fn text(pattern: &str, nth: usize) -> Option<String> {
    let mut rest = pattern.chars().peekable();
    let mut text = String::new();
    // What sets it apart from the earlier ones with the same letters.
    let mut further = nth / DIGITS.len();
    while let Some(next) = rest.next() {
        let choices = match next {
            '^' | '$' => continue,
            '(' | ')' | '|' => return None,
            '[' => class(&mut rest)?,
            '\\' => escaped(rest.next()?)?,
            '.' => LETTERS.chars().collect(),
            letter => vec![letter],
        };
        for _ in 0..repeats(&mut rest)? {
            let count = choices.len().max(1);
            text.push(*choices.get((nth + further % count) % count)?);
            further /= count;
        }
    }
    Some(text)
}

fn escaped(letter: char) -> Option<Vec<char>> {
    match letter {
        'd' => Some(DIGITS.chars().collect()),
        'w' | 'S' => Some(LETTERS.chars().collect()),
        's' => Some(vec![' ']),
        _ => (!letter.is_alphanumeric()).then(|| vec![letter]),
    }
}

/// What follows a `[`, up to its `]`.
fn class(rest: &mut Peekable<Chars>) -> Option<Vec<char>> {
    let mut choices = Vec::new();
    loop {
        match (rest.next()?, choices.last().copied()) {
            (']', _) => return Some(choices),
            ('^', None) => return None,
            ('\\', _) => choices.extend(escaped(rest.next()?)?),
            ('-', Some(from)) if rest.peek() != Some(&']') => {
                choices.extend((from..=rest.next()?).skip(1).take(MOST_REPEATS));
            }
            (letter, _) => choices.push(letter),
        }
    }
}

/// The least that the count ahead allows, or 1 where that is none.
fn repeats(rest: &mut Peekable<Chars>) -> Option<usize> {
    match rest.next_if(|next| "{+*?".contains(*next)) {
        Some('{') => {
            let count: String = rest.take_while(|next| *next != '}').collect();
            let least: usize = count.split(',').next()?.trim().parse().ok()?;
            (least <= MOST_REPEATS).then_some(least.max(1))
        }
        _ => Some(1),
    }
}
