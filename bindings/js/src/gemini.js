// Puts the guard on a Live session of @google/genai, whose messages are the wire's own. LiveKit has one too.

import { Connection } from "./connection.js";

/** @import { Guard, Link } from "./guard.js" */

/** The SDK's method for each kind of frame. */
const METHODS = {
  clientContent: "sendClientContent",
  realtimeInput: "sendRealtimeInput",
  toolResponse: "sendToolResponse",
  contextUpdate: "sendContextUpdate",
};

/**
 * From now on, what is sent on `session` passes the guard. Give the connection each message of the server's.
 * @param {Guard} guard
 * @param {any} session
 * @param {object} setup The model's name, and the session's config.
 * @param {Partial<Link> & { deliver: (message: any) => void }} link
 * @param {Record<string, unknown>} options
 */
export function bridge(guard, session, setup, { deliver, ...link }, options) {
  /** @type {Record<string, (params: unknown) => void>} */
  const senders = {};
  /** @param {string} frame */
  function toServer(frame) {
    for (const [kind, params] of Object.entries(JSON.parse(frame))) senders[kind]?.(params);
  }
  const connection = new Connection(guard, { ...link, toServer, toApp: (frame) => deliver(JSON.parse(frame)) }, options);
  connection.fromApp({ setup });
  for (const [kind, method] of Object.entries(METHODS)) {
    if (!session[method]) continue;
    const send = session[method].bind(session);
    senders[kind] = kind === "contextUpdate" ? () => {} : send;
    session[method] = (/** @type {any} */ params) => {
      const isMedia = params.audio || params.video || params.media;
      if (isMedia || kind === "contextUpdate") send(params);
      if (!isMedia) connection.fromApp({ [kind]: asOnTheWire(kind, params) });
    };
  }
  return connection;
}

/**
 * The SDK takes a string or a part for a turn, and one for a list.
 * @param {string} kind
 * @param {any} params
 */
function asOnTheWire(kind, params) {
  if (kind === "toolResponse") return { functionResponses: [params.functionResponses].flat() };
  if (kind === "contextUpdate") return { tools: Array.isArray(params.tools) ? { tools: params.tools } : params.tools };
  if (kind !== "clientContent") return params;
  const turns = [params.turns ?? []].flat();
  const parts = turns.map((part) => (typeof part === "string" ? { text: part } : part));
  const contents = turns.every((turn) => turn.parts) ? turns : [{ role: "user", parts }];
  return { turnComplete: true, ...params, turns: params.turns && contents };
}
