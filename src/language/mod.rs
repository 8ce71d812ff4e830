//! Words: one tokeniser, one reader of times, business keys, and what a sentence claims.

pub(crate) mod asking;
pub(crate) mod claim;
pub(crate) mod foreign;
pub(crate) mod key;
pub(crate) mod loose_json;
pub(crate) mod time;
pub(crate) mod words;

/// Whether two wordings name the same thing. In rising order of difference, so that a whole is as
/// far from another as its furthest part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Likeness {
    Same,
    /// The wording does not settle it.
    Unresolved,
    Different,
}

impl Likeness {
    /// Compares two parts that either side may have left out.
    fn of<T>(a: Option<T>, b: Option<T>, compare: impl FnOnce(T, T) -> Self) -> Self {
        match (a, b) {
            (Some(a), Some(b)) => compare(a, b),
            (None, None) => Self::Same,
            _ => Self::Unresolved,
        }
    }

    fn exact<T: PartialEq>(a: T, b: T) -> Self {
        if a == b { Self::Same } else { Self::Different }
    }
}
