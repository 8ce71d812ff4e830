// The guard on LiveKit Agents, with its Gemini Live model.
//
// LiveKit still runs each tool. The guard sits on the model's connection, because the plugin keeps voice
// activity, cancellations and reconnects to itself, and holds a response back until its speech has played.

import { bridge } from "./gemini.js";

/** @import { Connection } from "./connection.js" */
/** @import { Guard } from "./guard.js" */
/** @import { Call } from "./job.js" */

/**
 * What the guard uses of the public side of LiveKit's `AgentSession`.
 * @typedef {object} AgentSession
 * @property {unknown} [llm]
 * @property {(event: any, listener: (event: any) => void) => unknown} on
 * @property {{ audio: { canPause: boolean, pause(): void, resume(): void } | null }} output
 */

const SUPPORTED = "@livekit/agents 1.9 and later, with its Google plugin";
const PLUGIN_PRIVATES = ["buildConnectConfig", "onReceiveMessage", "sendTask", "sessionShouldClose", "pendingToolCallIds"];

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
    return startAgent(agent, ...options);
  };
  session.on("close", () => adapter.models.forEach((each) => delete each.session));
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
  models = new Set();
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
    if (this.models.has(model)) return;
    if (model?.label?.() !== "google.RealtimeModel") {
      throw new TypeError("the guard needs the RealtimeModel of @livekit/agents-plugin-google");
    }
    if (Object.hasOwn(model, "session")) {
      throw new Error("this model has a guard already. Give each session a RealtimeModel of its own");
    }
    if (!model.capabilities.userTranscription) {
      throw new Error("the guard goes by the user's words, so leave inputAudioTranscription on");
    }
    const open = model.session.bind(model);
    model.session = (/** @type {unknown[]} */ ...options) => this.#watch(open(...options));
    this.models.add(model);
  }

  /** @param {any} owner The plugin's `RealtimeSession`, which has yet to connect. */
  #watch(owner) {
    try {
      requirePrivates(owner, PLUGIN_PRIVATES);
    } catch (error) {
      void owner.close();
      throw error;
    }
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
      const options = { answers: "guard", reports_typing: true };
      const connection = bridge(this.#guard, socket, setup, { deliver, ...this.#link(owner) }, options);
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
    return owner;
  }

  /** @param {any} owner */
  #link(owner) {
    const pausable = () => (this.#session.output.audio?.canPause ? this.#session.output.audio : undefined);
    return {
      holdPlayback: () => pausable()?.pause(),
      resumePlayback: () => pausable()?.resume(),
      onCall: (/** @type {Call} */ call, /** @type {any[]} */ [options]) => {
        call.id = options?.toolCallId;
        const { body } = call;
        call.body = async (goAhead) => hidingAgent(await body(goAhead));
        // The plugin mutes the user while a call is pending, and "stop" would never be heard.
        if (!this.#guard.observes) owner.pendingToolCallIds.delete(call.id);
      },
    };
  }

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
}

/**
 * The agent of a handoff is for LiveKit. The model is told only what the handoff `returns`.
 * @param {any} result
 */
function hidingAgent(result) {
  const isHandoff = typeof result?.agent?.onEnter === "function";
  return isHandoff ? { ...result, toJSON: () => result.returns ?? null } : result;
}
