/**
 * Takes the place of `ai.live.connect`. To reconnect, call it again with the same guard.
 *
 * It runs and answers the calls to the guard's tools, and `onmessage` gets the rest. The model's speech
 * comes there only when it is fit to play, and `interrupted` tells you to clear your speaker. Both
 * transcriptions are turned on, since the guard goes by them.
 * @param {Guard} guard
 * @param {GoogleGenAI} ai
 * @param {LiveConnectParameters} params
 * @returns {Promise<Session>}
 */
export function connect(guard: Guard, ai: GoogleGenAI, params: LiveConnectParameters): Promise<Session>;
import type { Guard } from "./guard.js";
import type { GoogleGenAI } from "@google/genai";
import type { LiveConnectParameters } from "@google/genai";
import type { Session } from "@google/genai";
