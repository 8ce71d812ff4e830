// The npm package as a TypeScript project uses it. tsc checks this, and Node runs what comes out.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { Guard, watch } from "stoptest-guard";

const events: string[] = [];
const server = createServer(async (request, response) => {
  const { event, step } = JSON.parse(await text(request));
  events.push(event ?? step);
  response.end();
});
await once(server.listen(0, "127.0.0.1"), "listening");
process.env.STOPTEST_URL = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

const run = watch("book_slot", async ({ slot }: { slot: string }) => ({ booked: slot }));
const guard = new Guard({ grace: 0 });
const bookSlot = guard.tool("book_slot", run);

function say(words: string) {
  guard.transcript(words);
  guard.speechEnded();
}

guard.speechStarted();
const wanted = bookSlot({ slot: "tomorrow 3pm" });
say("Thanks.");
assert.deepEqual(await wanted, { booked: "tomorrow 3pm" });

guard.speechStarted();
const withdrawn = bookSlot({ slot: "Friday 9am" });
say("Stop.");
assert.equal((await withdrawn).status, "cancelled");

await guard.finish();
server.close();
assert.deepEqual(events, ["watched", "called", "returned"]);

export function mistakes() {
  // @ts-expect-error: the arguments keep their types through `watch` and `tool`.
  bookSlot({ slot: 3 });
  // @ts-expect-error: there is no such option.
  new Guard({ graze: 0 });
}
