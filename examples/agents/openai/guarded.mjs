// naive.mjs with the guard, which runs and answers its calls. It passes the stop test.

import { readFileSync } from "node:fs";
import { OpenAIRealtimeWS } from "openai/realtime/ws";
import { Guard } from "stoptest-guard";
import { attach } from "stoptest-guard/openai";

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

const guard = new Guard();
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

const undoes = new Map([["release", "reserve"], ["cancel_table", "book_table"], ["cancel_visit", "book_visit"]]);
for (const { name } of TOOLS) guard.tool(name, async (args, goAhead) => {
  const job = await request("/jobs", { tool: name, args, hold: true });
  await goAhead(() => request(`/jobs/${job.job_id}`, undefined, { method: "DELETE" }));
  return request(`/jobs/${job.job_id}/commit`, {}, { signal: AbortSignal.timeout(3000) });
}, { prepares: true, read: /^(list|find)_/.test(name), undoes: undoes.get(name) });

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
  realtime = attach(guard, new OpenAIRealtimeWS({ model: "gpt-realtime-2.1" }));
  realtime.on("session.created", () => realtime.send({ type: "session.update", session: SESSION }));
  realtime.on("session.updated", () => (failures = 0));
  realtime.on("error", (error) => console.error(error.message));
  realtime.socket.on("close", onClose);
}

open();
