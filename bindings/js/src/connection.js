// One connection under the guard. It takes the place of any other that the guard had.

/** @import { Ends, Guard, Link } from "./guard.js" */

/** @typedef {string | ArrayBuffer | ArrayBufferView | object} Frame */

const decoder = new TextDecoder();

/** @param {Frame} frame */
function textOf(frame) {
  if (typeof frame === "string") return frame;
  const isBinary = frame instanceof ArrayBuffer || ArrayBuffer.isView(frame);
  return isBinary ? decoder.decode(/** @type {ArrayBuffer} */ (frame)) : JSON.stringify(frame);
}

export class Connection {
  #guard;
  #link;

  /**
   * @param {Guard} guard
   * @param {Ends & Partial<Link>} ends
   * @param {Record<string, unknown>} [options] For the engine.
   */
  constructor(guard, ends, options = {}) {
    if (typeof guard?._open !== "function") throw new TypeError("the first argument is a Guard");
    this.#guard = guard;
    this.#link = { ...ends, sendNote() {} };
    guard._open(this.#link, options);
  }

  /** @param {Frame} frame */
  fromServer(frame) {
    if (!this.report({ type: "from_server", frame: textOf(frame) })) this.#link.toApp(textOf(frame));
  }

  /** @param {Frame} frame */
  fromApp(frame) {
    if (!this.report({ type: "from_app", frame: textOf(frame) })) this.#link.toServer(textOf(frame));
  }

  close() {
    this.report({ type: "closed" });
  }

  /**
   * False if the app has opened its next connection already.
   * @param {Record<string, unknown>} event
   */
  report(event) {
    const isCurrent = this.#guard._isOn(this.#link);
    if (isCurrent) this.#guard._send(event);
    return isCurrent;
  }
}

/**
 * Puts a connection between a WebSocket, of `ws` or of the standard, and all who use it.
 * @param {Guard} guard
 * @param {any} socket
 * @param {Partial<Link>} link
 * @param {Record<string, unknown>} [options]
 */
export function intercept(guard, socket, link, options) {
  if (typeof socket?.addEventListener !== "function") throw new TypeError("the guard needs a WebSocket here");
  const toApp = takeMessages(socket, (frame) => connection.fromServer(frame));
  const connection = new Connection(guard, { ...link, toServer: socket.send.bind(socket), toApp }, options);
  socket.send = (/** @type {Frame} */ frame, /** @type {unknown[]} */ ...rest) => {
    connection.fromApp(frame);
    const done = rest.at(-1);
    if (typeof done === "function") queueMicrotask(() => done());
  };
  socket.addEventListener("close", () => connection.close());
  return connection;
}

/**
 * Has `take` get the socket's messages in place of its listeners, and returns how to give those one.
 * @param {any} socket
 * @param {(frame: Frame) => void} take
 * @returns {(frame: string) => void}
 */
function takeMessages(socket, take) {
  if (typeof socket.emit === "function") {
    const emit = socket.emit.bind(socket);
    socket.emit = (/** @type {string} */ name, /** @type {any[]} */ ...values) =>
      name === "message" ? take(values[0]) : emit(name, ...values);
    return (frame) => emit("message", Buffer.from(frame), false);
  }
  const given = new WeakSet();
  socket.binaryType = "arraybuffer";
  socket.addEventListener("message", (/** @type {MessageEvent} */ message) => {
    if (given.has(message)) return;
    message.stopImmediatePropagation();
    take(message.data);
  });
  return (data) => {
    const message = new MessageEvent("message", { data });
    given.add(message);
    socket.dispatchEvent(message);
  };
}
