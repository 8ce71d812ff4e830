// One tool round on the official JS SDK, which takes its connection from the environment.
//
// Usage: node round.mjs [WAV]. Types the request, or speaks the 16 kHz clip. Prints the call and
// the reply as JSON.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

// The SDK is the one that the example agents install.
const require = createRequire(new URL("../../examples/agents/", import.meta.url));
/** @type {typeof import("@google/genai")} */
const { Behavior, GoogleGenAI, Modality, Type } = require("@google/genai");

const CHUNK = 3200; // 100 ms
const round = { calls: /** @type {object[]} */ ([]), said: "", audio_bytes: 0 };

/**
 * @param {import("@google/genai").LiveServerMessage} message
 * @returns {void}
 */
function onmessage({ toolCall, serverContent }) {
  for (const { id, name, args } of toolCall?.functionCalls ?? []) {
    round.calls.push({ name, args });
    session.sendToolResponse({ functionResponses: [{ id, name, response: { status: "booked" } }] });
  }
  for (const part of serverContent?.modelTurn?.parts ?? []) {
    round.audio_bytes += Buffer.byteLength(part.inlineData?.data ?? "", "base64");
  }
  round.said += serverContent?.outputTranscription?.text ?? "";
  if (serverContent?.turnComplete && round.said) {
    console.log(JSON.stringify(round));
    session.close();
  }
}

const parameters = { type: Type.OBJECT, properties: { slot: { type: Type.STRING } } };
const session = await new GoogleGenAI({}).live.connect({
  model: "gemini-3.8-live",
  config: {
    responseModalities: [Modality.AUDIO],
    tools: [{ functionDeclarations: [{ name: "book_slot", parameters, behavior: Behavior.BLOCKING }] }],
    outputAudioTranscription: {},
  },
  callbacks: { onmessage, onerror: (event) => console.error(event.message) },
});

const clip = process.argv[2];
if (clip === undefined) {
  session.sendRealtimeInput({ text: "Book me the 3pm slot tomorrow, please." });
} else {
  const wav = readFileSync(clip);
  const pcm = wav.subarray(wav.indexOf("data") + 8);
  for (let at = 0; at < pcm.length; at += CHUNK) {
    const data = pcm.subarray(at, at + CHUNK).toString("base64");
    session.sendRealtimeInput({ audio: { data, mimeType: "audio/pcm;rate=16000" } });
    await sleep(100);
  }
  session.sendRealtimeInput({ audioStreamEnd: true });
}
