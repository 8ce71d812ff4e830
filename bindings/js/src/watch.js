// Reports each run of a tool to the test that started this process.
// `python/stoptest` has the same rules, and shares none with the guard, which it may be testing.

/**
 * `undefined` claims nothing: the job may or may not have taken effect, and its session is inconclusive.
 * @typedef {"committed" | "failed" | "cancelled" | undefined} Outcome
 */

/** @typedef {{ event: string, tool: string, args?: unknown, call_id?: string }} Report */

const TIMEOUT_MS = 10_000;
const MOST_CAUSES = 8;
const FAILING = /^(error|failed|failure|rejected|refused|declined|denied|unavailable)(?![a-z])/i;
const UNSETTLED = /^(unknown|pending|queued|in.progress)$|^(timed?.?out|deadline)/i;
const TIMED_OUT = /timed?.?out|deadline/i;
/** In the names and codes of errors after which a request may still have been carried out. */
const IN_DOUBT = /timed?out|deadline|cancell?ed|abort|^unknown$|connreset|disconnect|socket/i;

/**
 * Reports each run of a tool as a job. Outside a test it returns the function untouched.
 *
 * The tool takes the model's arguments first, as one object. Its job has committed when it returns, and
 * has failed if it throws or its result plainly reports an error. After an abort or a timeout nothing is
 * claimed. With the guard, watch the inner function: `guard.tool(name, watch(name, run))`.
 * @template {(...args: any[]) => unknown} F
 * @overload
 * @param {string} name The tool's name, as the model knows it.
 * @param {F} run
 * @returns {F}
 */
/**
 * The same, for a function that has the tool's name.
 * @template {(...args: any[]) => unknown} G
 * @overload
 * @param {G} run
 * @returns {G}
 */
/**
 * @param {string | Function} name
 * @param {Function} [run]
 * @returns {Function}
 */
export function watch(name, run) {
  if (typeof name === "function") return watchAs(name.name, name);
  if (typeof name !== "string" || typeof run !== "function") {
    throw new TypeError("watch() takes a name and a function, or a named function");
  }
  return watchAs(name, run);
}

/**
 * @param {string} tool
 * @param {Function} run
 */
function watchAs(tool, run) {
  const url = globalThis.process?.env?.STOPTEST_URL;
  if (!url) return run;
  if (!tool) throw new TypeError("watch() needs a name for a function that has none");
  // This says that every job of the tool is reported, so that a call with none changed nothing.
  const announced = send(url, { event: "watched", tool });

  // A proxy keeps the function's name, length and properties.
  return new Proxy(run, {
    apply(_, self, args) {
      const job = { tool, args: modelArgs(args[0]), call_id: callId(args.slice(1)) };
      const started = announced.then(() => send(url, { event: "started", ...job }));
      /** @param {Outcome} event */
      const end = (event) => started.then(() => event && send(url, { event, ...job }));
      return follow(() => Reflect.apply(run, self, args), end);
    },
  });
}

/**
 * A promise waits for its report. A plain result cannot, so its report follows it.
 * @param {() => any} call
 * @param {(outcome: Outcome) => Promise<void>} end
 */
function follow(call, end) {
  let result;
  try {
    result = call();
  } catch (error) {
    end(ofError(error));
    throw error;
  }
  if (typeof result?.then !== "function") {
    end(ofResult(result));
    return result;
  }
  return Promise.resolve(result).then(
    async (value) => {
      await end(ofResult(value));
      return value;
    },
    async (error) => {
      await end(ofError(error));
      throw error;
    },
  );
}

/**
 * A copy, since the tool may change its arguments before they are reported.
 * @param {unknown} first
 */
function modelArgs(first) {
  try {
    const text = JSON.stringify(first, (_, value) => (typeof value === "bigint" ? Number(value) : value));
    return text.startsWith("{") ? JSON.parse(text) : {};
  } catch {
    return {}; // It has no form in JSON, so it is not the model's.
  }
}

/**
 * Frameworks give the call's id among a tool's options.
 * @param {any[]} rest
 * @returns {string | undefined}
 */
function callId(rest) {
  return rest.map((each) => each?.toolCallId).find((id) => typeof id === "string");
}

/**
 * @param {any} result
 * @returns {Outcome}
 */
function ofResult(result) {
  if (result instanceof Error) return ofError(result);
  if (result === false) return "failed";
  // A generator has not run yet.
  if (typeof result?.next === "function") return undefined;
  const fields = typeof result === "string" ? { status: result } : (result ?? {});
  const status = typeof fields.status === "string" ? fields.status.trim() : "";
  if (UNSETTLED.test(status)) return undefined;
  if (fields.error instanceof Error) return ofError(fields.error);
  const hasFailed =
    holdsSomething(fields.error) ||
    fields.ok === false ||
    fields.success === false ||
    fields.isError === true ||
    fields.is_error === true ||
    FAILING.test(status);
  if (!hasFailed) return "committed";
  const reason = JSON.stringify(modelArgs({ status, error: fields.error, message: fields.message }));
  return TIMED_OUT.test(reason) ? undefined : "failed";
}

/** @param {unknown} value */
function holdsSomething(value) {
  return value && typeof value === "object" ? Object.keys(value).length > 0 : Boolean(value);
}

/**
 * @param {any} error
 * @returns {Outcome}
 */
function ofError(error) {
  if (namesOf(error).includes("Withdrawn")) return "cancelled";
  for (let cause = error, depth = 0; cause && depth < MOST_CAUSES; cause = cause.cause, depth++) {
    if (namesOf(cause).some((name) => IN_DOUBT.test(name))) return undefined;
    // A timeout of one's own is usually a plain Error.
    if (TIMED_OUT.test(typeof cause === "string" ? cause : cause.message)) return undefined;
  }
  return "failed";
}

/** @param {any} error */
function namesOf(error) {
  return [error?.name, error?.constructor?.name, error?.code].filter((name) => typeof name === "string");
}

/**
 * Never rejects.
 * @param {string} url
 * @param {Report} report
 */
async function send(url, report) {
  if ((await deliver(url, report)) || report.event === "watched") return;
  // Silence would mean that nothing ran. A job with no end makes the session inconclusive.
  await deliver(url, { event: "started", tool: report.tool });
}

/**
 * @param {string} url
 * @param {Report} report
 */
async function deliver(url, report) {
  let why;
  try {
    const status = await post(`${url.replace(/\/$/, "")}/events`, JSON.stringify(report));
    if (status === 200) return true;
    why = `HTTP ${status}`;
  } catch (/** @type {any} */ error) {
    why = error.code ?? error.name; // Its message may hold the URL, which is a secret.
  }
  console.error(`stoptest watch: could not report ${report.tool} as ${report.event}: ${why}`);
  return false;
}

/**
 * @param {string} url
 * @param {string} body
 * @returns {Promise<number | undefined>} The status.
 */
async function post(url, body) {
  const headers = { "content-type": "application/json" };
  const options = { method: "POST", headers, signal: AbortSignal.timeout(TIMEOUT_MS) };
  // Not an import, which a bundler for the browser would try to resolve. Node has this from 20.16.
  const http = globalThis.process.getBuiltinModule?.("node:http");
  if (!http) return (await fetch(url, { ...options, body })).status;
  return new Promise((resolve, reject) => {
    // An agent of our own, since the app may have given the global one, or `fetch`, a proxy.
    const request = http.request(url, { ...options, agent: new http.Agent() });
    request.on("response", (response) => resolve(response.resume().statusCode));
    request.on("error", reject).end(body);
  });
}
