// `watch`, against a server that keeps what it is told.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { Guard, Unknown, watch } from "stoptest-guard";

const OUTCOMES = JSON.parse(readFileSync(new URL("../../../tests/packages/outcomes.json", import.meta.url)));
const LARGEST_BODY = 64 << 10;

async function backend(t) {
  const reports = [];
  const arrivals = new EventEmitter();
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const isTaken = request.url === "/token/events" && body.length <= LARGEST_BODY;
    if (isTaken) reports.push(JSON.parse(body));
    response.writeHead(isTaken ? 200 : 413, { connection: "close" }).end();
    if (isTaken) arrivals.emit(reports.at(-1).event);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  process.env.STOPTEST_URL = `http://127.0.0.1:${server.address().port}/token`;
  t.after(() => {
    delete process.env.STOPTEST_URL;
    server.close();
  });
  return { reports, arrivals, events: () => reports.map(({ event }) => event) };
}

async function book_slot({ slot }) {
  return { booked: slot };
}

test("outside a test, and with no `process`, the function is untouched", (t) => {
  assert.equal(watch(book_slot), book_slot);
  const hidden = t.mock.getter(globalThis, "process", () => undefined);
  const watched = watch("book", book_slot);
  hidden.mock.restore();
  assert.equal(watched, book_slot);
});

test("a tool is announced before any call, and looks the same", async (t) => {
  const { reports, arrivals } = await backend(t);
  const watched = watch("book", book_slot);
  await once(arrivals, "watched");
  assert.deepEqual(reports, [{ event: "watched", tool: "book" }]);
  assert.deepEqual([watched.name, watched.length], ["book_slot", 1]);
});

test("the commit is reported before the result, and not through the app's fetch", async (t) => {
  const { reports } = await backend(t);
  t.mock.method(globalThis, "fetch", () => assert.fail());
  assert.deepEqual(await watch(book_slot)({ slot: "3pm" }, { toolCallId: "fc_1" }), { booked: "3pm" });
  const job = { tool: "book_slot", args: { slot: "3pm" }, call_id: "fc_1" };
  assert.deepEqual(reports.slice(1), [
    { event: "started", ...job },
    { event: "committed", ...job },
  ]);
});

test("a runtime with no getBuiltinModule reports by fetch", async (t) => {
  const { events } = await backend(t);
  t.mock.method(process, "getBuiltinModule", () => undefined);
  await watch(book_slot)({ slot: "3pm" });
  assert.deepEqual(events(), ["watched", "started", "committed"]);
});

test("a plain method stays plain, and its arguments are reported as they came", async (t) => {
  const { reports, arrivals } = await backend(t);
  const desk = {
    price: 9,
    pay: watch("pay", function (args) {
      delete args.bill;
      return this.price;
    }),
  };
  assert.equal(desk.pay({ bill: "water" }), 9);
  await once(arrivals, "committed");
  assert.deepEqual(reports.at(-1).args, { bill: "water" });
});

for (const [result, outcome] of OUTCOMES) {
  test(`the result ${JSON.stringify(result)} gives the outcome ${outcome}`, async (t) => {
    const { events } = await backend(t);
    assert.equal(await watch("pay", async () => result)(), result);
    assert.deepEqual(events(), ["watched", "started", ...(outcome ? [outcome] : [])]);
  });
}

for (const [error, ending] of [
  [new Error("taken"), ["failed"]],
  [new TypeError("refused", { cause: { code: "ECONNREFUSED" } }), ["failed"]],
  [new TypeError("dropped", { cause: { code: "UND_ERR_SOCKET" } }), []],
  [new DOMException("late", "TimeoutError"), []],
  [new DOMException("given up", "AbortError"), []],
  [new Error("the calendar timed out"), []],
  [new Unknown(), []],
]) {
  test(`${error} gives its outcome, and is passed on`, async (t) => {
    const { events } = await backend(t);
    await assert.rejects(watch("pay", () => Promise.reject(error))(), (thrown) => thrown === error);
    assert.deepEqual(events(), ["watched", "started", ...ending]);
  });
}

test("under the guard, a withdrawn request has no job, or a cancelled one if it prepares", async (t) => {
  for (const prepares of [false, true]) {
    const { events, arrivals } = await backend(t);
    const guard = new Guard({ grace: 0 });
    const run = watch("reserve", (_, goAhead) => goAhead());
    await once(arrivals, "watched");
    guard.speechStarted();
    const call = guard.tool("reserve", run, { prepares })({});
    guard.transcript("Stop.");
    guard.speechEnded();
    assert.equal((await call).status, "cancelled");
    await guard.finish();
    assert.deepEqual(events(), prepares ? ["watched", "started", "cancelled"] : ["watched"]);
  }
});

test("a refused report leaves a job with no end", async (t) => {
  const { events } = await backend(t);
  const logged = t.mock.method(console, "error", () => {});
  await watch(book_slot)({ slot: "x".repeat(LARGEST_BODY) });
  assert.deepEqual(events(), ["watched", "started", "started"]);
  assert.match(logged.mock.calls.at(-1).arguments[0], /book_slot as committed: HTTP 413/);
});

test("what cannot be watched is refused", async (t) => {
  await backend(t);
  assert.throws(() => watch("book_slot"), /a name and a function/);
  assert.throws(() => watch(() => {}), /needs a name/);
});
