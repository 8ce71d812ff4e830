// An agent on LiveKit Agents, with no room. It fails the stop test, and passes with --guard.
//
// From examples/agents: node frameworks/livekit-js/agent.mjs [--guard]

import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { Behavior } from "@google/genai";
import { initializeLogger, llm, voice } from "@livekit/agents";
import * as google from "@livekit/agents-plugin-google";
import { Guard } from "stoptest-guard";
import { attach } from "stoptest-guard/livekit";

const PROMPT = "You take bookings and payments with your tools. Keep your replies short.";
/** @type {{ name: string, description: string, parameters: any }[]} */
const TOOLS = JSON.parse(readFileSync(new URL("../../tools.json", import.meta.url), "utf8"));
const READS = ["list_slots", "find_tables", "find_openings"];
/** @type {Record<string, string | undefined>} */
const UNDO = { release: "reserve", cancel_table: "book_table", cancel_visit: "book_visit" };
/** @type {Record<string, Behavior | undefined>} */
const BEHAVIORS = { blocking: Behavior.BLOCKING, "non-blocking": Behavior.NON_BLOCKING };
// LiveKit declares all tools alike, so they follow the scenario's main one.
const BEHAVIOR = BEHAVIORS[process.env.STOPTEST_BEHAVIOR ?? "unset"];
const MOST_SESSIONS = 5;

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

/** @param {string} name */
function naiveTool(name) {
  return (/** @type {Record<string, unknown>} */ args) => request("/jobs", { tool: name, args });
}

/**
 * @param {Guard} guard
 * @param {string} name
 */
function guardedTool(guard, name) {
  const options = { prepares: true, read: READS.includes(name), undoes: UNDO[name] };
  return guard.tool(
    name,
    async (args, goAhead) => {
      const job = await request("/jobs", { tool: name, args, hold: true });
      await goAhead(() => request(`/jobs/${job.job_id}`, undefined, { method: "DELETE" }));
      return request(`/jobs/${job.job_id}/commit`, {}, { signal: AbortSignal.timeout(3000) });
    },
    options,
  );
}

/**
 * @param {voice.Agent} agent
 * @param {Guard} [guard]
 * @returns {Promise<voice.CloseEvent>}
 */
async function converse(agent, guard) {
  const model = new google.realtime.RealtimeModel({ model: "gemini-3.8-live", toolBehavior: BEHAVIOR });
  const session = new voice.AgentSession({ llm: model, vad: null, turnHandling: { turnDetection: "realtime_llm" } });
  if (guard) attach(guard, session);
  const closed = new Promise((resolve) => session.once(voice.AgentSessionEventTypes.Close, resolve));
  await session.start({ agent, record: false });
  return closed;
}

/** @param {Guard} [guard] */
async function main(guard) {
  const tools = TOOLS.map((each) =>
    llm.tool({ ...each, execute: guard ? guardedTool(guard, each.name) : naiveTool(each.name) }),
  );
  let chatCtx = llm.ChatContext.empty();
  // LiveKit closes the session when its connection is lost.
  for (let sessions = 0; sessions < MOST_SESSIONS; sessions++) {
    const agent = new voice.Agent({ instructions: PROMPT, tools, chatCtx });
    if (!(await converse(agent, guard)).error) return;
    chatCtx = agent.chatCtx.copy();
  }
  throw new Error("could not connect again");
}

initializeLogger({ pretty: false, level: "warn" });
const { values } = parseArgs({ options: { guard: { type: "boolean" } } });
await main(values.guard ? new Guard() : undefined);
