// The guard on LiveKit Agents, with its Gemini Live model.
//
// LiveKit still runs each tool. The guard sits on the model's connection, because the plugin keeps voice
// activity, cancellations and reconnects to itself, and holds a response back until its speech has played.

import { randomUUID } from "node:crypto";
import { behaviorsOf, report } from "./gemini.js";

/** @import { FunctionCall, FunctionResponse, LiveServerContent, LiveServerMessage, Session } from "@google/genai" */
/** @import { Guard } from "./guard.js" */
/** @import { Call } from "./job.js" */

/**
 * What the guard uses of the public side of LiveKit's `AgentSession`.
 * @typedef {object} AgentSession
 * @property {unknown} [llm]
 * @property {(event: any, listener: (event: any) => void) => unknown} on
 * @property {(options: { force: boolean }) => unknown} interrupt
 * @property {{ audio: { canPause: boolean, pause(): void, resume(): void } | null }} output
 */

/**
 * One connection to the model.
 * @typedef {object} Connection
 * @property {any} owner The plugin's `RealtimeSession`.
 * @property {(message: LiveServerMessage) => void} passOn Gives LiveKit a message.
 * @property {(response: FunctionResponse) => void} respond
 * @property {Session} socket
 * @property {Map<string, Call["behavior"]>} behaviors
 */

const TESTED = "@livekit/agents 1.9.0 with @livekit/agents-plugin-google 1.9.0";
const PLUGIN_PRIVATES = [
  "buildConnectConfig",
  "onReceiveMessage",
  "sendTask",
  "sessionShouldClose",
  "pendingToolCallIds",
  "toolResponseCallIds",
];
/** Messages that wait for playback to resume, or ids that are remembered: many minutes' worth. */
const MOST_WAITING = 4096;
/** How long LiveKit may take to start a tool, in milliseconds. It never starts one with invalid arguments. */
const START_WITHIN = 500;
/** Begins the id that we give a call which came without one. */
const OWN_ID = "stoptest-";

/**
 * Guards the tools of `session` whose `execute` is a `guard.tool`. Call it before `session.start`.
 *
 * If LiveKit gives a session up, attach the same guard to the next one, and the model is told what became
 * of the calls that were under way.
 * @param {Guard} guard
 * @param {AgentSession} session
 * @param {unknown} [model] The model, if it is an agent's and not the session's.
 */
export function attach(guard, session, model = session.llm) {
  const gemini = /** @type {any} */ (model);
  if (gemini?.label?.() !== "google.RealtimeModel") {
    throw new TypeError("the guard needs the RealtimeModel of @livekit/agents-plugin-google");
  }
  requirePrivates(session, ["_activity", "_usingDefaultVad"]);
  if (/** @type {any} */ (session)._activity) throw new Error("attach the guard before session.start()");
  if (Object.hasOwn(gemini, "session")) {
    throw new Error("this model has a guard already. Give each session a RealtimeModel of its own");
  }
  if (!gemini.capabilities.userTranscription) {
    throw new Error("the guard goes by the user's words, so leave inputAudioTranscription on");
  }

  const link = new SessionLink(guard, session);
  const open = gemini.session.bind(gemini);
  gemini.session = (/** @type {unknown[]} */ ...options) => link.watch(open(...options));
  session.on("close", () => delete gemini.session);
  session.on("user_state_changed", (event) => link.onUserState(event.newState));
  session.on("conversation_item_added", (event) => link.onItem(event.item));
  guard.attach(link);
}

/**
 * @param {object} owner
 * @param {string[]} names
 */
function requirePrivates(owner, names) {
  const missing = names.find((name) => !(name in owner));
  if (missing) throw new Error(`the guard needs LiveKit's ${missing}, which is missing. It is tested on ${TESTED}`);
}

/** Lasts as long as the `AgentSession`, over all its agents and connections. */
class SessionLink {
  /** @type {Connection | undefined} */
  #connection;
  /** Settles when the messages so far have been handled. */
  #reading = Promise.resolve();
  #hearsSpeech = false;
  #calls = new Calls();
  #guard;
  #session;
  #speaker;

  /**
   * @param {Guard} guard
   * @param {AgentSession} session
   */
  constructor(guard, session) {
    this.#guard = guard;
    this.#session = session;
    this.#speaker = new Speaker(session, (message) => this.#connection?.passOn(message));
  }

  // Connections.

  /** @param {any} owner The plugin's `RealtimeSession`, which has yet to connect. */
  watch(owner) {
    try {
      requirePrivates(owner, PLUGIN_PRIVATES);
    } catch (error) {
      void owner.close();
      throw error;
    }
    const { buildConnectConfig, onReceiveMessage, sendTask } = owner;
    /** @type {import("@google/genai").LiveConnectConfig} */
    let config;
    owner.buildConnectConfig = () => (config = buildConnectConfig.call(owner));

    // This runs for as long as a connection lasts, from when LiveKit has sent its history.
    owner.sendTask = async (/** @type {Session} */ socket, /** @type {unknown} */ controller) => {
      // The plugin opens its first connection before it has the tools, and closes that at once.
      if (owner.sessionShouldClose.isSet) return;
      const connection = {
        owner,
        socket,
        behaviors: behaviorsOf(config.tools),
        passOn: async (/** @type {LiveServerMessage} */ message) => {
          await onReceiveMessage.call(owner, socket, message);
          this.#speaker.onDelivered(message);
        },
        respond: this.#takeOverResponses(owner, socket),
      };
      this.#onConnected(connection, Boolean(config.sessionResumption?.handle));
      try {
        await sendTask.call(owner, socket, controller);
      } finally {
        if (this.#connection === connection) this.#onLost();
      }
    };

    owner.onReceiveMessage = (/** @type {Session} */ socket, /** @type {LiveServerMessage} */ message) => {
      const connection = this.#connection;
      if (connection?.socket !== socket) return onReceiveMessage.call(owner, socket, message);
      this.#reading = this.#reading
        .then(() => this.#onMessage(connection, message))
        .catch((error) => console.error("stoptest-guard: could not handle a message", error));
    };

    owner.on("generation_created", () => this.#speaker.onNewReply());
    owner.on("error", (/** @type {{ recoverable: boolean }} */ { recoverable }) => {
      const isCurrent = !this.#connection || this.#connection.owner === owner;
      if (!recoverable && isCurrent) this.#onGivenUp();
    });
    return owner;
  }

  /**
   * Keeps LiveKit from answering the guard's calls, and returns how the guard answers them.
   * @param {any} owner
   * @param {Session} socket
   * @returns {Connection["respond"]}
   */
  #takeOverResponses(owner, socket) {
    const original = socket.sendToolResponse.bind(socket);
    const send = (/** @type {FunctionResponse[]} */ responses) => {
      if (responses.length > 0) original({ functionResponses: responses.map(asIssued) });
    };
    socket.sendToolResponse = ({ functionResponses }) => {
      // On Vertex AI the plugin leaves the id out.
      const idOf = (/** @type {FunctionResponse} */ each) => each.id ?? owner.toolResponseCallIds.get(each);
      send([functionResponses].flat().filter((each) => this.#calls.isLiveKits(each.name ?? "", idOf(each))));
    };
    return (response) => send([response]);
  }

  /**
   * @param {Connection} connection
   * @param {boolean} resumed
   */
  #onConnected(connection, resumed) {
    this.#connection = connection;
    if (!resumed) this.#calls.forgetIds();
    this.#guard.connected({ resumed });
  }

  #onLost() {
    this.#connection = undefined;
    this.#speaker.discardWithheld();
    if (this.#guard.isAttachedTo(this)) this.#guard.disconnected();
  }

  /** LiveKit now closes the session, once its tools return. They must not wait for a resume. */
  #onGivenUp() {
    this.#onLost();
    if (!this.#guard.isAttachedTo(this)) return;
    this.#guard.connected({ resumed: false });
    this.#guard.disconnected();
  }

  /**
   * @param {Connection} connection
   * @param {LiveServerMessage} message
   */
  async #onMessage(connection, message) {
    if (connection !== this.#connection) return;
    if (message.serverContent?.interrupted) this.#speaker.discardWithheld();
    report(this.#guard, message);
    const isMarked = (/** @type {FunctionCall} */ call) => Boolean(this.#guard.callTo(call.name ?? "", {}));
    const asked = message.toolCall?.functionCalls ?? [];
    const calls = asked.filter((call) => this.#calls.admit(call, isMarked(call), connection));
    message.toolCall = calls.length > 0 ? { functionCalls: calls } : undefined;
    this.#speaker.take(message);
    // The guard must learn of a call before it learns what became of its turn.
    await this.#calls.claimed(calls);
  }

  // What only the session knows.

  /** @param {string} state */
  onUserState(state) {
    // With no VAD of the app's, LiveKit calls the user "speaking" at each of the model's turns.
    const activity = /** @type {any} */ (this.#session)._activity;
    if (state === "speaking" && activity?.vad && !activity.usingDefaultVad) {
      this.#hearsSpeech = true;
      this.#guard.speechStarted();
    } else if (this.#hearsSpeech) {
      this.#hearsSpeech = false;
      this.#guard.speechEnded();
    }
  }

  /** @param {{ role?: string, textContent?: string, transcriptConfidence?: number }} item */
  onItem({ role, textContent, transcriptConfidence }) {
    if (role === "user" && textContent && transcriptConfidence === undefined) this.#guard.typed(textContent);
  }

  // The guard's side.

  /**
   * @param {Call} call
   * @param {any[]} rest What LiveKit gives `execute` after the arguments.
   */
  onCall(call, [options]) {
    const id = options?.toolCallId;
    // Unless the model asked for this very function, the app did, and no interruption kills that call.
    call.behavior = "non-blocking";
    if (id === undefined) return;
    const { body } = call;
    call.body = async (goAhead) => hidingAgent(await body(goAhead));
    const name = this.#calls.nameOf(id);
    if (name === undefined) throw new Error(`${call.name} was called by a model that this guard is not attached to`);
    if (!this.#guard.callTo(name, {})) throw new Error(`LiveKit's tool ${name} is marked as ${call.name}. Use one name`);
    const connection = this.#calls.claim(id);
    if (!connection) return;
    call.id = id;
    call.model = connection.owner.realtimeModel.model;
    call.behavior = connection.behaviors.get(name);
    // The plugin mutes the user while a call is pending, and "stop" would never be heard.
    connection.owner.pendingToolCallIds.delete(id);
  }

  /**
   * @param {Call} call
   * @param {any} result
   */
  respond({ id = "" }, result) {
    const name = this.#calls.nameOf(id);
    // An empty object would tell the model nothing.
    const isBody = result?.constructor === Object && Object.keys(result).length > 0;
    if (name) this.#connection?.respond({ id, name, response: isBody ? result : { output: result ?? "done" } });
  }

  /** @param {string} text */
  sendNote(text) {
    this.#connection?.socket.sendClientContent({ turns: [{ role: "user", parts: [{ text }] }], turnComplete: true });
  }

  holdPlayback() {
    this.#speaker.hold();
  }

  dropPlayback() {
    this.#speaker.drop();
  }

  resumePlayback() {
    this.#speaker.resume();
  }
}

/**
 * The agent of a handoff is for LiveKit. The model is told only what the handoff `returns`.
 * @param {any} result
 */
function hidingAgent(result) {
  const isHandoff = typeof result?.agent?.onEnter === "function";
  return isHandoff ? { ...result, toJSON: () => result.returns ?? null } : result;
}

/** @param {FunctionResponse} response */
function asIssued(response) {
  return response.id?.startsWith(OWN_ID) ? { ...response, id: undefined } : response;
}

/** The server's calls, and who answers each: the guard once a marked tool has started, or else LiveKit. */
class Calls {
  /** @type {Map<string, string>} */
  #names = new Map();
  /** @type {Set<string>} */
  #markedNames = new Set();
  /** @type {Set<string>} */
  #ofThisSession = new Set();
  /** @type {Map<string, Connection>} */
  #unclaimed = new Map();
  #onClaim = () => {};

  /** @param {string} id */
  nameOf(id) {
    return this.#names.get(id);
  }

  forgetIds() {
    this.#ofThisSession.clear();
  }

  /**
   * Takes note of a call. False for a marked one that the server has sent before.
   * @param {FunctionCall} call
   * @param {boolean} isMarked
   * @param {Connection} connection
   */
  admit(call, isMarked, connection) {
    const id = (call.id ||= OWN_ID + randomUUID());
    const name = call.name ?? "";
    if (isMarked) {
      if (this.#ofThisSession.has(id)) return false;
      this.#markedNames.add(name);
      this.#unclaimed.set(id, connection);
    }
    this.#names.set(id, name);
    this.#ofThisSession.add(id);
    if (this.#names.size > MOST_WAITING) {
      const [oldest] = this.#names.keys();
      for (const each of [this.#names, this.#ofThisSession, this.#unclaimed]) each.delete(oldest);
    }
    return true;
  }

  /**
   * Makes a call the guard's, and gives the connection by which it came.
   * @param {string} id
   */
  claim(id) {
    const connection = this.#unclaimed.get(id);
    this.#unclaimed.delete(id);
    this.#onClaim();
    return connection;
  }

  /**
   * Waits until the marked ones of these calls are claimed, or seem never to be.
   * @param {FunctionCall[]} calls
   * @returns {Promise<void>}
   */
  async claimed(calls) {
    const isWaiting = () => calls.some(({ id = "" }) => this.#unclaimed.has(id));
    if (!isWaiting()) return;
    await new Promise((resolve) => {
      const timer = setTimeout(resolve, START_WITHIN);
      this.#onClaim = () => {
        if (isWaiting()) return;
        clearTimeout(timer);
        resolve(undefined);
      };
    });
  }

  /**
   * @param {string} name
   * @param {string} id
   */
  isLiveKits(name, id) {
    return !this.#markedNames.has(name) || this.#unclaimed.has(id);
  }
}

/** @param {LiveServerContent} [content] */
function isSpeech(content) {
  return Boolean(content?.modelTurn || content?.outputTranscription);
}

/**
 * Steers the session's audio output.
 *
 * A pause alone would not do, since LiveKit resumes the output for each new reply. So speech that arrives
 * during a hold is kept from LiveKit, and thereby from its captions and history too.
 */
class Speaker {
  #isHeld = false;
  /** @type {LiveServerContent[]} */
  #withheld = [];
  #replyHasSpeech = false;
  #session;
  #passOn;

  /**
   * @param {AgentSession} session
   * @param {(message: any) => void} passOn
   */
  constructor(session, passOn) {
    this.#session = session;
    this.#passOn = passOn;
  }

  /** LiveKit cuts its last reply short for this one, which may begin with the user's transcript. */
  onNewReply() {
    this.#replyHasSpeech = false;
  }

  /** @param {LiveServerMessage} message */
  onDelivered(message) {
    this.#replyHasSpeech ||= isSpeech(message.serverContent);
  }

  /** @param {Partial<LiveServerMessage>} message */
  take(message) {
    const content = message.serverContent;
    // The end of a turn stays behind its speech.
    if (content && this.#isHeld && (isSpeech(content) || this.#withheld.length > 0)) {
      message.serverContent = this.#withhold(content);
    }
    this.#passOn(message);
  }

  /**
   * Keeps the model's part of `content`, and returns the user's.
   * @param {LiveServerContent} content
   */
  #withhold({ inputTranscription, interrupted, ...models }) {
    this.#withheld.push(models);
    if (this.#withheld.length > MOST_WAITING) this.#withheld.shift();
    return inputTranscription || interrupted ? { inputTranscription, interrupted } : undefined;
  }

  discardWithheld() {
    for (const { generationComplete, turnComplete } of this.#withheld.splice(0)) {
      if (generationComplete || turnComplete) this.#passOn({ serverContent: { generationComplete, turnComplete } });
    }
  }

  hold() {
    this.#isHeld = true;
    if (this.#session.output.audio?.canPause) this.#session.output.audio.pause();
  }

  drop() {
    this.discardWithheld();
    // To interrupt a reply that is still empty would lose the calls and the speech that are yet to come.
    if (this.#replyHasSpeech) this.#session.interrupt({ force: true });
    this.#replyHasSpeech = false;
  }

  resume() {
    this.#isHeld = false;
    if (this.#session.output.audio?.canPause) this.#session.output.audio.resume();
    for (const serverContent of this.#withheld.splice(0)) this.take({ serverContent });
  }
}
