/**
 * Guards the tools of `session` whose `execute` is a `guard.tool`. Call it before `session.connect`. To
 * reconnect, connect that session again, or attach the same guard to a new one.
 *
 * The `audio` event gives the model's speech only when it is fit to play, and `audio_interrupted` tells you
 * to clear your speaker. Input transcription is kept on, since the guard goes by it.
 * @param {Guard} guard
 * @param {Pick<RealtimeSession, "transport">} session
 */
export function attach(guard: Guard, session: Pick<RealtimeSession, "transport">): void;
import type { Guard } from "./guard.js";
import type { RealtimeSession } from "@openai/agents/realtime";
