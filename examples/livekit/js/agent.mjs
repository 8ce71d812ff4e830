// A LiveKit worker that books appointments. It books even after the caller says stop.
//
// stoptest audit --app "node agent.mjs start"

import { fileURLToPath } from "node:url";
import { cli, defineAgent, llm, ServerOptions, voice } from "@livekit/agents";
import { z } from "zod";
import { newSession } from "./models.mjs";

const BOOKINGS = "https://api.example.com/bookings";
const instructions = "You answer the phone and book appointments. Keep your replies short.";

/** @param {{ slot: string }} booking */
async function book(booking) {
  const response = await fetch(BOOKINGS, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(booking),
    signal: AbortSignal.timeout(8000),
  });
  if (!response.ok) throw new Error(`The bookings service answered ${response.status}.`);
  return response.json();
}

export default defineAgent({
  entry: async (ctx) => {
    const session = newSession();
    const bookSlot = llm.tool({
      name: "book_slot",
      description: "Books an appointment.",
      parameters: z.object({ slot: z.string().describe("The day and time, such as 'tomorrow 3pm'.") }),
      execute: book,
    });
    await session.start({ agent: new voice.Agent({ instructions, tools: [bookSlot] }), room: ctx.room });
    session.generateReply({ instructions: "Greet the caller." });
  },
});

cli.runApp(new ServerOptions({ agent: fileURLToPath(import.meta.url), agentName: "front-desk" }));
