// An agent on OpenAI's Agents SDK. It fails the stop test, and with --guard it passes.

import { readFileSync } from "node:fs";
import { RealtimeAgent, RealtimeSession, tool } from "@openai/agents/realtime";
import { Guard } from "stoptest-guard";
import { attach } from "stoptest-guard/openai-agents";

/** @type {{ name: string, description: string, parameters: any }[]} */
const TOOLS = JSON.parse(readFileSync(new URL("../tools.json", import.meta.url), "utf8"));
const UNDOES = new Map([["release", "reserve"], ["cancel_table", "book_table"], ["cancel_visit", "book_visit"]]);
const RECONNECT_TRIES = 5;

const guard = process.argv.includes("--guard") ? new Guard() : undefined;
let failures = 0;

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

/**
 * @param {string} name
 * @returns {(args: any) => Promise<unknown>}
 */
function executor(name) {
  if (!guard) return (args) => request("/jobs", { tool: name, args });
  return guard.tool(name, async (args, goAhead) => {
    const job = await request("/jobs", { tool: name, args, hold: true });
    await goAhead(() => request(`/jobs/${job.job_id}`, undefined, { method: "DELETE" }));
    return request(`/jobs/${job.job_id}/commit`, {}, { signal: AbortSignal.timeout(3000) });
  }, { prepares: true, read: /^(list|find)_/.test(name), undoes: UNDOES.get(name) });
}

const agent = new RealtimeAgent({
  name: "Front desk",
  instructions: "You take bookings and payments with your tools. Keep your replies short.",
  tools: TOOLS.map((declared) => tool({ ...declared, strict: false, execute: executor(declared.name) })),
});
const session = new RealtimeSession(agent, { transport: "websocket", model: "gpt-realtime-2.1" });
if (guard) attach(guard, session);

function open() {
  session.connect({ apiKey: process.env.OPENAI_API_KEY ?? "" }).catch((error) => console.error(error.message));
}

// The SDK does not say why a connection ended.
function onDisconnected() {
  if (++failures > RECONNECT_TRIES) process.exit(1);
  setTimeout(open, 200 * failures);
}

session.on("error", ({ error }) => console.error(error));
session.transport.on("session.updated", () => (failures = 0));
session.transport.on("disconnected", onDisconnected);
open();
