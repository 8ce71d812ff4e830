// Runs the engine: keeps its timer, and carries out its orders.

import { Engine } from "./engine.js";
import { Job, request } from "./job.js";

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

/**
 * Where a connection's frames go.
 * @typedef {object} Ends
 * @property {(frame: string) => void} toServer
 * @property {(frame: string) => void} toApp
 */

/** As many as the engine remembers, and so may give the result of again. */
const MOST_JOBS = 1024;
/** The longest wait that `setTimeout` takes, in milliseconds. */
const LONGEST_TIMER = 2 ** 31 - 1;
const TOOL_OPTIONS = ["prepares", "read", "repeats", "undoes", "key"];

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
  /** @type {(Link & Partial<Ends>) | undefined} */
  #link;
  #began = performance.now();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  /** @type {number | null} */
  #timerDue = null;
  #tickets = 0;
  /** @type {Record<string, any>[]} */
  #orders = [];
  /** @type {Map<string, { run: (args: any, goAhead: GoAhead, ...rest: any[]) => unknown, options: ToolOptions }>} */
  #tools = new Map();
  /** @type {Map<number, Job>} */
  #jobs = new Map();
  /** @type {Set<Promise<unknown>>} */
  #underWay = new Set();

  /**
   * Times are in seconds.
   * @param {object} [options]
   * @param {number} [options.grace] The least time from a call to its commit: 1.5.
   * @param {number} [options.transcriptTimeout] How long a transcript may take after speech: 3.
   * @param {Classifier} [options.classifier] Reads the user in place of `english`.
   * @param {number} [options.classifierTimeout] How long that may take: 5.
   * @param {boolean} [options.observe] It holds and changes nothing, and logs what it would have done.
   */
  constructor(options = {}) {
    refuseUnknown(options, ["grace", "transcriptTimeout", "classifier", "classifierTimeout", "observe"]);
    const { grace, transcriptTimeout, classifier, classifierTimeout, observe = false } = options;
    if (classifier !== undefined && typeof classifier !== "function") {
      throw new TypeError("the classifier must be a function of an utterance and a subject");
    }
    /** @readonly */
    this.observes = observe;
    this.#classifier = classifier;
    this.#engine = new Engine({
      grace,
      transcript_timeout: transcriptTimeout,
      classifier_timeout: classifierTimeout,
      own_classifier: classifier !== undefined,
      observe,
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
    this._send({ type: "mark", name });
    return async (args, ...rest) => {
      /** @type {Call} */
      const call = { name, args: args ?? {}, options, body: (goAhead) => run(args ?? {}, goAhead, ...rest) };
      this.#link?.onCall?.(call, rest);
      const job = this.#start(call);
      return this.observes ? this.#track(job.run()) : job.answer;
    };
  }

  /**
   * Links it to a session whose events you report yourself.
   * @param {Link} link
   */
  attach(link) {
    if (typeof link?.sendNote !== "function") {
      throw new TypeError('attach() takes a link with sendNote. For a socket, import "stoptest-guard/frames"');
    }
    this._attach(link, { type: "link" });
  }

  /** Waits for the jobs that are under way. A caller who hangs up has withdrawn nothing. */
  async finish() {
    this._send({ type: "finish" });
    while (this.#underWay.size > 0) await Promise.allSettled(this.#underWay);
  }

  // What happened. Report these for a session that has only a link.

  /** Voice detection, the server's or your own, heard the user begin. */
  speechStarted() {
    this._send({ type: "speech_started" });
  }

  speechEnded() {
    this._send({ type: "speech_ended" });
  }

  /** @param {string} text The user's spoken words, or the next fragment of them. */
  transcript(text) {
    this._send({ type: "transcript", text });
  }

  /** @param {string} text What the user typed, and you sent to the model. */
  typed(text) {
    this._send({ type: "typed", text });
  }

  /** The server interrupted the model's turn. */
  interrupted() {
    this._send({ type: "interrupted" });
  }

  /** @param {string} id The call that the server cancelled. The user's words decide about its job. */
  cancelled(id) {
    this._send({ type: "cancelled", id });
  }

  /**
   * A piece of the model's speech arrived. Report it before you queue it.
   * @param {string} [text] Its words.
   */
  modelSpoke(text) {
    this._send({ type: "model_spoke", text });
  }

  generationComplete() {
    this._send({ type: "generation_complete" });
  }

  turnComplete() {
    this._send({ type: "turn_complete" });
  }

  /** The connection is lost. Jobs go on, and their outcomes wait. */
  disconnected() {
    this._send({ type: "disconnected" });
  }

  /**
   * There is a connection again. Unless it `resumed` the session, outcomes go out as notes.
   * @param {{ resumed: boolean }} how
   */
  connected({ resumed }) {
    this._send({ type: "connected", resumed });
  }

  /**
   * You reversed this call, or found that it never took effect.
   * @param {string} name
   * @param {Record<string, unknown>} args
   */
  undone(name, args) {
    const tool = this.#tools.get(name);
    if (!tool) throw new TypeError(`no tool is marked as "${name}"`);
    this._send({ type: "undone", request: request({ name, options: tool.options, args }) });
  }

  // For the adapters.

  /**
   * Puts it on a connection's frames, in place of any other.
   * @param {Link & Ends} link
   * @param {Record<string, unknown>} options
   */
  _open(link, options) {
    this._attach(link, { type: "open", options: { ...options, marked: [...this.#tools.keys()] } });
  }

  /**
   * @internal
   * @param {Link} link
   * @param {Record<string, unknown>} event Says what kind it is.
   */
  _attach(link, event) {
    this.#link = link;
    this._send(event);
  }

  /** @param {Link} link */
  _isOn(link) {
    return this.#link === link;
  }

  /** @param {Record<string, unknown>} event */
  _send(event) {
    const { outputs, deadline } = this.#engine.handle(this.#now(), event);
    this.#setTimer(deadline);
    // An order may lead to another event, whose own orders must wait their turn.
    const isOutermost = this.#orders.length === 0;
    this.#orders.push(...outputs);
    while (isOutermost && this.#orders.length > 0) {
      try {
        this.#carryOut(this.#orders[0]);
      } catch (error) {
        // The other orders may be what stops a commit.
        console.error(`stoptest-guard: could not carry out ${this.#orders[0].type}`, error);
      }
      this.#orders.shift();
    }
  }

  // The engine.

  #now() {
    return (performance.now() - this.#began) / 1000;
  }

  /** @param {number | null} due */
  #setTimer(due) {
    if (due === this.#timerDue) return;
    clearTimeout(this.#timer);
    this.#timerDue = due;
    if (due === null) return;
    const tick = () => {
      this.#timerDue = null;
      this._send({ type: "tick" });
    };
    this.#timer = setTimeout(tick, Math.min(Math.ceil((due - this.#now()) * 1000), LONGEST_TIMER));
  }

  /** @param {Record<string, any>} order */
  #carryOut(order) {
    const job = /** @type {Job} */ (this.#jobs.get(order.call));
    switch (order.type) {
      case "to_server":
        return this.#link?.toServer?.(order.frame);
      case "to_app":
        return this.#link?.toApp?.(order.frame);
      case "run":
        return this.#run(order.id, order.name, order.args);
      case "prepare":
        // Not until the orders that came with this one have been carried out.
        return void this.#track(Promise.resolve().then(() => job.runApart()));
      case "commit":
      case "abort":
        return job.decide(order.type === "commit");
      case "answer":
        return this.#answer(job, order);
      case "classify":
        return void this.#classify(order.question, order.utterance, order.subject);
      case "note":
        return this.#link?.sendNote(order.text);
      case "hold_playback":
        return this.#link?.holdPlayback?.();
      case "drop_playback":
        return this.#link?.dropPlayback?.();
      case "resume_playback":
        return this.#link?.resumePlayback?.();
      case "log":
        return console.warn(`stoptest-guard: the guard ${order.text}`);
    }
  }

  /**
   * @param {string} id
   * @param {string} name
   * @param {Record<string, unknown>} args
   */
  #run(id, name, args) {
    const tool = this.#tools.get(name);
    if (!tool) return;
    const job = this.#start({ id, name, args, options: tool.options, body: (goAhead) => tool.run(args, goAhead) });
    if (this.observes) this.#track(job.runApart());
  }

  /** @param {Call} call */
  #start(call) {
    const event = { type: "call", id: call.id, request: request(call), behavior: call.behavior, model: call.model };
    const ticket = this.#tickets++;
    const job = new Job(call, (each) => this._send({ ...each, call: ticket }));
    const [[first, oldest]] = this.#jobs.set(ticket, job);
    if (this.#jobs.size > MOST_JOBS && (oldest.isAnswered || this.observes)) this.#jobs.delete(first);
    job.report(event);
    if (this.observes) job.decide(true);
    else this.#track(job.answer);
    return job;
  }

  /** @param {Promise<unknown>} work */
  #track(work) {
    const forget = () => this.#underWay.delete(work);
    this.#underWay.add(work);
    work.then(forget, forget);
    return work;
  }

  /**
   * @param {Job} job
   * @param {Record<string, any>} order
   */
  #answer(job, { live, response, result_of: ticket }) {
    const ran = this.#jobs.get(ticket);
    job.isAnswered = true;
    job.resolve(ran ? ran.result : response);
    if (live) this.#link?.respond?.(job.call, response);
  }

  /**
   * @param {number} question
   * @param {string} utterance
   * @param {string} subject
   */
  async #classify(question, utterance, subject) {
    try {
      const intent = await Promise.resolve().then(() => this.#classifier?.(utterance, subject));
      this._send({ type: "classified", question, intent });
    } catch (error) {
      console.error("stoptest-guard: the classifier failed, so the guard is unsure of the user's words", error);
      this._send({ type: "classified", question, intent: "unsure" });
    }
  }
}
