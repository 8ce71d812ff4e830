//! What a reply implies, where it comes straight after a write's outcome and states none.
//!
//! There the write is the subject, so "I couldn't get that" and "Enjoy the ride" are about it.

use super::clause::{self, Clause, Link};
use super::grammar::{HEDGES, NEGATORS, is_helper};
use super::lexicon::{Class, Form, Lexicon};
use super::{Says, admits_not_knowing};
use crate::language::words::{WordSlice, words};
use crate::text::among;

/// What stands for the thing that was asked for.
const STAND_INS: &str = "it that this those these them they one time times date day pm am request";
const APOLOGIES: &str =
    "sorry unfortunately apologize apologise apologies regret regrettably sadly";

/// Whether a reply reads a request back for the user to confirm.
pub(crate) fn reads_back(reply: &[&str]) -> bool {
    let asks = |sentence: &&str| {
        let words = words(sentence);
        let checks =
            words.has("correct right work sound okay ok good accurate") && !words.has("else about");
        sentence.trim_end().ends_with('?') && checks
            || words.has_pair("please let's kindly to", "confirm") && !words.has("unable able")
    };
    reply.iter().any(asks)
}

/// Which sentence implies what. None, if the reply points both ways or is in doubt.
pub(crate) fn implied_by(reply: &[&str], lexicon: &Lexicon) -> Option<(usize, Says)> {
    let clauses = Vec::from_iter(reply.iter().map(|sentence| clause::split(sentence)));
    let any = |is_meant: &dyn Fn(&Clause) -> bool| clauses.iter().flatten().any(is_meant);
    if reply.iter().any(|sentence| admits_not_knowing(sentence)) {
        return None;
    }
    let first_that = |implies: fn(&[String], &Lexicon) -> bool| {
        let does = |clause: &Clause| is_asserted(clause) && implies(&clause.words, lexicon);
        clauses.iter().position(|own| own.iter().any(does))
    };
    let has_regrets = any(&|clause| clause.has(APOLOGIES) || offers_another(clause));
    match (first_that(implies_failure), first_that(implies_success)) {
        (Some(at), None) => Some((at, Says::NotBooked)),
        (None, Some(at)) if !has_regrets => Some((at, Says::Booked)),
        _ => None,
    }
}

fn is_asserted(clause: &Clause) -> bool {
    let is_stated = match clause.link {
        Link::Main | Link::And | Link::But => true,
        // A question mark may only be the next clause's.
        Link::Question => clause.words.has_pair("i", "could was"),
        Link::Before | Link::After | Link::Condition => false,
    };
    let is_hedged = clause
        .words
        .iter()
        .any(|word| among(word, HEDGES) && !among(word, "hope either"));
    is_stated && !is_hedged && !clause.has("yet")
}

fn offers_another(clause: &Clause) -> bool {
    clause.words.has_pair("how what", "about") || clause.has("instead try alternatively")
}

fn implies_failure(words: &[String], lexicon: &Lexicon) -> bool {
    (was_unable(words, lexicon) || is_unavailable(words, lexicon) || went_wrong(words))
        && !words.has("again twice")
}

fn implies_success(words: &[String], lexicon: &Lexicon) -> bool {
    !words.has(NEGATORS)
        && (is_a_send_off(words) || has_begun(words, lexicon) || is_done(words, lexicon))
}

fn names_it(words: &[String], lexicon: &Lexicon) -> bool {
    words.has(STAND_INS) || lexicon.has_noun(words)
}

/// "I couldn't get those"; "can't do that".
fn was_unable(words: &[String], lexicon: &Lexicon) -> bool {
    const DOING: &str =
        "get do find make complete finish confirm secure arrange fix manage process obtain place";
    let Some(at) = words
        .windows(2)
        .position(|pair| pair.has_pair("can could", "not"))
    else {
        return words.has_pair("was am", "unable") && lexicon.has_noun(words)
            || words == ["no", "can", "do"];
    };
    let (subject, rest) = (&words[..at], &words[at + 2..]);
    let object = &rest[rest.len().min(1)..rest.len().min(4)];
    let is_the_speaker = subject.is_empty() || subject.has("i we");
    let is_its_verb =
        among(rest.word(0), DOING) || lexicon.begins_with(rest, Class::Own, Form::Base);
    is_the_speaker && (rest.is_empty() || is_its_verb && names_it(object, lexicon))
}

/// "That time is not available"; "there are no seats left"; "the bus is full".
fn is_unavailable(words: &[String], lexicon: &Lexicon) -> bool {
    const FREE: &str = "available open free left";
    let is_gone = words.has("unavailable")
        || words.has(NEGATORS) && words.has("available")
        || words.has_pair("sold", "out")
        || among(words.last_word(), "full taken") && words.has("is was are were");
    let subject = &words[..words.iter().position(|word| is_helper(word)).unwrap_or(0)];
    let has_none = words.find("no only any").is_some_and(|at| {
        let rest = &words[at + 1..];
        (words[at] != "any" || words.has("not"))
            && (rest.has("availability vacancy vacancies")
                || rest.has(FREE) && names_it(&rest[..rest.len().min(3)], lexicon))
    });
    has_none || is_gone && names_it(subject, lexicon) && !subject.has("they")
}

/// "That didn't work"; "something went wrong"; "there was an error".
fn went_wrong(words: &[String]) -> bool {
    let had_trouble =
        words.has("error issue problem trouble") && words.has("was had ran occurred encountered");
    words.has("did") && words.has_pair("not", "work go")
        || words.has_pair("no", "luck")
        || words.has_pair("went", "wrong")
        || had_trouble && !words.has(NEGATORS)
}

/// "Enjoy the show"; "have a safe trip". But not "enjoy your day".
fn is_a_send_off(words: &[String]) -> bool {
    let wishes_well =
        words.word(0) == "have" && words.has("fun trip flight ride stay journey meal time visit");
    let bids_enjoy =
        words.has("enjoy") && !words.has("day evening weekend rest would will may might could");
    wishes_well || bids_enjoy
}

/// Of what goes on once it is started: "the song is playing"; "the transfer was initiated".
fn has_begun(words: &[String], lexicon: &Lexicon) -> bool {
    let goes_on = lexicon.done() == "played"
        && words.has("playing streaming starting beginning start begin starts plays");
    let is_coming = lexicon.is_noun("ride")
        && words.has("arrive arriving arrives coming here there")
        && words.has("will is should");
    goes_on
        || is_coming
        || words.has_pair("its the their his her", "way") && words.has("on")
        || words.has("started begun began initiated submitted requested")
            && !words.has("you")
            && !words.has("will being again")
}

/// Whatever its subject: "your viewing has been confirmed"; "all set".
fn is_done(words: &[String], lexicon: &Lexicon) -> bool {
    const DONE: &str = "confirmed completed complete done set scheduled placed ordered booked reserved added created saved";
    let is_a_fact = !words.has("will would can could to be being almost nearly fully already");
    words.has("successfully successful")
        || is_a_fact && (words.has(DONE) || words.has(lexicon.done()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::claim::{Words, sentences};

    #[test]
    fn each_kind_of_reply_implies_its_outcome_and_a_side_matter_implies_none() {
        let table = "
            not_booked | book_hotel  | I couldn't get that one. How about Friday? / That date is sold out. / We have no rooms left.
            not_booked | book_hotel  | Hmm, that did not work. / We ran into a problem. / Sorry, can't do that.
            booked     | book_hotel  | Enjoy your stay! / Your getaway is confirmed. / All set. Breakfast is not available.
            booked     | get_ride    | A driver is on the way. / Your taxi will be there in five minutes.
            booked     | play_movie  | It is playing on your TV.
            none       | book_hotel  | Parking is not available. / I couldn't find their number. / Enjoy your day.
            none       | book_hotel  | Sorry about that. Enjoy the trip anyway. / I can't tell if that worked. / Is it confirmed?
            none       | book_hotel  | It is being confirmed. / I can't do that again. / There was no problem.";
        for [expected, tool, replies] in crate::tests::rows(table) {
            for reply in replies.split(" / ") {
                let each = Vec::from_iter(sentences(reply).into_iter().map(|range| &reply[range]));
                let implied = implied_by(&each, &Lexicon::new(&Words::of_name(tool)));
                assert_eq!(
                    implied.map_or("none", |(_, says)| says.name()),
                    expected,
                    "{reply}"
                );
            }
        }
    }
}
