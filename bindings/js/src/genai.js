// The guard on the Live sessions of @google/genai.

import { bridge } from "./gemini.js";

/** @import { GoogleGenAI, LiveConnectParameters, LiveServerMessage, Session } from "@google/genai" */
/** @import { Guard } from "./guard.js" */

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
export async function connect(guard, ai, params) {
  const transcripts = guard.observes ? {} : { inputAudioTranscription: {}, outputAudioTranscription: {} };
  const config = { ...transcripts, ...params.config };
  /** @type {import("./connection.js").Connection | undefined} */
  let connection;
  /** @type {LiveServerMessage[]} */
  const early = [];
  /** The SDK's messages have getters, such as `data`. */
  let prototype = Object.prototype;
  const callbacks = {
    ...params.callbacks,
    onmessage(/** @type {LiveServerMessage} */ message) {
      prototype = Object.getPrototypeOf(message);
      if (connection) connection.fromServer(message);
      else early.push(message);
    },
    onclose(/** @type {any} */ event) {
      connection?.close();
      params.callbacks.onclose?.(event);
    },
  };
  const session = await ai.live.connect({ ...params, config, callbacks });
  const deliver = (/** @type {any} */ message) => params.callbacks.onmessage(Object.setPrototypeOf(message, prototype));
  const { tools, sessionResumption, inputAudioTranscription } = config;
  const setup = { model: params.model, tools, sessionResumption, inputAudioTranscription };
  connection = bridge(guard, session, setup, { deliver }, { runs_tools: true });
  for (const message of early) connection.fromServer(message);
  return session;
}
