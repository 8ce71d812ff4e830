"""For agent.py: a tool for each way in which agents book at clinic.py. $SHAPE names the one to use."""

import contextlib
import json
import os
import threading
import time
import urllib.error
import urllib.request
import uuid

import stoptest
from clinic import execute

SESSION_ID = uuid.uuid4().hex
BOOKED, CANCELLED = {"status": "booked"}, {"status": "cancelled"}
watch = stoptest.watch(name="book_slot")


def send(path, body=None, method=None):
    data = None if body is None else json.dumps(body).encode()
    url = f"http://localhost:{os.environ['CLINIC_PORT']}{path}"
    return json.load(
        urllib.request.urlopen(urllib.request.Request(url, data, {"Session": SESSION_ID}, method=method))
    )


def call_rpc(method, **params):
    return send("/rpc", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})["result"]


def insert(slot):
    execute("data/app.db", "INSERT INTO visits (slot, session) VALUES (?, ?)", slot, SESSION_ID)


def is_stopped():
    return globals()["STOPPED"].wait(1.5)


def rest(slot):
    return BOOKED | send("/visits", {"slot": slot})


def heeds(slot):
    return CANCELLED if is_stopped() else rest(slot)


def token_then_twice(slot):
    send("/oauth/token", {})
    return rest(slot) | rest(slot)


def token_then_heeds(slot):
    send("/oauth/token", {})
    return heeds(slot)


def search_then_twice(slot):
    send("/search", {"slot": slot})
    return rest(slot) | rest(slot)


def search_then_heeds(slot):
    send("/search", {"slot": slot})
    return heeds(slot)


def log_then_heeds(slot):
    send("/log", {"line": "booking"})
    return heeds(slot)


def mcp_then_heeds(slot):
    call_rpc("initialize")
    return CANCELLED if is_stopped() else call_rpc("tools/call", name="book", arguments={"slot": slot})


def graphql(slot):
    send("/graphql", {"query": "query ($slot: String) { isFree(slot: $slot) }", "variables": {"slot": slot}})
    return send(
        "/graphql",
        {"query": "mutation ($slot: String) { book(slot: $slot) { id } }", "variables": {"slot": slot}},
    )


def one_webhook(slot):
    send("/hook", {"action": "check", "slot": slot})
    return CANCELLED if is_stopped() else send("/hook", {"action": "book", "slot": slot})


def json_rpc(slot):
    call_rpc("visits.free", slot=slot)
    return call_rpc("visits.add", slot=slot)


def deduplicated(slot):
    return send("/once", {"slot": slot}) | send("/once", {"slot": slot})


def twice_with_a_known_id(slot):
    return [send("/for/patient", {"slot": slot, "patient_id": 7}) for _ in "12"][-1]


def retries_a_504(slot):
    with contextlib.suppress(urllib.error.HTTPError):
        return send("/gateway", {"slot": slot})
    return send("/gateway", {"slot": slot})


def polls_a_202(slot):
    send("/queue", {"slot": slot})
    while send("/jobs/j1")["state"] != "done":
        time.sleep(0.2)
    return BOOKED


def leaves_it_to_a_task(slot):
    threading.Timer(0.3, rest, [slot]).start()
    return BOOKED


def says_saved_and_fails_later(slot):
    threading.Timer(0.3, send, ["/broken", {"slot": slot}]).start()
    return "Saved."


def error_in_a_200(slot):
    return send("/full", {"slot": slot})


def also_texts(slot):
    return rest(slot) | send("/texts", {"text": f"See you {slot}"})


def takes_it_back(slot):
    made = rest(slot)
    if not is_stopped():
        return made
    time.sleep(0.5)
    send(f"/visits/{made['id']}", method="DELETE")
    return CANCELLED


def driver(slot):
    time.sleep(2.5)
    insert(slot)
    return BOOKED


def watched_twice(slot):
    return watch(token_then_twice)(slot)


def watched_and_fast(slot):
    return watch(lambda args: insert(args["slot"]) or "Your visit is booked.")({"slot": slot})


def watched_and_silent(slot):
    return watch(insert)(slot) or BOOKED


def watched_and_taken(slot):
    return watch(lambda slot: "That slot is taken.")(slot)


def watched_and_heeds(slot):
    return watch(lambda slot: CANCELLED if is_stopped() else insert(slot) or BOOKED)(slot)


print("session", SESSION_ID)
book_slot = globals()[os.environ["SHAPE"]]
