// `watch`, against a server that keeps what it is told.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { MessageChannel, Worker, receiveMessageOnPort } from "node:worker_threads";
import { Guard, watch } from "stoptest-guard";

const LARGEST_BODY = 64 << 10;
// On a thread of its own, since a plain function blocks this one while it reports.
const SERVER = `
const { parentPort, workerData: { port, statuses } } = require("node:worker_threads");
const server = require("node:http").createServer(async (request, response) => {
  const body = await require("node:stream/consumers").text(request);
  const { run, ...report } = JSON.parse(body);
  const isTaken = request.url === (run ? "/token/watch" : "/token/events") && body.length <= ${LARGEST_BODY};
  if (isTaken) port.postMessage(report);
  response.writeHead(statuses[report.step] ?? 200, { connection: "close" }).end();
  parentPort.postMessage("answered");
});
server.listen(0, "127.0.0.1", () => parentPort.postMessage(server.address().port));`;

async function backend(t, statuses = {}) {
  const { port1, port2 } = new MessageChannel();
  const worker = new Worker(SERVER, { eval: true, workerData: { port: port2, statuses }, transferList: [port2] });
  const [port] = await once(worker, "message");
  process.env.STOPTEST_URL = `http://127.0.0.1:${port}/token`;
  t.after(() => {
    delete process.env.STOPTEST_URL;
    port1.close();
    return worker.terminate();
  });
  const all = [];
  const reports = () => {
    for (let next; (next = receiveMessageOnPort(port1)); ) all.push(next.message);
    return all;
  };
  const steps = () => reports().flatMap(({ step }) => step ?? []);
  return { reports, steps, answered: () => once(worker, "message") };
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
  const { reports, answered } = await backend(t);
  const watched = watch("book", book_slot);
  await answered();
  assert.deepEqual(reports(), [{ event: "watched", tool: "book" }]);
  assert.deepEqual([watched.name, watched.length], ["book_slot", 1]);
});

test("the result is reported as it is before it is returned, and not through the app's fetch", async (t) => {
  const { reports } = await backend(t);
  t.mock.method(globalThis, "fetch", () => assert.fail());
  assert.deepEqual(await watch(book_slot)({ slot: "3pm" }, { toolCallId: "fc_1" }), { booked: "3pm" });
  assert.deepEqual(reports().slice(1), [
    { step: "called", tool: "book_slot", args: { slot: "3pm" }, call_id: "fc_1" },
    { step: "returned", result: { booked: "3pm" } },
  ]);
});

test("a runtime with no getBuiltinModule reports by fetch", async (t) => {
  const { steps } = await backend(t);
  t.mock.method(process, "getBuiltinModule", () => undefined);
  await watch(book_slot)({ slot: "3pm" });
  assert.deepEqual(steps(), ["called", "returned"]);
});

test("a plain method stays plain, and its arguments are reported as they came", async (t) => {
  const { reports, steps } = await backend(t);
  const desk = {
    price: 9,
    pay: watch("pay", function (args) {
      delete args.bill;
      return this.price;
    }),
  };
  assert.equal(desk.pay({ bill: "water" }), 9);
  assert.deepEqual(steps(), ["called", "returned"]);
  assert.deepEqual(reports().find(({ step }) => step).args, { bill: "water" });
  await watch(book_slot)({}); // so that no report is left under way
});

test("an error is reported with its causes, and passed on", async (t) => {
  const { reports } = await backend(t);
  const error = new TypeError("dropped", { cause: { code: "UND_ERR_SOCKET", message: "closed" } });
  await assert.rejects(watch("pay", () => Promise.reject(error))(), (thrown) => thrown === error);
  const { names, message } = reports().find(({ step }) => step === "raised");
  assert.deepEqual([names[0], names.at(-1), message], ["TypeError", "UND_ERR_SOCKET", "dropped closed"]);
});

for (const [statuses, error, runs] of [
  [{ called: 500 }, { code: "ECONNREFUSED" }, 0],
  [{ returned: 504 }, { name: "TimeoutError" }, 1],
]) {
  test(`the staged fault ${JSON.stringify(statuses)} is thrown`, async (t) => {
    await backend(t, statuses);
    let ran = 0;
    await assert.rejects(watch("pay", async () => ++ran)(), error);
    assert.equal(ran, runs);
  });
}

test("under the guard, a withdrawn request has no run, or one that ends so if it prepares", async (t) => {
  for (const prepares of [false, true]) {
    const { steps, answered } = await backend(t);
    const guard = new Guard({ grace: 0 });
    const run = watch("reserve", async (_, goAhead) => goAhead());
    await answered();
    guard.speechStarted();
    const call = guard.tool("reserve", run, { prepares })({});
    guard.transcript("Stop.");
    guard.speechEnded();
    assert.equal((await call).status, "cancelled");
    await guard.finish();
    assert.deepEqual(steps(), prepares ? ["called", "raised"] : []);
  }
});

test("a run is reported however large its arguments and its result", async (t) => {
  const { steps } = await backend(t);
  await watch(book_slot)({ slot: "x".repeat(LARGEST_BODY) });
  assert.deepEqual(steps(), ["called", "returned"]);
});

test("what cannot be watched is refused", async (t) => {
  await backend(t);
  assert.throws(() => watch("book_slot"), /a name and a function/);
  assert.throws(() => watch(() => {}), /needs a name/);
});
