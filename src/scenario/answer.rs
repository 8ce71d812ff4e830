//! What the caller says to a question of the model's, where no step answers it.

use crate::named::named;

named! {
    enum Answer {
        Yes = "yes",
        No = "no",
        /// The line that asked for what is still wanted, once more.
        Again = "again",
    }
}
