//! The small words that the rules share.

use crate::text::among;

pub(super) const BE: &str = "is are am was were be been being remains remain remained stays stay \
    stayed got get gets getting";
pub(super) const MODALS: &str =
    "will shall can could would should may might must do does did have has had to";
pub(super) const ADVERBS: &str = "not never already just now still yet also successfully actually \
    officially currently fully all indeed definitely certainly simply completely properly finally \
    really even ever anymore quite in fact unfortunately both immediately safely previously \
    therefore since probably likely almost nearly possibly apparently gladly happily right \
    ultimately absolutely technically very much accidentally busy firmly securely formally duly \
    truly correctly automatically instead sadly regrettably mistakenly";
pub(super) const NEGATORS: &str = "not never no nothing none neither nor nobody";
pub(super) const HEDGES: &str = "think believe possible chance probably likely possibly perhaps \
    maybe hopefully presumably unsure uncertain unclear doubt guess assume suppose hope either \
    unlikely";
/// Verbs after which a clause is somebody's words or wish, and no assertion.
pub(super) const REPORTS: &str = "said told thought mentioned saying telling say tell claimed \
    assumed asked ask wanted want wish meant hoped hoping pretend imagine";
/// Words that make a denial about a further booking, and not about the user's own.
pub(super) const FURTHER: &str =
    "again twice duplicate duplicates double second additional extra another other else wrong";
pub(super) const KNOWING: &str =
    "sure certain know tell confirm verify say see clear guarantee check checking";

/// A form of "be", or a modal.
pub(super) fn is_helper(word: &str) -> bool {
    among(word, BE) || among(word, MODALS)
}

pub(super) fn has_helper(words: &[String]) -> bool {
    words.iter().any(|word| is_helper(word))
}

/// Whether `word` may stand between a subject and its verb.
pub(super) fn is_helper_or_adverb(word: &str) -> bool {
    is_helper(word) || among(word, ADVERBS)
}
