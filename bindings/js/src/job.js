// One run of a tool, and the word that lets it commit.

/**
 * @typedef {object} ToolOptions
 * @property {boolean} [prepares] It runs at once, and awaits `goAhead()` just before it commits.
 * @property {boolean} [read] It changes nothing, and waits only for the writes that were called before it.
 * @property {boolean} [repeats] Each call is meant to run, though it equals an earlier one.
 * @property {string} [undoes] The name of the tool whose commit it reverses.
 * @property {string[]} [key] The arguments that tell one request from another; by default, all.
 */

/**
 * Resolves once the tool may commit, which it must then do at once. If the request is withdrawn,
 * it awaits `otherwise` and throws `Withdrawn`.
 * @typedef {(otherwise?: () => unknown) => Promise<void>} GoAhead
 */

/**
 * The model's request to run a tool.
 * @typedef {object} Call
 * @property {string} name
 * @property {ToolOptions} options
 * @property {Record<string, unknown>} args
 * @property {(goAhead: GoAhead) => unknown} body Runs the tool's own code.
 * @property {string} [id] The server's id, where that is known.
 * @property {"unset" | "blocking" | "non-blocking"} [behavior] As the tool was declared.
 * @property {string} [model] With the behaviour, it says whether an interruption kills the call.
 */

const DEEPEST = 64;

/** `goAhead` throws this for a request that must not commit. Let it pass. */
export class Withdrawn extends Error {
  name = "Withdrawn";
}

/** Throw this from a tool that cannot tell whether it took effect. It is not run again. */
export class Unknown extends Error {
  name = "Unknown";
}

/**
 * Whether the JSON of `value` tells it from any other.
 * @param {any} value
 * @returns {boolean}
 */
function isComparable(value, depth = 0) {
  if (value === null || typeof value !== "object") return !["function", "symbol"].includes(typeof value);
  const isPlain = [Object.prototype, Array.prototype, null].includes(Object.getPrototypeOf(value));
  if (!isPlain) return typeof value.toJSON === "function";
  return depth < DEEPEST && Object.values(value).every((part) => isComparable(part, depth + 1));
}

/**
 * A call's arguments and its tool's options, for the engine.
 * @param {Pick<Call, "name" | "options" | "args">} call
 */
export function request({ name, options: { key, read, repeats, undoes }, args }) {
  if (typeof args !== "object" || Array.isArray(args)) throw new TypeError(`${name} takes an object of arguments`);
  const opaque = Object.keys(args).filter((each) => !isComparable(args[each]));
  const known = Object.fromEntries(Object.entries(args).filter(([each]) => !opaque.includes(each)));
  const now = new Date();
  const today = new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString();
  return { tool: name, args: known, opaque, key, read: Boolean(read), repeats: Boolean(repeats), undoes, today };
}

/** A call, and the run that it may get. */
export class Job {
  /** @type {unknown} */
  result;
  isAnswered = false;
  /** @type {(mayCommit: boolean) => void} */
  decide = () => {};
  /** @type {(response: unknown) => void} */
  resolve = () => {};
  /** @type {Promise<boolean>} */
  #mayCommit = new Promise((resolve) => (this.decide = resolve));
  /** @type {Promise<unknown>} */
  answer = new Promise((resolve) => (this.resolve = resolve));
  #wentAhead = false;

  /**
   * @param {Call} call
   * @param {(event: Record<string, unknown>) => void} report Sends an event about this job.
   */
  constructor(call, report) {
    this.call = call;
    this.report = report;
  }

  /** @type {GoAhead} */
  #goAhead = async (otherwise) => {
    this.report({ type: "prepared" });
    if (!(await this.#mayCommit)) {
      await otherwise?.();
      throw new Withdrawn("the request was withdrawn");
    }
    this.#wentAhead = true;
  };

  /** Runs the tool, and tells the guard how that ended. */
  async run() {
    try {
      if (!this.call.options.prepares) await this.#goAhead();
      this.result = await this.call.body(this.#goAhead);
    } catch (error) {
      this.#threw(error);
      throw error;
    }
    const event = { type: "returned", tool: this.call.name, went_ahead: this.#wentAhead };
    try {
      this.report({ ...event, result: this.result ?? null });
    } catch {
      // It has no form in JSON, and has taken effect all the same.
      this.report({ ...event, result: Object.prototype.toString.call(this.result) });
    }
    return this.result;
  }

  /** The same, where nobody waits for its exception. */
  async runApart() {
    await this.run().catch((error) => {
      if (!(error instanceof Withdrawn)) console.error(`stoptest-guard: ${this.call.name} threw`, error);
    });
  }

  /** @param {any} error */
  #threw(error) {
    const names = [error, error?.cause, error?.response].flatMap((each) =>
      [each?.name, each?.constructor?.name, each?.code, each?.status, each?.statusCode],
    );
    this.report({
      type: "raised",
      names: names.filter((name) => ["string", "number"].includes(typeof name)).map(String),
      message: String(error?.message ?? error),
      may_have_committed: this.#wentAhead && !this.call.options.read,
    });
  }
}
