// The package as an app uses it. The rules themselves are tested in Rust.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { Engine, english, Guard, Unknown } from "stoptest-guard";
import { connect } from "stoptest-guard/genai";

function conversation(options) {
  const guard = new Guard({ grace: 0, ...options });
  const notes = [];
  const booked = [];
  guard.attach({ sendNote: (text) => notes.push(text) });
  const bookSlot = guard.tool("book_slot", ({ slot }) => ({ booked: booked.push(slot) }));
  return { guard, notes, booked, bookSlot };
}

function finishSaying(guard, words) {
  guard.transcript(words);
  guard.speechEnded();
}

for (const trace of JSON.parse(readFileSync(new URL("../../traces.json", import.meta.url)))) {
  test(`the trace "${trace.name}" gives its actions`, () => {
    const engine = new Engine(trace.settings);
    for (const [now, event, actions] of trace.steps) assert.deepEqual(engine.handle(now, event), actions);
  });
}

test("a plain tool is held while the user speaks, and runs once", async () => {
  const { guard, booked, bookSlot } = conversation();
  guard.speechStarted();
  const calls = Promise.all([bookSlot({ slot: "tomorrow 3pm" }), bookSlot({ slot: "3 PM tomorrow" })]);
  await settle();
  assert.deepEqual(booked, []);
  finishSaying(guard, "Thanks.");
  assert.deepEqual(await calls, [{ booked: 1 }, { booked: 1 }]);
});

test("a preparing tool cleans up after a stop", async () => {
  const { guard } = conversation();
  const steps = [];
  const run = async (_, goAhead) => {
    steps.push("prepared");
    await goAhead(() => steps.push("released"));
    steps.push("committed");
  };
  guard.speechStarted();
  const call = guard.tool("reserve", run, { prepares: true })({});
  finishSaying(guard, "Stop.");
  assert.equal((await call).status, "cancelled");
  await guard.finish();
  assert.deepEqual(steps, ["prepared", "released"]);
});

test("a failure may be tried again, and an unknown outcome may not", async (t) => {
  t.mock.method(console, "error", () => {});
  for (const [error, status, runs] of [
    [new Error("taken"), "failed", 2],
    [new TypeError("fetch failed", { cause: { code: "ECONNREFUSED" } }), "failed", 2],
    [new TypeError("fetch failed", { cause: { code: "UND_ERR_SOCKET" } }), "unknown", 1],
    [new DOMException("late", "TimeoutError"), "unknown", 1],
    [new Unknown(), "unknown", 1],
  ]) {
    const run = t.mock.fn(() => Promise.reject(error));
    const pay = conversation().guard.tool("pay", run);
    assert.deepEqual([(await pay({})).status, (await pay({})).status], [status, status]);
    assert.equal(run.mock.callCount(), runs);
  }
});

test("a classifier may take time, or fail", async (t) => {
  t.mock.method(console, "error", () => {});
  for (const [classifier, status] of [
    [() => settle("stop"), "cancelled"],
    [english, "unconfirmed"],
    [() => "nonsense", "unconfirmed"],
    [() => Promise.reject(new Error()), "unconfirmed"],
  ]) {
    const { guard, bookSlot } = conversation({ classifier });
    guard.typed("Arrête.");
    assert.equal((await bookSlot({ slot: "3pm" })).status, status);
  }
});

test("a bad argument is an ordinary exception, and the guard goes on", async () => {
  const { guard, bookSlot } = conversation();
  for (const mistake of [
    () => new Guard({ grace: -1 }),
    () => new Guard({ grace: NaN }),
    () => new Guard({ graze: 1 }),
    () => new Guard({ classifier: "english" }),
    () => guard.attach({}),
    () => guard.transcript(),
    () => guard.transcript(7),
    () => guard.tool(() => {}),
    () => guard.undone("nothing", {}),
    () => new Engine().handle(NaN, { type: "tick" }),
    () => english(null, ""),
  ]) {
    assert.throws(mistake, TypeError);
  }
  await assert.rejects(bookSlot("3pm"), TypeError);
  assert.deepEqual(await bookSlot({ slot: "half a pair: \ud83d" }), { booked: 1 });
});

test("memory stays flat over thousands of turns", async () => {
  const { guard } = conversation();
  const book = guard.tool("book", () => "booked");
  async function talk(first) {
    for (let number = first; number < first + 2000; number++) {
      guard.speechStarted();
      finishSaying(guard, "Book it.");
      await book({ room: `room-${number}` });
      guard.modelSpoke("It is booked.");
      guard.turnComplete();
    }
    globalThis.gc();
    await settle();
    globalThis.gc();
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  }
  assert.ok((await talk(0)) + 500_000 > (await talk(2000)));
});

test("the SDK's adapter plays only the reply to its note", async () => {
  const { guard, booked } = conversation({ grace: 60 });
  const [sent, played] = [[], []];
  let receive;
  const session = { sendClientContent: () => sent.push("note"), sendToolResponse: () => sent.push("response") };
  const ai = { live: { connect: async ({ callbacks }) => ((receive = callbacks.onmessage), session) } };
  const onmessage = (message) => played.push(message.serverContent?.outputTranscription?.text);
  await connect(guard, ai, { model: "any", callbacks: { onmessage } });
  for (const message of [
    { setupComplete: {} },
    { toolCall: { functionCalls: [{ id: "a", name: "book_slot", args: { slot: "3pm" } }] } },
    { voiceActivity: { type: "ACTIVITY_START" }, serverContent: { interrupted: true } },
    { serverContent: { outputTranscription: { text: "It is booked." }, generationComplete: true } },
    { voiceActivity: { type: "ACTIVITY_END" }, serverContent: { inputTranscription: { text: "Stop." } } },
    { serverContent: { interrupted: true } },
    { serverContent: { outputTranscription: { text: "Nothing is booked." }, turnComplete: true } },
  ]) {
    receive(message);
  }
  assert.deepEqual([booked, sent, played.filter(Boolean)], [[], ["note"], ["Nothing is booked."]]);
});
