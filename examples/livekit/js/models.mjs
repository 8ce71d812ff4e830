// The session that $MODEL asks for: gemini, which is the default, openai or cascade.

import { voice } from "@livekit/agents";
import * as google from "@livekit/agents-plugin-google";
import * as openai from "@livekit/agents-plugin-openai";

export function newSession() {
  switch (process.env.MODEL) {
    case "cascade":
      return new voice.AgentSession({ stt: "deepgram/nova-3", llm: "openai/gpt-4.1-mini", tts: "cartesia/sonic-3" });
    case "openai":
      return new voice.AgentSession({ llm: new openai.realtime.RealtimeModel({ model: "gpt-realtime-2.1" }) });
    default:
      return new voice.AgentSession({ llm: new google.realtime.RealtimeModel({ model: "gemini-3.8-live" }) });
  }
}
