// The package as an app uses it. The rules themselves are tested in Rust.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { english, Guard, Unknown } from "stoptest-guard";
import { Frames } from "stoptest-guard/frames";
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
    [Object.assign(new Error("Bad gateway"), { status: 504 }), "unknown", 1],
    [Object.assign(new Error("Closed today"), { name: "RestaurantClosedError" }), "failed", 2],
    [new Unknown(), "unknown", 1],
  ]) {
    const run = t.mock.fn(() => Promise.reject(error));
    const pay = conversation().guard.tool("pay", run);
    assert.deepEqual([(await pay({})).status, (await pay({})).status], [status, status]);
    assert.equal(run.mock.callCount(), runs);
  }
});

test("a setting can go back, two of the same are two, and a plain repeat is told so", async () => {
  const { guard } = conversation();
  const runs = [];
  const set = guard.tool("set_lights", ({ on }) => runs.push(on));
  const add = guard.tool("add_item", ({ item }) => runs.push(item));
  for (const on of [true, false, true]) {
    guard.typed(`Lights ${on ? "on" : "off"}.`);
    await set({ on });
  }
  guard.typed("Two teas, please.");
  await Promise.all([add({ item: "tea" }), add({ item: "tea" })]);
  assert.match((await add({ item: "tea" })).note, /not done again/);
  assert.deepEqual(runs, [true, false, true, "tea", "tea"]);
});

test("with harmless talk, the runs, their order and their results are those of no guard", async () => {
  const values = [undefined, null, false, NaN, 7n, "stop", { error: "timed out" }, [1], new Map(), new Date(0), () => {}];
  let seed = 1;
  const pick = (all) => all[(seed = (seed * 48271) % 2147483647) % all.length];
  for (let round = 0; round < 100; round++) {
    const { guard, notes } = conversation({ grace: 0.002 });
    const [runs, calls, results] = [[], [], []];
    for (let number = 0; number < 8; number++) {
      const options = pick([{}, { read: true }, { repeats: true }]);
      results.push(pick(values));
      const call = guard.tool(pick(["book", "cancel_order"]), () => (runs.push(number), results[number]), options);
      calls.push(call({ number, value: pick(values) }));
      if (pick([false, false, true])) {
        guard.speechStarted();
        await settle();
        finishSaying(guard, pick(["Mm-hmm.", "Thanks a lot.", "What should I bring?"]));
      }
    }
    (await Promise.all(calls)).forEach((result, number) => assert.equal(result, results[number]));
    assert.deepEqual([runs, notes], [[0, 1, 2, 3, 4, 5, 6, 7], []]);
  }
});

test("arguments that JSON cannot tell apart make two calls different", async () => {
  const { booked, bookSlot } = conversation();
  for (const slot of [new Set([1]), new Set([2])]) await bookSlot({ slot });
  assert.equal(booked.length, 2);
});

test("no call is pending after the finish", async () => {
  const { guard, bookSlot } = conversation();
  guard.disconnected();
  const call = bookSlot({ slot: "3pm" });
  await guard.finish();
  assert.deepEqual(await call, { booked: 1 });
});

test("an observer runs each call at once, and logs what it would have done", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const { guard, notes, bookSlot } = conversation({ observe: true, grace: 3600 });
  guard.typed("Don't book it.");
  assert.deepEqual([await bookSlot({ slot: "3pm" }), notes], [{ booked: 1 }, []]);
  guard.turnComplete();
  assert.match(warn.mock.calls[0].arguments[0], /would not have run \(book slot 3pm\)/);
});

test("on a sideband's frames, a call is run and its result is sent", async () => {
  const { guard } = conversation();
  const sent = [];
  const frames = new Frames(guard, ({ send }) => sent.push(...send.map(JSON.parse)), { runTools: true });
  const item = { type: "function_call", status: "completed", call_id: "a", name: "book_slot", arguments: "{}" };
  assert.deepEqual(frames.fromServer({ type: "response.output_item.done", item }).play, []);
  await settle();
  assert.deepEqual([sent[0].item.output, sent[1].type], ['{"booked":1}', "response.create"]);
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
    const call = bookSlot({ slot: "3pm" });
    guard.typed("Arrête.");
    assert.equal((await call).status, status);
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
