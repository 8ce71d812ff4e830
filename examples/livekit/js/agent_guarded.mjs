// agent.mjs with the guard, and with a new session for one that LiveKit gives up.

import { fileURLToPath } from "node:url";
import { cli, defineAgent, llm, ServerOptions, voice } from "@livekit/agents";
import { Guard } from "stoptest-guard";
import { attach } from "stoptest-guard/livekit";
import { z } from "zod";
import { newSession } from "./models.mjs";

const BOOKINGS = "https://api.example.com/bookings";
const MOST_SESSIONS = 6;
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
    const guard = new Guard();
    const bookSlot = llm.tool({
      name: "book_slot",
      description: "Books an appointment.",
      parameters: z.object({ slot: z.string().describe("The day and time, such as 'tomorrow 3pm'.") }),
      execute: guard.tool("book_slot", book),
    });
    let chatCtx = new llm.ChatContext();
    // LiveKit resumes a lost connection by itself, but closes the session if that is refused.
    for (let number = 0; number < MOST_SESSIONS; number++) {
      const [session, agent] = [newSession(), new voice.Agent({ instructions, tools: [bookSlot], chatCtx })];
      attach(guard, session);
      /** @type {Promise<voice.CloseEvent>} */
      const closed = new Promise((resolve) => session.once(voice.AgentSessionEventTypes.Close, resolve));
      await session.start({ agent, room: ctx.room });
      if (number === 0) session.generateReply({ instructions: "Greet the caller." });
      if (!(await closed).error) return;
      chatCtx = agent.chatCtx.copy();
    }
  },
});

cli.runApp(new ServerOptions({ agent: fileURLToPath(import.meta.url), agentName: "front-desk" }));
