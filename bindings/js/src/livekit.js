// The guard on LiveKit Agents, in a cascade or with its Gemini Live or OpenAI Realtime model.
//
// LiveKit still runs each tool. On those two the guard sits on the model's connection, because the plugin keeps voice
// activity, cancellations and reconnects to itself, and holds a response back until its speech has played.

import { intercept } from "./connection.js";
import { bridge } from "./gemini.js";

/** @import { Connection } from "./connection.js" */
/** @import { Guard, Link } from "./guard.js" */
/** @import { Call } from "./job.js" */

/**
 * What the guard uses of the public side of LiveKit's `AgentSession`.
 * @typedef {object} AgentSession
 * @property {unknown} [llm]
 * @property {(event: any, listener: (event: any) => void) => unknown} on
 * @property {(options: { instructions: string }) => unknown} generateReply
 * @property {{ audio: { canPause: boolean, pause(): void, resume(): void } | null }} output
 */

const SUPPORTED = "@livekit/agents 1.9 and later, with an LLM, or the RealtimeModel of its Google or OpenAI plugin";
/** Begins the id of each item that the guard makes. */
const GUARDS_ID = "stoptest_";
const MOST_CALLS = 1024;
const OPTIONS = { answers: "guard", reports_typing: true, hears_late: true };
const OPENAI_PRIVATES = ["runWs", "createChatCtxUpdateEvents"];
const GOOGLE_PRIVATES = ["buildConnectConfig", "onReceiveMessage", "sendTask", "sessionShouldClose", "pendingToolCallIds"];

/**
 * Guards the tools of `session` whose `execute` is a `guard.tool`, over its hand-offs too. Call it before `session.start`.
 *
 * If LiveKit gives a session up, attach the same guard to the next one, and the model is told what became
 * of the calls that were under way.
 * @param {Guard} guard
 * @param {AgentSession} session
 * @param {unknown} [model] An agent's own model is also guarded once that agent starts.
 */
export function attach(guard, session, model = session.llm) {
  const inside = /** @type {any} */ (session);
  requirePrivates(session, ["_activity", "_updateActivity", "_usingDefaultVad"]);
  if (inside._activity) throw new Error("attach the guard before session.start()");
  const adapter = new Adapter(guard, session);
  if (model) adapter.hook(model);
  const startAgent = inside._updateActivity.bind(session);
  inside._updateActivity = async (/** @type {any} */ agent, /** @type {unknown[]} */ ...options) => {
    adapter.hook(agent.llm ?? session.llm);
    await startAgent(agent, ...options);
    adapter.hookReplies(inside._activity);
  };
  session.on("close", () => adapter.onClose());
  session.on("user_state_changed", (event) => adapter.onUserState(event.newState));
  session.on("conversation_item_added", ({ item: { role, textContent, transcriptConfidence } }) => {
    if (role === "user" && textContent && transcriptConfidence === undefined) guard.typed(textContent);
  });
}

/**
 * @param {object} owner
 * @param {string[]} names
 */
function requirePrivates(owner, names) {
  const missing = names.find((name) => !(name in owner));
  if (missing) throw new Error(`the guard supports ${SUPPORTED}. This one lacks ${missing}`);
}

/** Lasts as long as the `AgentSession`, over all its agents and connections. */
class Adapter {
  /** @type {Set<any>} */
  #models = new Set();
  /** @type {Set<string | undefined>} The calls on OpenAI to which the guard gives the output. */
  #answered = new Set();
  /** @type {Link | undefined} */
  #cascade;
  #requests = 0;
  #hearsSpeech = false;
  #guard;
  #session;

  /**
   * @param {Guard} guard
   * @param {AgentSession} session
   */
  constructor(guard, session) {
    this.#guard = guard;
    this.#session = session;
  }

  /** @param {any} model */
  hook(model) {
    if (typeof model?.chat === "function") return this.#hookChat(model);
    if (this.#models.has(model)) return;
    const isGoogles = model?.label?.() === "google.RealtimeModel";
    if (!isGoogles && model?.label?.() !== "openai.RealtimeModel") throw new TypeError(`the guard needs ${SUPPORTED}`);
    if (isGoogles && !model.capabilities.userTranscription) {
      throw new Error("the guard goes by the user's words, so leave inputAudioTranscription on");
    }
    this.#wrap(model, "session", (owner) => {
      try {
        requirePrivates(owner, isGoogles ? GOOGLE_PRIVATES : OPENAI_PRIVATES);
      } catch (error) {
        void owner.close();
        throw error;
      }
      return isGoogles ? this.#watchGemini(owner) : this.#watchOpenAI(owner);
    });
  }

  /**
   * Has `watch` see what a method of `model` returns.
   * @param {any} model
   * @param {"session" | "chat"} method
   * @param {(made: any) => void} watch
   */
  #wrap(model, method, watch) {
    if (Object.hasOwn(model, method)) throw new Error("this model has a guard already. Give each session one of its own");
    const make = model[method].bind(model);
    model[method] = (/** @type {unknown[]} */ ...options) => {
      const made = make(...options);
      watch(made);
      return made;
    };
    this.#models.add(model);
  }

  onClose() {
    for (const model of this.#models) delete model[typeof model.chat === "function" ? "chat" : "session"];
    this.#report({ type: "finish" });
  }

  /** @param {any} model */
  #hookChat(model) {
    if (!this.#cascade) this.#followTheCascade();
    if (this.#cascade && !this.#isACascade()) this.#guard._attach(this.#cascade, { type: "cascade" });
    if (this.#models.has(model)) return;
    this.#wrap(model, "chat", (stream) => {
      const [number, next] = [this.#requests++, stream.next.bind(stream)];
      this.#report({ type: "request", number });
      stream.next = async () => {
        const step = await next();
        for (const { callId: id } of step.value?.delta?.toolCalls ?? []) this.#report({ type: "requested", number, id });
        return step;
      };
    });
  }

  #followTheCascade() {
    const session = this.#session;
    this.#cascade = { onCall, sendNote: (instructions) => void session.generateReply({ instructions }) };
    session.on("user_input_transcribed", ({ isFinal, transcript }) => {
      if (isFinal) this.#report({ type: "transcript", text: ` ${transcript}` });
    });
    session.on("agent_state_changed", ({ oldState, newState }) => {
      if (newState === "speaking") this.#report({ type: "model_spoke" });
      else if (oldState === "speaking") this.#report({ type: "turn_complete" });
    });
    session.on("error", ({ error }) => error?.recoverable || this.#report({ type: "reply_failed" }));
  }

  #isACascade() {
    return this.#cascade !== undefined && this.#guard._isOn(this.#cascade);
  }

  /** @param {Record<string, unknown>} event One that only a cascade has to report. */
  #report(event) {
    if (this.#isACascade()) this.#guard._send(event);
  }

  /** @param {any} owner The plugin's `RealtimeSession`, which may be connecting. */
  #watchOpenAI(owner) {
    const { runWs, createChatCtxUpdateEvents } = owner;
    const link = this.#link((call) => {
      if (!this.#guard.observes) this.#answered.add(call.id);
      if (this.#answered.size > MOST_CALLS) this.#answered.delete(this.#answered.values().next().value);
    });
    /** @type {WeakSet<object>} */
    const guarded = new WeakSet();
    const guard = (/** @type {object} */ socket) => {
      if (!guarded.has(socket)) intercept(this.#guard, socket, link, OPTIONS);
      return guarded.add(socket) && socket;
    };
    // The first connection is on its way already. On a later one, the history goes out ahead of `runWs`.
    const connect = owner.createWsConn.bind(owner);
    owner.createWsConn = async () => guard(await connect());
    owner.runWs = (/** @type {object} */ socket) => runWs.call(owner, guard(socket));
    owner.createChatCtxUpdateEvents = (/** @type {any} */ history, /** @type {unknown[]} */ ...rest) => {
      const copy = history.copy();
      const isLiveKits = (/** @type {any} */ item) => !item.id.startsWith(GUARDS_ID) && item.type === "function_call_output";
      copy.items = copy.items.filter((/** @type {any} */ item) => !isLiveKits(item) || !this.#answered.has(item.callId));
      keepGuardsItems(copy.items, owner.chatCtx.items);
      return createChatCtxUpdateEvents.call(owner, copy, ...rest);
    };
  }

  /** @param {any} activity The guard asks for the reply to an output of its own. */
  hookReplies(activity) {
    const summarize = activity?.summarizeToolExecutionOutput?.bind(activity);
    if (!summarize || Object.hasOwn(activity, "summarizeToolExecutionOutput")) return;
    activity.summarizeToolExecutionOutput = (/** @type {any} */ ran, /** @type {unknown[]} */ ...rest) => {
      for (const each of ran.output) each.replyRequired &&= !this.#answered.has(each.toolCall.callId);
      return summarize(ran, ...rest);
    };
  }

  /** @param {any} owner The plugin's `RealtimeSession`, which has yet to connect. */
  #watchGemini(owner) {
    // The plugin mutes the user while a call is pending, and "stop" would never be heard.
    const link = this.#link((call) => this.#guard.observes || owner.pendingToolCallIds.delete(call.id));
    const { buildConnectConfig, onReceiveMessage, sendTask } = owner;
    /** @type {import("@google/genai").LiveConnectConfig} */
    let config;
    /** @type {{ socket: unknown, connection: Connection } | undefined} */
    let latest;
    owner.buildConnectConfig = () => (config = buildConnectConfig.call(owner));

    // This runs for as long as a connection lasts, from when LiveKit has sent its history.
    owner.sendTask = async (/** @type {unknown} */ socket, /** @type {unknown} */ controller) => {
      // The plugin opens its first connection before it has the tools, and closes that at once.
      if (owner.sessionShouldClose.isSet) return;
      const deliver = (/** @type {object} */ message) => void onReceiveMessage.call(owner, socket, message);
      const setup = { ...config, model: owner.realtimeModel.model };
      const connection = bridge(this.#guard, socket, setup, { deliver, ...link }, OPTIONS);
      latest = { socket, connection };
      connection.fromServer({ setupComplete: {} });
      await sendTask.call(owner, socket, controller).finally(() => connection.close());
    };
    owner.onReceiveMessage = (/** @type {unknown} */ socket, /** @type {object} */ message) => {
      if (latest && latest.socket === socket) latest.connection.fromServer(message);
      else onReceiveMessage.call(owner, socket, message);
    };
    // LiveKit now closes the session once its tools return, so they must not wait for a resume.
    owner.on("error", (/** @type {{ recoverable: boolean }} */ { recoverable }) => {
      if (!recoverable) latest?.connection.report({ type: "finish" });
    });
  }

  /** @param {(call: Call) => void} onItsCall */
  #link(onItsCall) {
    const pausable = () => (this.#session.output.audio?.canPause ? this.#session.output.audio : undefined);
    return {
      holdPlayback: () => pausable()?.pause(),
      resumePlayback: () => pausable()?.resume(),
      onCall: (/** @type {Call} */ call, /** @type {any[]} */ rest) => {
        onCall(call, rest);
        onItsCall(call);
      },
    };
  }

  /** @param {string} state */
  onUserState(state) {
    // With no VAD of the app's, LiveKit calls the user "speaking" at each of the model's turns.
    const activity = /** @type {any} */ (this.#session)._activity;
    if (state === "speaking" && (this.#isACascade() || (activity?.vad && !activity.usingDefaultVad))) {
      this.#hearsSpeech = true;
      this.#guard.speechStarted();
    } else if (this.#hearsSpeech) {
      this.#hearsSpeech = false;
      this.#guard.speechEnded();
    }
  }
}

/**
 * @param {Call} call
 * @param {any[]} rest What LiveKit gives `execute` after the arguments.
 */
function onCall(call, [options]) {
  call.id = options?.toolCallId;
  const { body } = call;
  call.body = async (goAhead) => hidingAgent(await body(goAhead));
}

/**
 * LiveKit deletes what its history lacks. The guard's items go only with all that is before them.
 * @param {{ id: string }[]} items
 * @param {{ id: string }[]} onServer
 */
function keepGuardsItems(items, onServer) {
  let at = 0;
  for (const item of onServer) {
    const found = items.findIndex(({ id }) => id === item.id);
    if (found >= 0) at = found + 1;
    else if (at > 0 && item.id.startsWith(GUARDS_ID)) items.splice(at++, 0, item);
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
