// The guard on a raw socket to Gemini Live or OpenAI Realtime, or on OpenAI's sideband.

import { Connection, intercept } from "./connection.js";

/** @import { Guard } from "./guard.js" */
/** @import { Frame } from "./connection.js" */

/**
 * Frames as JSON text, in order.
 * @typedef {object} Due
 * @property {string[]} send For the server.
 * @property {string[]} play For the app, in place of what the server sent.
 */

/**
 * @typedef {object} Options
 * @property {boolean} [runTools] The guard runs and answers the calls to its tools. If not, the app calls what
 *   `guard.tool` returned, and answers as before.
 */

/**
 * Guards a WebSocket, of `ws` or of the standard, that has just been made and has no listeners yet.
 * @template Socket
 * @param {Guard} guard
 * @param {Socket} socket
 * @param {Options} [options]
 * @returns {Socket} The same socket.
 */
export function guardSocket(guard, socket, { runTools = false } = {}) {
  intercept(guard, socket, {}, { runs_tools: runTools });
  return socket;
}

/** The guard on one connection, with no I/O. Give it each frame, and send and play what it returns. */
export class Frames {
  #connection;
  /** @type {Due | undefined} */
  #due;

  /**
   * @param {Guard} guard
   * @param {(due: Due) => void} onDue Gets what a timer or a tool brings about.
   * @param {Options} [options]
   */
  constructor(guard, onDue, { runTools = false } = {}) {
    if (typeof onDue !== "function") throw new TypeError("Frames takes a guard, and a function for what is due later");
    const to = (/** @type {keyof Due} */ way) => (/** @type {string} */ frame) => {
      if (this.#due) this.#due[way].push(frame);
      else onDue({ send: [], play: [], [way]: [frame] });
    };
    this.#connection = new Connection(guard, { toServer: to("send"), toApp: to("play") }, { runs_tools: runTools });
  }

  /** @param {Frame} frame */
  fromServer(frame) {
    return this.#collect(() => this.#connection.fromServer(frame));
  }

  /** @param {Frame} frame Give it here in place of sending it. */
  fromApp(frame) {
    return this.#collect(() => this.#connection.fromApp(frame));
  }

  close() {
    this.#connection.close();
  }

  /**
   * @param {() => void} act
   * @returns {Due}
   */
  #collect(act) {
    const due = (this.#due = { send: [], play: [] });
    try {
      act();
    } finally {
      this.#due = undefined;
    }
    return due;
  }
}
