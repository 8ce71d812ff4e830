// The guard on the Realtime sockets of the `openai` package.

import { Connection } from "./connection.js";

/** @import { OpenAIRealtimeEmitter } from "openai/realtime/internal-base" */
/** @import { Guard } from "./guard.js" */

const SUPPORTED = "openai 6.49 to 7";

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
  if (missing) throw new TypeError(`the guard needs a Realtime socket's ${missing}. It supports ${SUPPORTED}`);
  if (guarded.has(socket)) throw new Error("this socket has a guard already");
  guarded.add(socket);

  const [send, emit, onError] = [sdk.send.bind(sdk), sdk._emit.bind(sdk), sdk._onError.bind(sdk)];
  const ends = {
    toServer: (/** @type {string} */ frame) => send(JSON.parse(frame)),
    toApp(/** @type {string} */ frame) {
      const event = JSON.parse(frame);
      emit("event", event);
      if (event.type === "error") onError(event);
      else emit(event.type, event);
    },
  };

  /** @type {WeakMap<object, Connection>} */
  const connections = new WeakMap();
  // With its `reconnect` option the SDK goes on to another connection by itself.
  function current() {
    const known = connections.get(sdk.socket);
    if (known) return known;
    const connection = new Connection(guard, ends, { runs_tools: true, clears: "buffer" });
    sdk.socket.addEventListener("close", () => connection.close());
    connections.set(sdk.socket, connection);
    return connection;
  }

  sdk.send = (/** @type {object} */ event) => current().fromApp(event);
  // The SDK gives out each event of the server's twice: as "event", and then by its type or as an error.
  sdk._emit = (/** @type {string} */ name, /** @type {any[]} */ ...values) => {
    if (name === "event") current().fromServer(values[0]);
    else if (name !== values[0]?.type) emit(name, ...values);
  };
  sdk._onError = (/** @type {unknown} */ event, /** @type {unknown[]} */ ...cause) => {
    if (!event) onError(event, ...cause);
  };
  return socket;
}
