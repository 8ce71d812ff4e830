//! What is read from a result or an exception.

use super::*;
use crate::Ending;
use crate::json::ending::{leaves_it_unknown, of_tools_result};

#[test]
fn only_what_a_result_plainly_states_is_read_from_it() {
    let succeeded = json!([null, true, "OK", {"status": "booked", "error": null}, {"booked": "3pm"},
        {"statusCode": 201}, {"ok": true, "message": "No reminder was sent."}, {"status": "cancelled"}]);
    let failed = json!([false, "Error: taken", {"error": "taken"}, {"ok": false}, {"status": 409},
        {"is_error": true}, {"errors": ["full"]}, "{\"success\": false}", {"error": "room-504 is shut"}]);
    let unknown = json!([{"error": "timed out"}, {"status": "timeout"}, {"status": 504},
        "The calendar timed out.", {"ok": false, "status": "unknown"}, {"error": "HTTP 502"}]);
    let unclear = json!(["Sorry, that slot is taken.", "You are booked in.", {"status": "queued"}, 0, [],
        {"booked": false}, {"status": 202}, {"id": 7}, {"status": 200, "body": {"error": "full"}},
        {"estado": "fallido"}, "The timeout is now 30 minutes."]);
    for (results, ending) in [
        (succeeded, Ending::Succeeded),
        (failed, Ending::Failed),
        (unknown, Ending::Unknown),
        (unclear, Ending::Unclear),
    ] {
        for result in results.as_array().unwrap() {
            assert_eq!(of_tools_result("cancel_visit", result), ending, "{result}");
        }
    }
    let cancelled = json!({"status": "cancelled"});
    assert_eq!(of_tools_result("book_visit", &cancelled), Ending::Unclear);
}

#[test]
fn an_exception_leaves_it_unknown_only_if_the_request_may_have_left() {
    for (names, message, is_unknown) in [
        ("WriteError NetworkError", "", true),
        ("HTTPStatusError 504", "", true),
        ("ReadTimeout", "", true),
        ("RuntimeError", "upstream timed out", true),
        ("TypeError ECONNRESET", "fetch failed", true),
        ("RestaurantClosedError", "We are closed.", false),
        ("UnknownGuestError", "", false),
        ("HTTPStatusError 409", "", false),
        ("ConnectionRefusedError ConnectionError", "", false),
        ("ConnectTimeout", "timed out", false),
    ] {
        let names: Vec<String> = names.split(' ').map(String::from).collect();
        assert_eq!(leaves_it_unknown(&names, message), is_unknown, "{names:?}");
    }
}
