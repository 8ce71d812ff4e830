// The guard on a RealtimeSession of @openai/agents, over WebSocket.
//
// The SDK still runs each tool, with its approvals and guardrails, and sends the output. The guard sits on
// the socket, so that the SDK's own account of playback holds only what the app was given to play.

import { intercept } from "./connection.js";

/** @import { OpenAIRealtimeWebSocket, RealtimeSession } from "@openai/agents/realtime" */
/** @import { Guard } from "./guard.js" */
/** @import { Call } from "./job.js" */

const SUPPORTED = "@openai/agents 0.20 and later";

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
    throw new TypeError(`the guard needs a RealtimeSession with the WebSocket transport. It supports ${SUPPORTED}`);
  }
  if (transport.status !== "disconnected") throw new Error("attach the guard before session.connect()");
  if (guarded.has(transport)) throw new Error("this session has a guard already");
  guarded.add(transport);

  /** @type {import("./connection.js").Connection | undefined} */
  let connection;
  const interrupt = transport.interrupt.bind(transport);
  // An output guardrail that trips comes this way too.
  transport.interrupt = (cancels) => {
    connection?.report({ type: "forget_speech" });
    interrupt(cancels);
  };
  transport.on("connection_change", (status) => {
    if (status === "connecting") connection = intercept(guard, transport.connectionState.websocket, { onCall });
    if (status === "disconnected") connection?.close();
  });
}

/**
 * @param {Call} call
 * @param {any[]} rest What the SDK gives `execute` after the arguments.
 */
function onCall(call, [, details]) {
  call.id = details?.toolCall?.callId;
}
