// The Rust engine, which takes and gives JSON.

import { WASM } from "../dist/wasm.js";

/**
 * @typedef {"stop" | "replace" | "change" | "request" | "another" | "agree" | "neutral" | "unsure"
 *   | "unplaced" | "foreign"} Intent
 */

/**
 * @typedef {object} Exports
 * @property {{ buffer: ArrayBuffer }} memory
 * @property {(length: number) => number} buffer
 * @property {() => number} open
 * @property {(engine: number, now: number) => number} handle
 * @property {(engine: number) => void} close
 * @property {() => number} english
 */

const bytes = Uint8Array.from(atob(WASM), (letter) => letter.charCodeAt(0));
const instance = new WebAssembly.Instance(new WebAssembly.Module(bytes));
const wasm = /** @type {Exports} */ (/** @type {unknown} */ (instance.exports));
const encoder = new TextEncoder();
const decoder = new TextDecoder();
const engines = new FinalizationRegistry(wasm.close);

/**
 * @param {string} _name
 * @param {unknown} value
 */
function plain(_name, value) {
  if (typeof value === "bigint") return value.toString();
  // JSON would make these null, which means "the default".
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  // Half of a surrogate pair is no text to Rust.
  return typeof value === "string" ? value.replace(/\p{Surrogate}/gu, "\uFFFD") : value;
}

/**
 * @param {unknown} input
 * @param {() => number} call
 * @returns {any}
 */
function ask(input, call) {
  const text = encoder.encode(JSON.stringify(input, plain));
  const inputAt = wasm.buffer(text.length);
  new Uint8Array(wasm.memory.buffer, inputAt, text.length).set(text);
  const length = call();
  const answerAt = wasm.buffer(length);
  const answer = JSON.parse(decoder.decode(new Uint8Array(wasm.memory.buffer, answerAt, length)));
  if (answer.error) throw new TypeError(answer.error);
  return answer;
}

/**
 * The default classifier: what `utterance` means for the request that `subject` describes.
 * @param {string} utterance
 * @param {string} subject
 * @returns {Intent}
 */
export function english(utterance, subject) {
  return ask([utterance, subject], wasm.english);
}

/** One conversation, with no clock and no I/O. */
export class Engine {
  #number;

  /** @param {Record<string, unknown>} settings */
  constructor(settings) {
    this.#number = ask(settings, wasm.open);
    engines.register(this, this.#number);
  }

  /**
   * Takes an event and the seconds since any fixed moment. Returns what to do, and when to send a tick.
   * @param {number} now
   * @param {Record<string, unknown>} event
   * @returns {{ outputs: Record<string, any>[], deadline: number | null }}
   */
  handle(now, event) {
    return ask(event, () => wasm.handle(this.#number, now));
  }
}
