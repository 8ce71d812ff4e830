// An agent on OpenAI's SDK that runs every call and answers it. It fails the stop test.

import { readFileSync } from "node:fs";
import { OpenAIRealtimeWS } from "openai/realtime/ws";

/** @type {{ name: string, description: string, parameters: unknown }[]} */
const TOOLS = JSON.parse(readFileSync(new URL("../tools.json", import.meta.url), "utf8"));
/** @type {import("openai/resources/realtime/realtime").RealtimeSessionCreateRequest} */
const SESSION = {
  type: "realtime",
  instructions: "You take bookings and payments with your tools. Keep your replies short.",
  tools: TOOLS.map((tool) => ({ type: "function", ...tool })),
  audio: { input: { transcription: { model: "gpt-live-transcribe" } } },
};
const RECONNECT_TRIES = 5;

let failures = 0;
/** @type {OpenAIRealtimeWS} */
let realtime;

/**
 * @param {string} path
 * @param {unknown} [body]
 * @param {RequestInit} [options]
 * @returns {Promise<any>}
 */
async function request(path, body, options) {
  const reply = await fetch(process.env.STOPTEST_URL + path, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
    ...options,
  });
  if (!reply.ok) throw new Error(`The backend answered ${reply.status}.`);
  return reply.json();
}

/** @param {import("openai/resources/realtime/realtime").ResponseOutputItemDoneEvent} event */
async function answer({ item }) {
  if (item.type !== "function_call" || item.status !== "completed" || !item.call_id) return;
  const job = { tool: item.name, args: JSON.parse(item.arguments) };
  const output = JSON.stringify(await request("/jobs", job).catch(() => ({ error: "That did not work." })));
  realtime.send({
    type: "conversation.item.create",
    item: { type: "function_call_output", call_id: item.call_id, output },
  });
  realtime.send({ type: "response.create" });
}

/**
 * @param {number} code
 * @param {Buffer} reason
 */
function onClose(code, reason) {
  console.error(`the connection ended: ${code} ${reason}`);
  if (code === 1000) return;
  if (++failures > RECONNECT_TRIES) process.exit(1);
  setTimeout(open, 200 * failures);
}

function open() {
  realtime = new OpenAIRealtimeWS({ model: "gpt-realtime-2.1" });
  realtime.on("session.created", () => realtime.send({ type: "session.update", session: SESSION }));
  realtime.on("session.updated", () => (failures = 0));
  realtime.on("response.output_item.done", answer);
  realtime.on("error", (error) => console.error(error.message));
  realtime.socket.on("close", onClose);
}

open();
