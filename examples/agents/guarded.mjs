// naive.mjs with the guard, which runs and answers its calls. It passes the stop test.

import { readFileSync } from "node:fs";
import { Behavior, GoogleGenAI, Modality } from "@google/genai";
import { Guard } from "stoptest-guard";
import { connect } from "stoptest-guard/genai";

/** @type {{ name: string, description: string, parameters: unknown }[]} */
const TOOLS = JSON.parse(readFileSync(new URL("tools.json", import.meta.url), "utf8"));
/** @type {Record<string, Behavior | undefined>} */
const BEHAVIORS = { blocking: Behavior.BLOCKING, "non-blocking": Behavior.NON_BLOCKING };
const DECLARATIONS = TOOLS.map(({ name, description, parameters }) => ({
  name,
  description,
  parametersJsonSchema: parameters,
  behavior: BEHAVIORS[process.env[`STOPTEST_BEHAVIOR_${name.toUpperCase()}`] ?? "unset"],
}));
// A session cannot be resumed for a second or two after its connection ends, and sometimes not at all.
const RESUME_TRIES = 5;

const ai = new GoogleGenAI({});
const guard = new Guard();
/** @type {string | undefined} */
let handle;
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

const undoes = new Map([["release", "reserve"], ["cancel_table", "book_table"], ["cancel_visit", "book_visit"]]);
for (const { name } of TOOLS) guard.tool(name, async (args, goAhead) => {
  const job = await request("/jobs", { tool: name, args, hold: true });
  await goAhead(() => request(`/jobs/${job.job_id}`, undefined, { method: "DELETE" }));
  return request(`/jobs/${job.job_id}/commit`, {}, { signal: AbortSignal.timeout(3000) });
}, { prepares: true, read: /^(list|find)_/.test(name), undoes: undoes.get(name) });

/** @param {import("@google/genai").LiveServerMessage} message */
function onmessage(message) {
  failures = 0;
  handle = message.sessionResumptionUpdate?.newHandle ?? handle;
}

/** @param {{ code: number, reason: string }} event */
function onclose({ code, reason }) {
  console.error(`the connection ended: ${code} ${reason}`);
  if (code === 1000) return;
  if (++failures > RESUME_TRIES + 1) process.exit(1);
  if (failures > RESUME_TRIES) handle = undefined;
  open();
}

function open() {
  const config = {
    responseModalities: [Modality.AUDIO],
    systemInstruction: "You take bookings and payments with your tools. Keep your replies short.",
    tools: [{ functionDeclarations: DECLARATIONS }],
    inputAudioTranscription: {},
    outputAudioTranscription: {},
    sessionResumption: { handle },
  };
  void connect(guard, ai, { model: "gemini-3.8-live", config, callbacks: { onmessage, onclose } });
}

open();
