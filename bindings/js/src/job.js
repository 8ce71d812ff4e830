// One run of a tool, and the word that lets it commit.

/**
 * @typedef {object} ToolOptions
 * @property {boolean} [prepares] It runs at once, and awaits `goAhead()` just before it commits.
 * @property {boolean} [read] It changes nothing, and runs at once.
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
 * @property {string} [id] The server's id. The guard makes one up for a call that has none.
 * @property {"unset" | "blocking" | "non-blocking"} [behavior] As the tool was declared.
 * @property {string} [model] With the behaviour, it says whether an interruption kills the call.
 */

/** `goAhead` throws this for a request that must not commit. Let it pass. */
export class Withdrawn extends Error {
  name = "Withdrawn";
}

/** Throw this from a tool that cannot tell whether it took effect. It is not run again. */
export class Unknown extends Error {
  name = "Unknown";
}

/**
 * A call that runs nothing, and is answered with `error`.
 * @param {string} name
 * @param {string} error
 * @returns {Call}
 */
export function refusal(name, error) {
  return { name, args: {}, options: { read: true }, body: () => ({ error }) };
}

/**
 * A tool's result as an object for the model, to which an empty one would say nothing.
 * @param {any} result
 * @returns {Record<string, unknown>}
 */
export function responseBody(result) {
  const isBody = result?.constructor === Object && Object.keys(result).length > 0;
  return isBody ? result : { result: result ?? "done" };
}

export class Job {
  /** @type {unknown} */
  result;
  /** @type {(mayCommit: boolean) => void} */
  decide = () => {};
  /** @type {Promise<boolean>} */
  #mayCommit = new Promise((resolve) => (this.decide = resolve));
  #wentAhead = false;
  #call;
  #report;

  /**
   * @param {Call} call
   * @param {(event: Record<string, unknown>) => void} report Sends an event about this job.
   */
  constructor(call, report) {
    this.#call = call;
    this.#report = report;
  }

  /** @type {GoAhead} */
  #goAhead = async (otherwise) => {
    this.#report({ type: "prepared" });
    if (!(await this.#mayCommit)) {
      await otherwise?.();
      throw new Withdrawn("the request was withdrawn");
    }
    this.#wentAhead = true;
  };

  /** @returns {Promise<void>} */
  async run() {
    try {
      if (!this.#call.options.prepares) await this.#goAhead();
      this.result = await this.#call.body(this.#goAhead);
    } catch (error) {
      if (!(error instanceof Withdrawn)) this.#threw(error);
      return;
    }
    const event = { type: "returned", went_ahead: this.#wentAhead };
    try {
      this.#report({ ...event, result: this.result ?? null });
    } catch {
      // It has no form in JSON, and has taken effect all the same.
      this.#report({ ...event, result: null });
    }
  }

  /** @param {any} error */
  #threw(error) {
    console.error(`stoptest-guard: ${this.#call.name} threw`, error);
    const names = [error, error?.cause].flatMap((each) => [each?.name, each?.constructor?.name, each?.code]);
    this.#report({
      type: "raised",
      names: names.filter((name) => typeof name === "string"),
      message: String(error?.message ?? error),
      may_have_committed: this.#wentAhead && !this.#call.options.read,
    });
  }
}
