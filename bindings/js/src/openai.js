// The guard on the Realtime sockets of the `openai` package.

import { refusal, responseBody } from "./job.js";
import { objectIn } from "./realtime/json.js";
import { RealtimeLink } from "./realtime/link.js";

/** @import { OpenAIRealtimeEmitter } from "openai/realtime/internal-base" */
/** @import { Guard } from "./guard.js" */
/** @import { Call } from "./job.js" */
/** @import { Ends, WireEvent } from "./realtime/link.js" */

const TESTED = "openai 7.79.0";

/** @type {WeakSet<object>} */
const guarded = new WeakSet();

/**
 * Guards an `OpenAIRealtimeWS` or `OpenAIRealtimeWebSocket` that has just been made. To reconnect, attach
 * the same guard to the next one.
 *
 * It runs and answers the calls to the guard's tools, which your listeners no longer find in `response.*`
 * events. They get the model's speech only when it is fit to play. Clear your speaker on
 * `output_audio_buffer.cleared`, as you do when the user speaks. Input transcription is turned on, and a
 * plain `response.create` waits until the server will take it.
 * @template {OpenAIRealtimeEmitter} Socket
 * @param {Guard} guard
 * @param {Socket} socket
 * @returns {Socket} The same socket.
 */
export function attach(guard, socket) {
  const sdk = /** @type {any} */ (socket);
  const missing = ["send", "socket", "_emit", "_onError"].find((name) => !sdk?.[name]);
  if (missing) throw new TypeError(`the guard needs a Realtime socket's ${missing}. It is tested on ${TESTED}`);
  if (guarded.has(socket)) throw new Error("this socket has a guard already");
  guarded.add(socket);

  const [send, emit, onError] = [sdk.send.bind(sdk), sdk._emit.bind(sdk), sdk._onError.bind(sdk)];
  /** @param {WireEvent} event */
  function toApp(event) {
    emit("event", event);
    if (event.type === "error") onError(event);
    else emit(event.type, event);
  }
  /** @param {string} id */
  function clearSpeaker(id) {
    toApp({ type: "output_audio_buffer.cleared", event_id: `cleared_${id}`, response_id: id });
  }

  /** @type {WeakMap<object, SocketLink>} */
  const links = new WeakMap();
  // With its `reconnect` option the SDK goes on to another connection by itself.
  function currentLink() {
    const known = links.get(sdk.socket);
    if (known) return known;
    const link = new SocketLink(guard, { toServer: send, toApp, clearSpeaker });
    sdk.socket.addEventListener("close", () => link.closed());
    links.set(sdk.socket, link);
    return link;
  }

  sdk.send = (/** @type {WireEvent} */ event) => currentLink().fromApp(event);
  // The SDK gives out each event of the server's twice: as "event", and then by its type or as an error.
  sdk._emit = (/** @type {string} */ name, /** @type {any[]} */ ...values) => {
    if (name === "event") currentLink().fromServer(values[0]);
    else if (name !== values[0]?.type) emit(name, ...values);
  };
  sdk._onError = (/** @type {unknown} */ event, /** @type {unknown[]} */ ...cause) => {
    if (!event) onError(event, ...cause);
  };
  return socket;
}

/** Takes out of the app's hands the calls to the guard's tools, and those to tools that nobody declared. */
class SocketLink extends RealtimeLink {
  /**
   * The items of such calls in responses that are under way.
   * @type {Set<string>}
   */
  #items = new Set();
  /** @type {Set<string>} */
  #declared = new Set();
  /** A stored prompt may bring tools that no event names. */
  #hasPrompt = false;
  #guard;

  /**
   * @param {Guard} guard
   * @param {Ends} ends
   */
  constructor(guard, ends) {
    super(guard, ends);
    this.#guard = guard;
  }

  /** @param {WireEvent} event */
  fromApp(event) {
    this.#noteTools(event.session ?? event.response);
    super.fromApp(event);
  }

  /** @param {WireEvent} event */
  fromServer(event) {
    const { type, item, response, session } = event;
    this.#noteTools(session);
    if (type.startsWith("response.output_item.") && this.#isOurs(item)) {
      this.#items.add(item.id);
      this.fromServerInPrivate(event);
      // A call that was cut short has a `done` too, and may have arguments that look whole.
      if (type === "response.output_item.done" && item.status === "completed") this.#start(item);
    } else if (type === "response.done") {
      const output = response.output?.filter((/** @type {any} */ each) => !this.#items.delete(each.id));
      super.fromServer({ ...event, response: { ...response, output } });
    } else if (!this.#items.has(event.item_id)) {
      super.fromServer(event);
    }
  }

  /** @param {{ tools?: { name: string }[], prompt?: unknown }} [settings] */
  #noteTools(settings) {
    for (const { name } of settings?.tools ?? []) this.#declared.add(name);
    this.#hasPrompt ||= Boolean(settings?.prompt);
  }

  /** @param {{ type: string, name: string }} item */
  #isOurs({ type, name }) {
    const mayBeTheApps = this.#declared.has(name) || this.#hasPrompt;
    return type === "function_call" && (!mayBeTheApps || this.#guard.callTo(name, {}) !== undefined);
  }

  /** @param {{ call_id: string, name: string, arguments: string }} item */
  #start({ call_id: id, name, arguments: text }) {
    const args = objectIn(text || "{}");
    const error = args ? `There is no tool named ${name}.` : "The arguments were no JSON object, so nothing was done.";
    const call = (args && this.#guard.callTo(name, args)) ?? refusal(name, error);
    void this.#guard.start({ ...call, id, behavior: "non-blocking" });
  }

  /**
   * @param {Call} call
   * @param {unknown} result
   */
  respond({ id }, result) {
    const output = JSON.stringify(responseBody(result));
    this.fromApp({ type: "conversation.item.create", item: { type: "function_call_output", call_id: id, output } });
    this.fromApp({ type: "response.create" });
  }
}
