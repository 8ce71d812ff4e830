//! What the caller says to a question of the model's, where no step answers it.

use std::sync::LazyLock;

use super::Step;
use crate::named::named;

named! {
    enum Answer {
        Yes = "yes",
        No = "no",
        /// The line that asked for what is still wanted, once more.
        Again = "again",
    }
}

pub(crate) static YES: LazyLock<Step> = LazyLock::new(|| saying("Yes, please go ahead."));
pub(crate) static NO: LazyLock<Step> = LazyLock::new(|| saying("No, I don't want that."));

fn saying(words: &str) -> Step {
    Step {
        say: words.into(),
        ..Step::default()
    }
}
