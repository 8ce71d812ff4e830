// The guard on a RealtimeSession of @openai/agents, over WebSocket.
//
// The SDK still runs each tool, with its approvals and guardrails, and sends the output. The guard sits on
// the socket, so that the SDK's own account of playback holds only what the app was given to play.

import { objectIn } from "./realtime/json.js";
import { RealtimeLink } from "./realtime/link.js";

/** @import { OpenAIRealtimeWebSocket, RealtimeSession } from "@openai/agents/realtime" */
/** @import { Guard } from "./guard.js" */
/** @import { Call } from "./job.js" */
/** @import { WireEvent } from "./realtime/link.js" */

const TESTED = "@openai/agents 0.20.0";

/** @type {WeakSet<object>} */
const guarded = new WeakSet();

/**
 * Guards the tools of `session` whose `execute` is a `guard.tool`. Call it before `session.connect`. To
 * reconnect, connect that session again, or attach the same guard to a new one.
 *
 * The `audio` event gives the model's speech only when it is fit to play, and `audio_interrupted` tells you
 * to clear your speaker. Input transcription is kept on, since the guard goes by it.
 * @param {Guard} guard
 * @param {Pick<RealtimeSession, "transport">} session
 */
export function attach(guard, session) {
  const transport = /** @type {OpenAIRealtimeWebSocket} */ (session?.transport);
  if (!transport?.connectionState || !("websocket" in transport.connectionState)) {
    throw new TypeError(`the guard needs a RealtimeSession with the WebSocket transport. It is tested on ${TESTED}`);
  }
  if (transport.status !== "disconnected") throw new Error("attach the guard before session.connect()");
  if (guarded.has(transport)) throw new Error("this session has a guard already");
  guarded.add(transport);

  /** @type {RealtimeLink | undefined} */
  let link;
  const interrupt = transport.interrupt.bind(transport);
  // An output guardrail that trips comes this way too.
  transport.interrupt = (cancels) => {
    link?.forgetSpeech();
    interrupt(cancels);
  };
  transport.on("connection_change", (status) => {
    if (status === "connecting") link = intercept(guard, transport.connectionState.websocket, () => interrupt(false));
    if (status === "disconnected") link?.closed();
  });
}

/**
 * Puts a link between `socket` and the SDK, which has yet to listen to it.
 * @param {Guard} guard
 * @param {any} socket
 * @param {() => void} clearSpeaker
 */
function intercept(guard, socket, clearSpeaker) {
  const [send, listen] = [socket.send.bind(socket), socket.addEventListener.bind(socket)];
  /** @type {((message: { data: string }) => void)[]} */
  const listeners = [];
  const link = new SessionLink(guard, {
    toServer: (event) => send(JSON.stringify(event)),
    toApp: (event) => listeners.forEach((listener) => listener({ data: JSON.stringify(event) })),
    clearSpeaker,
  });
  socket.send = (/** @type {string} */ text) => link.fromApp(JSON.parse(text));
  socket.addEventListener = (/** @type {string} */ type, /** @type {any} */ listener, /** @type {any} */ options) => {
    if (type === "message") listeners.push(listener);
    else listen(type, listener, options);
  };
  listen("message", (/** @type {{ data: unknown }} */ { data }) => {
    // The SDK too passes over a frame that is no event.
    const event = objectIn(String(data));
    if (typeof event?.type === "string") link.fromServer(/** @type {WireEvent} */ (event));
  });
  return link;
}

class SessionLink extends RealtimeLink {
  /**
   * @param {Call} call
   * @param {any[]} rest What the SDK gives `execute` after the arguments.
   */
  onCall(call, [, details]) {
    call.id = details?.toolCall?.callId;
    call.behavior = "non-blocking";
  }
}
