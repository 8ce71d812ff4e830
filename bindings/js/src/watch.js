// Reports each run of a tool to the test that started this process, and waits as that says.
// It reads nothing, and shares nothing with the guard, which it may be testing.

/** @typedef {number | undefined} Status Of the test's answer, if there was one. */

const MOST_CAUSES = 8;
/** The test takes 64 KiB. */
const LONGEST_VALUE = 15_000;
/** Posts its input, for a function that is not async and so has to block while it waits. */
const POSTS = `const [url, body] = JSON.parse(require("node:fs").readFileSync(0));
require("node:http").request(url, { method: "POST", agent: false }, (answer) => {
  console.log(String(answer.resume().statusCode));
}).end(body);`;

let runs = 0;

/**
 * Reports each run of a tool as a job. Outside a test it returns the function untouched.
 *
 * The tool takes the model's arguments first, as one object. The test reads what it returns or throws, and
 * may delay it or throw in its place, as a slow or failing backend would. With the guard, watch the inner
 * function: `guard.tool(name, watch(name, run))`.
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
  const announced = send(url, "events", { event: "watched", tool });
  const isAsync = run.constructor.name === "AsyncFunction";

  // A proxy keeps the function's name, length and properties.
  return new Proxy(run, {
    apply(_, self, args) {
      const given = plain(args[0]);
      const isTheModels = given?.constructor === Object;
      const called = { step: "called", tool, args: isTheModels ? given : {}, call_id: callId(args.slice(1)) };
      const id = `${globalThis.process.pid}-${++runs}`;
      return (isAsync ? followAsync : followPlain)({ url, id, announced, called, call: () => Reflect.apply(run, self, args) });
    },
  });
}

/** @typedef {{ url: string, id: string, announced: Promise<Status>, called: object, call: () => any }} Run */

/** @param {Run} run */
async function followAsync(run) {
  await run.announced;
  heed(await send(run.url, "watch", { run: run.id, ...run.called }));
  return reportWhenSettled(run, run.call());
}

/** @param {Run} run */
function followPlain(run) {
  /** @param {object} step */
  const report = (step) => sendAndBlock(run.url, { run: run.id, ...step });
  heed(report(run.called));
  let result;
  try {
    result = run.call();
  } catch (error) {
    report(raised(error));
    throw error;
  }
  if (typeof result?.then === "function") return reportWhenSettled(run, result);
  heed(report(returned(result)));
  return result;
}

/**
 * @param {Run} run
 * @param {PromiseLike<unknown>} promise
 */
async function reportWhenSettled(run, promise) {
  let result;
  try {
    result = await promise;
  } catch (error) {
    await send(run.url, "watch", { run: run.id, ...raised(error) });
    throw error;
  }
  heed(await send(run.url, "watch", { run: run.id, ...returned(result) }));
  return result;
}

/**
 * Throws the fault of the backend's that the test has staged, if any.
 * @param {Status} status
 */
function heed(status) {
  if (status === 500) {
    throw Object.assign(new Error("the backend could not carry this out"), { code: "ECONNREFUSED" });
  }
  if (status === 504) throw new DOMException("the backend did not answer in time", "TimeoutError");
}

/**
 * Frameworks give the call's id among a tool's options.
 * @param {any[]} rest
 * @returns {string | undefined}
 */
function callId(rest) {
  return rest.map((each) => each?.toolCallId).find((id) => typeof id === "string");
}

/** @param {unknown} result */
function returned(result) {
  return result instanceof Error ? raised(result) : { step: "returned", result: plain(result) };
}

/** @param {any} error */
function raised(error) {
  const causes = [];
  for (let cause = error; cause && causes.length < MOST_CAUSES; cause = cause.cause) causes.push(cause);
  const names = causes.flatMap((cause) => [cause.name, cause.constructor?.name, cause.code]);
  const message = causes.map((cause) => String(cause.message ?? cause)).join(" ");
  return { step: "raised", names: names.filter((name) => typeof name === "string"), message: message.slice(0, 2000) };
}

/**
 * A copy as JSON would hold it, since the tool may change its arguments before they are reported.
 * @param {unknown} value
 * @returns {any}
 */
function plain(value) {
  try {
    const text = JSON.stringify(value ?? null, (_, each) => {
      if (each instanceof Error) return `${each.name}: ${each.message}`;
      return typeof each === "bigint" ? Number(each) : each;
    });
    return text.length <= LONGEST_VALUE ? JSON.parse(text) : "…";
  } catch {
    return "…"; // It has no form in JSON.
  }
}

/**
 * Never rejects.
 * @param {string} url
 * @param {string} route
 * @param {object} report
 * @returns {Promise<Status>}
 */
function send(url, route, report) {
  return post(under(url, route), JSON.stringify(report)).catch(complain);
}

/**
 * @param {string} url
 * @param {object} report
 * @returns {Status}
 */
function sendAndBlock(url, report) {
  const { execPath, getBuiltinModule } = globalThis.process;
  const children = getBuiltinModule?.("node:child_process");
  if (!children) throw new TypeError("before Node 20.16, watch() takes only an async function");
  const input = JSON.stringify([under(url, "watch"), JSON.stringify(report)]);
  try {
    return Number(children.execFileSync(execPath, ["-e", POSTS], { input, env: {}, stdio: "pipe" }));
  } catch (error) {
    return complain(error);
  }
}

/**
 * @param {string} url
 * @param {string} route
 */
function under(url, route) {
  return `${url.replace(/\/$/, "")}/${route}`;
}

/**
 * @param {any} error Its message may hold the URL, which is a secret.
 * @returns {Status}
 */
function complain(error) {
  console.error(`stoptest watch: could not report: ${error.code ?? error.name}`);
  return undefined;
}

/**
 * @param {string} url
 * @param {string} body
 * @returns {Promise<Status>}
 */
async function post(url, body) {
  const options = { method: "POST", headers: { "content-type": "application/json" } };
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
