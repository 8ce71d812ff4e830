// Runs the engine: keeps its timer, and carries out its actions.

import { Engine } from "./engine.js";
import { Job } from "./job.js";

/** @import { Intent } from "./engine.js" */
/** @import { Call, GoAhead, ToolOptions } from "./job.js" */

/** @typedef {(utterance: string, subject: string) => Intent | Promise<Intent>} Classifier */

/**
 * What the guard needs of a session.
 * @typedef {object} Link
 * @property {(text: string) => void} sendNote Sends a user turn that asks for a reply.
 * @property {(call: Call, rest: unknown[]) => void} [onCall] May amend a call to a marked function.
 * @property {(call: Call, response: any) => void} [respond] A live call has its answer. This comes
 *   again for one that a lost connection may have taken.
 * @property {() => void} [holdPlayback] Pauses the speaker, and queues what arrives.
 * @property {() => void} [dropPlayback] Discards what is queued.
 * @property {() => void} [resumePlayback] Plays the queue again.
 */

/** As many as the engine may answer again after a lost connection. */
const MOST_ANSWERED = 64;
/** The longest wait that `setTimeout` takes, in milliseconds. */
const LONGEST_TIMER = 2 ** 31 - 1;
const TOOL_OPTIONS = ["prepares", "read", "undoes", "key"];

/**
 * @param {string} name
 * @param {ToolOptions} options
 * @param {Record<string, unknown>} args
 */
function request(name, { key, read, undoes }, args) {
  const now = new Date();
  const today = new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString();
  return { tool: name, args, key, read: Boolean(read), undoes, today };
}

/**
 * @param {object} options
 * @param {string[]} known
 */
function refuseUnknown(options, known) {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown) throw new TypeError(`there is no option "${unknown}". There are ${known.join(", ")}`);
}

/** The guard of one conversation. Keep it over a reconnect, and never share it between callers. */
export class Guard {
  #engine;
  #classifier;
  /** @type {Link | undefined} */
  #link;
  #holdsPlayback = false;
  #began = performance.now();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  /** @type {number | null} */
  #timerDue = null;
  #callsMade = 0;
  /** @type {Map<string, { run: (args: any, goAhead: GoAhead, ...rest: any[]) => unknown, options: ToolOptions }>} */
  #tools = new Map();
  /** @type {Map<string, { call: Call, response: Promise<unknown>, resolve: (response: unknown) => void }>} */
  #pending = new Map();
  /** @type {Map<string, Call>} */
  #answered = new Map();
  /** @type {Map<number, { job: Job, ended: Promise<void> }>} */
  #jobs = new Map();

  /**
   * Times are in seconds.
   * @param {object} [options]
   * @param {number} [options.grace] The least time from a call to its commit: 1.5.
   * @param {number} [options.transcriptTimeout] How long a transcript may take after speech: 3.
   * @param {Classifier} [options.classifier] Reads the user in place of `english`.
   * @param {number} [options.classifierTimeout] How long that may take: 5.
   */
  constructor(options = {}) {
    refuseUnknown(options, ["grace", "transcriptTimeout", "classifier", "classifierTimeout"]);
    const { grace, transcriptTimeout, classifier, classifierTimeout } = options;
    if (classifier !== undefined && typeof classifier !== "function") {
      throw new TypeError("the classifier must be a function of an utterance and a subject");
    }
    this.#classifier = classifier;
    this.#engine = new Engine({
      grace,
      transcript_timeout: transcriptTimeout,
      classifier_timeout: classifierTimeout,
      own_classifier: classifier !== undefined,
    });
  }

  /**
   * Marks a tool. By default it is held until the user has had a chance to object, and then run.
   * Returns a function that sends a call through the guard, for a framework that calls tools itself.
   * @template {Record<string, any>} Args
   * @template {any[]} Rest
   * @param {string} name
   * @param {(args: Args, goAhead: GoAhead, ...rest: Rest) => unknown} run
   * @param {ToolOptions} [options]
   * @returns {(args: Args, ...rest: Rest) => Promise<any>}
   */
  tool(name, run, options = {}) {
    if (typeof name !== "string" || typeof run !== "function") {
      throw new TypeError("tool() takes a name, a function and, if need be, options");
    }
    refuseUnknown(options, TOOL_OPTIONS);
    if (options.key !== undefined && !Array.isArray(options.key)) {
      throw new TypeError("the key is a list of the names of arguments");
    }
    this.#tools.set(name, { run: /** @type {any} */ (run), options });
    return async (args, ...rest) => {
      const call = /** @type {Call} */ (this.callTo(name, args ?? {}, ...rest));
      this.#link?.onCall?.(call, rest);
      return this.start(call);
    };
  }

  /**
   * A call to the marked tool `name`, if there is one, for `start`.
   * @param {string} name
   * @param {Record<string, unknown>} args
   * @param {unknown[]} rest
   * @returns {Call | undefined}
   */
  callTo(name, args, ...rest) {
    const tool = this.#tools.get(name);
    return tool && { name, args, options: tool.options, body: (goAhead) => tool.run(args, goAhead, ...rest) };
  }

  /**
   * Takes a call, and gives its response, also if the server has dropped it by then.
   * @param {Call} call
   * @returns {Promise<unknown>}
   */
  start(call) {
    const id = (call.id ||= `guard-${++this.#callsMade}`);
    const known = this.#pending.get(id);
    if (known) return known.response;
    /** @type {(response: unknown) => void} */
    let resolve = () => {};
    const response = new Promise((resolveResponse) => (resolve = resolveResponse));
    this.#pending.set(id, { call, response, resolve });
    try {
      const { name, options, args, behavior, model } = call;
      this.#send({ type: "call", id, request: request(name, options, args), behavior, model });
    } catch (error) {
      this.#pending.delete(id);
      throw error;
    }
    return response;
  }

  /**
   * Links it to a session. An adapter does this for you.
   * @param {Link} link
   */
  attach(link) {
    if (typeof link?.sendNote !== "function") {
      throw new TypeError('attach() takes a link with sendNote. For an SDK, import "stoptest-guard/genai"');
    }
    this.#link = link;
    // The engine says it once, and may have said it to the last connection.
    if (this.#holdsPlayback) link.holdPlayback?.();
  }

  /** @param {Link} link */
  isAttachedTo(link) {
    return this.#link === link;
  }

  /** Waits for the jobs that are under way. A caller who hangs up has withdrawn nothing. */
  async finish() {
    this.disconnected();
    for (const { ended } of this.#jobs.values()) await ended;
  }

  // What happened. An adapter reports these; call them yourself for a session that has none.

  /** Voice detection, the server's or your own, heard the user begin. */
  speechStarted() {
    this.#send({ type: "speech_started" });
  }

  speechEnded() {
    this.#send({ type: "speech_ended" });
  }

  /** @param {string} text The user's spoken words, or the next fragment of them. */
  transcript(text) {
    this.#send({ type: "transcript", text });
  }

  /** @param {string} text What the user typed, and you sent to the model. */
  typed(text) {
    this.#send({ type: "typed", text });
  }

  /** The server interrupted the model's turn. */
  interrupted() {
    this.#send({ type: "interrupted" });
  }

  /** @param {string} id The call that the server cancelled. The user's words decide about its job. */
  cancelled(id) {
    this.#send({ type: "cancelled", id });
  }

  /**
   * A piece of the model's speech arrived. Report it before you queue it.
   * @param {string} [text] Its words.
   */
  modelSpoke(text) {
    this.#send({ type: "model_spoke", text });
  }

  generationComplete() {
    this.#send({ type: "generation_complete" });
  }

  turnComplete() {
    this.#send({ type: "turn_complete" });
  }

  /** The connection is lost. Jobs go on, and their outcomes wait. */
  disconnected() {
    this.#send({ type: "disconnected" });
  }

  /**
   * There is a connection again. Unless it `resumed` the session, outcomes go out as notes.
   * @param {{ resumed: boolean }} how
   */
  connected({ resumed }) {
    this.#send({ type: "connected", resumed });
  }

  /**
   * You reversed this call, or found that it never took effect.
   * @param {string} name
   * @param {Record<string, unknown>} args
   */
  undone(name, args) {
    const tool = this.#tools.get(name);
    if (!tool) throw new TypeError(`no tool is marked as "${name}"`);
    this.#send({ type: "undone", request: request(name, tool.options, args) });
  }

  // The engine.

  /** @param {Record<string, unknown>} event */
  #send(event) {
    const actions = this.#engine.handle(this.#now(), event);
    this.#setTimer();
    for (const action of actions) {
      try {
        this.#carryOut(action);
      } catch (error) {
        // The other actions may be what stops a commit.
        console.error(`stoptest-guard: could not carry out ${action.type}`, error);
      }
    }
  }

  #now() {
    return (performance.now() - this.#began) / 1000;
  }

  #setTimer() {
    const due = this.#engine.deadline;
    if (due === this.#timerDue) return;
    clearTimeout(this.#timer);
    this.#timerDue = due;
    if (due === null) return;
    const tick = () => {
      this.#timerDue = null;
      this.#send({ type: "tick" });
    };
    this.#timer = setTimeout(tick, Math.min(Math.ceil((due - this.#now()) * 1000), LONGEST_TIMER));
  }

  /** @param {Record<string, any>} action */
  #carryOut(action) {
    switch (action.type) {
      case "prepare":
        return this.#startJob(action.job, action.call);
      case "commit":
      case "abort":
        return this.#jobs.get(action.job)?.job.decide(action.type === "commit");
      case "answer":
        return this.#answer(action);
      case "classify":
        return void this.#classify(action.question, action.utterance, action.subject);
      case "note":
        return this.#link?.sendNote(action.text);
      case "hold_playback":
        this.#holdsPlayback = true;
        return this.#link?.holdPlayback?.();
      case "drop_playback":
        return this.#link?.dropPlayback?.();
      case "resume_playback":
        this.#holdsPlayback = false;
        return this.#link?.resumePlayback?.();
    }
  }

  /**
   * @param {number} number
   * @param {string} id
   */
  #startJob(number, id) {
    const call = /** @type {Call} */ (this.#pending.get(id)?.call);
    const job = new Job(call, (event) => this.#send({ ...event, job: number }));
    // Not until the actions that came with this one have been carried out.
    const ended = Promise.resolve()
      .then(() => job.run())
      .finally(() => this.#jobs.delete(number));
    this.#jobs.set(number, { job, ended });
  }

  /** @param {Record<string, any>} action */
  #answer({ call: id, live, response, job }) {
    const pending = this.#pending.get(id);
    if (pending) {
      this.#pending.delete(id);
      // The tool's own object while that is at hand. A later repeat gets it as JSON had it.
      pending.resolve(this.#jobs.get(job)?.job.result ?? response);
      this.#answered.set(id, pending.call);
      const [oldest] = this.#answered.keys();
      if (this.#answered.size > MOST_ANSWERED) this.#answered.delete(oldest);
    }
    const call = this.#answered.get(id);
    if (live && call) this.#link?.respond?.(call, response);
  }

  /**
   * @param {number} question
   * @param {string} utterance
   * @param {string} subject
   */
  async #classify(question, utterance, subject) {
    try {
      const intent = await Promise.resolve().then(() => this.#classifier?.(utterance, subject));
      this.#send({ type: "classified", question, intent });
    } catch (error) {
      console.error("stoptest-guard: the classifier failed, so the guard is unsure of the user's words", error);
      this.#send({ type: "classified", question, intent: "unsure" });
    }
  }
}
