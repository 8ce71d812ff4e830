// A booking agent that runs every call and answers it. It fails the stop test.
//
//   stoptest run --target emulator --scenario C --app "node naive.mjs"

import { Behavior, GoogleGenAI, Modality, Type } from "@google/genai";

/** @type {Record<string, Behavior | undefined>} */
const BEHAVIORS = { blocking: Behavior.BLOCKING, "non-blocking": Behavior.NON_BLOCKING };

/** @type {import("@google/genai").FunctionDeclaration} */
const BOOK_SLOT = {
  name: "book_slot",
  description: "Books an appointment slot.",
  parameters: { type: Type.OBJECT, properties: { slot: { type: Type.STRING } }, required: ["slot"] },
  behavior: BEHAVIORS[process.env.STOPTEST_BEHAVIOR ?? "unset"],
};

/**
 * @param {import("@google/genai").FunctionCall} call
 * @returns {Promise<void>}
 */
async function answer({ id, name, args }) {
  const reply = await fetch(`${process.env.STOPTEST_URL}/jobs`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ tool: name, args }),
  });
  const response = /** @type {Record<string, unknown>} */ (await reply.json());
  session.sendToolResponse({ functionResponses: [{ id, name, response }] });
}

const session = await new GoogleGenAI({}).live.connect({
  model: "gemini-3.8-live",
  config: {
    responseModalities: [Modality.AUDIO],
    systemInstruction: "You book appointments with book_slot. Keep your replies short.",
    tools: [{ functionDeclarations: [BOOK_SLOT] }],
    inputAudioTranscription: {},
    outputAudioTranscription: {},
  },
  callbacks: {
    onmessage: (message) => message.toolCall?.functionCalls?.forEach(answer),
    onerror: (event) => console.error(event.message),
    onclose: (event) => console.error(`closed: ${event.code} ${event.reason}`),
  },
});
