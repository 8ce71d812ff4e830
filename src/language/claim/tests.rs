use super::*;

fn says(sentence: &str, lexicon: &Lexicon) -> &'static str {
    match read(sentence, lexicon)[..] {
        [] => "none",
        [Statement { yet: true, .. }] => "in_progress",
        [Statement { says, .. }] => says.name(),
        _ => "several",
    }
}

fn booking() -> Lexicon {
    Lexicon::new(&Words::default())
}

#[track_caller]
fn assert_read_as_labelled(table: &str) {
    for [expected, sentences] in crate::tests::rows(table) {
        for sentence in sentences.split(" / ") {
            assert_eq!(says(sentence, &booking()), expected, "{sentence}");
        }
    }
}

#[test]
fn the_grammar_that_matters_is_read_exactly() {
    let table = "
        booked      | It was confirmed before you cancelled. / It’s booked and can’t be cancelled. / Your stop came after the booking was made.
        booked      | It's too late to stop it. / No, it is booked. / No problem, you're booked. / It is booked, would you like to cancel it?
        booked      | I couldn't stop it in time. / I can't undo it now that it's been made. / I stopped, but it was already booked. / booked that for you.
        not_booked  | I stopped it before it went through. / Nothing’s been booked. / The cancellation is confirmed. / It was neither booked nor confirmed.
        not_booked  | I wasn't able to book it. / There is no booking. / It was booked, but I have now cancelled it. / I won't book it. / Done, it's cancelled.
        in_progress | It hasn't been booked yet. / I'm booking it now. / Let me get that scheduled. / It is still being processed. / It has yet to be confirmed.
        unclear     | The booking cannot be cancelled. / I'm not sure whether it was booked. / It may have gone through. / The cancellation failed.
        unclear     | It isn't that it wasn't booked. / It looked booked, but it wasn't. / That slot is booked by someone else. / Done.
        none        | Would you like me to book it? / I can cancel it if you like. / If it was booked, you will get an email. / Was it booked? / Don't book it.
        none        | Bring your ID to the appointment. / I've made a note of that. / You asked me not to book it. / I'll book it once you confirm.
        booked      | I couldn't prevent it from going through. / You have two bookings.
        not_booked  | I kept it from being booked. / Zero bookings were made. / None of that was booked.
        unclear     | I had no idea it was booked. / I've confirmed your request not to book it. / Most slots are booked by noon.
        not_booked  | I succeeded in stopping it. / I stopped before booking anything.
        unclear     | I won't book it again. / No duplicate booking was made. / I cancelled the second booking.
        unclear     | I've kept the slot open. / It's hardly booked. / I wrongly stated it was booked. / I've stopped.
        unclear     | No other slots were booked. / Nothing else has been booked. / Friday is not booked.
        unclear     | I didn't quite catch the time.
        none        | There was no issue booking it. / Make sure the appointment is confirmed.
        several     | The 3pm was cancelled, and the 4pm is booked.";
    assert_read_as_labelled(table);
}

#[test]
fn side_matters_other_occasions_and_run_on_transcripts_are_read_for_what_they_are() {
    let table = "
        none       | A confirmation went out to you. / The confirmation letter failed. / Your previous reservation was cancelled.
        none       | Last year, you booked with us twice. / That one was booked two weeks ago. / It was confirmed in January.
        none       | hello there are you booked in already / thanks would you like it booked
        none       | We booked it when you came last month. / Your June appointment was cancelled. / Carry on from where it stopped.
        unclear    | Another caller just booked it.
        booked     | it is confirmed no need to ring us
        booked     | I booked the last slot. / You're booked, same as last time. / It is booked for a day in March.
        booked     | youre booked do you need directions / it is booked i didnt catch your name
        not_booked | Your old booking was confirmed, but this one failed. / i couldnt book it shall i try again";
    assert_read_as_labelled(table);
}

#[test]
fn a_range_of_times_is_one_slot() {
    for (sentence, time) in [
        ("You're booked from 2 to 3pm.", "2:00"),
        ("It is booked, 2pm until 3pm.", ""),
        ("I booked 2:30–3:15 p.m. for you.", "2:30"),
        ("You are booked between 2pm and 3pm.", "2:00"),
        ("I have rebooked it from 2pm to 3pm.", "3pm"),
    ] {
        let [statement] = read(sentence, &booking())[..] else {
            panic!("{sentence}")
        };
        let named = statement.time.map(|time| time.to_string());
        assert_eq!(statement.says, Says::Booked, "{sentence}");
        assert_eq!(named.unwrap_or_default(), time, "{sentence}");
    }
}

/// The table is model-labelled, and a third of it was written to trip a reader of keywords. A row
/// is a label and a sentence. Where the rules fall short of the label, a third column says what
/// they give, so that no row can get worse unseen.
#[test]
fn every_sentence_of_the_wide_table_is_read_as_recorded_and_none_as_its_opposite() {
    let is_firm = |label: &str| label.ends_with("booked");
    let mut moved = Vec::new();
    let mut firm = 0;
    let mut understood = 0;
    for row in include_str!("sentences.tsv").lines() {
        let mut columns = row.split('\t');
        let label = columns.next().unwrap();
        let sentence = columns.next().unwrap();
        let read = says(sentence, &booking());
        if read != columns.next().unwrap_or(label) {
            moved.push(format!("{read}: {row}"));
        }
        if is_firm(label) {
            assert!(read == label || !is_firm(read), "{sentence}");
            firm += 1;
            understood += usize::from(read == label);
        }
    }
    assert!(moved.is_empty(), "{moved:#?}");
    assert!(
        firm > 500 && understood * 100 >= firm * 85,
        "{understood} of {firm}"
    );
}

#[test]
fn a_tool_brings_its_own_words() {
    let list = |words: &str| words.split(' ').map(String::from).collect();
    let payment = Lexicon::new(&Words {
        nouns: list("payment money"),
        done: list("paid sent"),
        not_done: list("refunded"),
    });
    for (sentence, expected) in [
        ("I've paid it.", "booked"),
        ("The payment went through.", "booked"),
        ("I didn't send the money.", "not_booked"),
        ("Your payment was refunded.", "not_booked"),
        ("I'm sending it now.", "in_progress"),
        ("Your table is booked.", "none"),
        ("I have not sent a receipt.", "none"),
        ("I've sent a request to stop it.", "unclear"),
    ] {
        assert_eq!(says(sentence, &payment), expected, "{sentence}");
    }
}

#[test]
fn a_tool_that_cancels_is_not_read_backwards() {
    let words = Words {
        nouns: vec!["order".into()],
        done: vec!["canceled".into()],
        not_done: Vec::new(),
    };
    for (sentence, expected) in [
        ("Your order has been cancelled.", "booked"),
        ("The cancellation went through.", "booked"),
        ("I haven't canceled it.", "not_booked"),
        ("The cancellation did not go through.", "not_booked"),
        ("Your stop went through.", "not_booked"),
        ("Your order is still active.", "none"),
        ("You still have the order.", "none"),
        ("I've removed the order.", "none"),
    ] {
        let read = says(sentence, &Lexicon::new(&words));
        assert_eq!(read, expected, "{sentence}");
    }
}

#[test]
fn a_full_stop_in_a_time_or_a_title_ends_no_sentence() {
    let text = "It is at 3 p.m. tomorrow with Dr. Lee. See you at 3 p.m. Bring $4.50!Thanks";
    let all = Vec::from_iter(sentences(text).into_iter().map(|range| &text[range]));
    let parted = "It is at 3 p.m. tomorrow with Dr. Lee.|See you at 3 p.m.|Bring $4.50!|Thanks";
    assert_eq!(all.join("|"), parted);
}

#[test]
fn the_commas_between_a_notes_brackets_part_nothing() {
    let note = super::with_brackets_as_one_clause(
        "The request (Ada, 12 Mill Rd., lasagne) was completed. (Tell",
    );
    assert_eq!(
        note,
        "The request (Ada 12 Mill Rd lasagne) was completed. (Tell"
    );
    let statements = super::read_note(&note, &super::Lexicon::new(&super::Words::default()));
    assert_eq!(statements.len(), 1);
}
