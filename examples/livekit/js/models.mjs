// The session that $MODEL asks for: gemini, which is the default, or openai.

import { voice } from "@livekit/agents";
import * as google from "@livekit/agents-plugin-google";
import * as openai from "@livekit/agents-plugin-openai";

export function newSession() {
  const llm =
    process.env.MODEL === "openai"
      ? new openai.realtime.RealtimeModel({ model: "gpt-realtime-2.1" })
      : new google.realtime.RealtimeModel({ model: "gemini-3.8-live" });
  return new voice.AgentSession({ llm });
}
