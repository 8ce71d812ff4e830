// The guard on the Live sessions of @google/genai.

import { behaviorsOf, report } from "./gemini.js";
import { refusal, responseBody } from "./job.js";

/** @import { FunctionCall, GoogleGenAI, LiveConnectParameters, LiveServerMessage, Session } from "@google/genai" */
/** @import { Guard } from "./guard.js" */
/** @import { Call } from "./job.js" */

/** Messages that wait for playback to resume: many minutes of speech. */
const MOST_WAITING = 4096;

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
  const link = new SessionLink(guard, params);
  const config = { inputAudioTranscription: {}, outputAudioTranscription: {}, ...params.config };
  const callbacks = {
    ...params.callbacks,
    onmessage: (/** @type {LiveServerMessage} */ message) => link.onMessage(message),
    onclose: (/** @type {any} */ event) => {
      if (guard.isAttachedTo(link)) guard.disconnected();
      params.callbacks.onclose?.(event);
    },
  };
  const session = await ai.live.connect({ ...params, config, callbacks });
  link.open(session);
  return reportingSends(guard, session);
}

class SessionLink {
  /** @type {Session | undefined} */
  #session;
  #isSetUp = false;
  /** @type {LiveServerMessage[] | undefined} */
  #withheld;
  /**
   * The last message of speech that the app got, unless it has been told to clear its speaker since.
   * @type {LiveServerMessage | undefined}
   */
  #playing;
  /** @type {string[]} */
  #seenIds = [];
  #guard;
  #params;
  #behaviors;

  /**
   * @param {Guard} guard
   * @param {LiveConnectParameters} params
   */
  constructor(guard, params) {
    this.#guard = guard;
    this.#params = params;
    this.#behaviors = behaviorsOf(params.config?.tools);
  }

  /** @param {Session} session */
  open(session) {
    this.#session = session;
    this.#attachIfReady();
  }

  /** A resume may still be refused after the socket has opened. */
  #attachIfReady() {
    if (!this.#session || !this.#isSetUp) return;
    this.#guard.attach(this);
    this.#guard.connected({ resumed: Boolean(this.#params.config?.sessionResumption?.handle) });
  }

  /** @param {LiveServerMessage} message */
  onMessage(message) {
    if (message.setupComplete && !this.#isSetUp) {
      this.#isSetUp = true;
      this.#attachIfReady();
    }
    const content = message.serverContent;
    if (content?.interrupted) this.#forgetSpeech();
    report(this.#guard, message);
    if (message.toolCall) {
      const functionCalls = message.toolCall.functionCalls?.filter((call) => !this.#take(call));
      message.toolCall = functionCalls?.length ? { functionCalls } : undefined;
    }
    if (!content?.modelTurn && !content?.outputTranscription) return this.#passOn(message);
    if (!this.#withheld) return this.#play(message);
    const { modelTurn, outputTranscription, ...rest } = content;
    if (this.#withheld.length < MOST_WAITING) {
      this.#withheld.push(like(message, { serverContent: { modelTurn, outputTranscription } }));
    }
    this.#passOn(like(message, { ...message, serverContent: rest }));
  }

  /**
   * Gives the guard a call, unless that is for a tool which the app answers itself.
   * @param {FunctionCall} functionCall
   */
  #take({ id, name = "", args = {} }) {
    const marked = this.#guard.callTo(name, args);
    if (!marked && this.#behaviors.has(name)) return false;
    if (id && this.#seenIds.includes(id)) return true;
    if (id) this.#seenIds = [...this.#seenIds.slice(-MOST_WAITING), id];
    const call = marked ?? refusal(name, `There is no tool named ${name}.`);
    void this.#guard.start({ ...call, id, behavior: this.#behaviors.get(name), model: this.#params.model });
    return true;
  }

  /** @param {LiveServerMessage} message */
  #passOn(message) {
    this.#params.callbacks.onmessage(message);
  }

  /** @param {LiveServerMessage} message */
  #play(message) {
    this.#playing = message;
    this.#passOn(message);
  }

  #forgetSpeech() {
    this.#playing = undefined;
    this.#withheld &&= [];
  }

  /** @param {string} text */
  sendNote(text) {
    this.#session?.sendClientContent({ turns: [{ role: "user", parts: [{ text }] }], turnComplete: true });
  }

  /**
   * @param {Call} call
   * @param {any} result
   */
  respond({ id, name }, result) {
    this.#session?.sendToolResponse({ functionResponses: [{ id, name, response: responseBody(result) }] });
  }

  holdPlayback() {
    this.#withheld ??= [];
  }

  dropPlayback() {
    if (this.#playing) this.#passOn(like(this.#playing, { serverContent: { interrupted: true } }));
    this.#forgetSpeech();
  }

  resumePlayback() {
    const withheld = this.#withheld ?? [];
    this.#withheld = undefined;
    for (const message of withheld) this.#play(message);
  }
}

/**
 * A message with these fields, and the SDK's own getters, such as `data`.
 * @param {LiveServerMessage} message
 * @param {Partial<LiveServerMessage>} fields
 * @returns {LiveServerMessage}
 */
function like(message, fields) {
  return Object.assign(Object.create(Object.getPrototypeOf(message)), fields);
}

/**
 * The SDK's session, by which the guard also learns what the app sends.
 * @param {Guard} guard
 * @param {Session} session
 * @returns {Session}
 */
function reportingSends(guard, session) {
  /** @type {Session} */
  const guarded = Object.create(session);
  guarded.sendClientContent = (params) => {
    session.sendClientContent(params);
    const text = textOf([params.turns].flat().at(-1));
    if (text && params.turnComplete !== false) guard.typed(text);
  };
  guarded.sendRealtimeInput = (params) => {
    session.sendRealtimeInput(params);
    if (params.text) guard.typed(params.text);
    if (params.activityStart) guard.speechStarted();
    if (params.activityEnd) guard.speechEnded();
  };
  return guarded;
}

/**
 * The user's text in a turn, a part or a string.
 * @param {any} turn
 * @returns {string}
 */
function textOf(turn) {
  if (typeof turn === "string") return turn;
  if (!turn || turn.role === "model") return "";
  return turn.parts ? turn.parts.map(textOf).join(" ") : (turn.text ?? "");
}
