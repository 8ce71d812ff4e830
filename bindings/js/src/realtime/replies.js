// Asks for the model's responses. The server runs one at a time, and drops a request for a second.

/** @import { WireEvent } from "./link.js" */

/** Begins the `event_id` of what is sent from here, by which its errors are known. */
const OWN_ID = "stoptest_guard_";
/** How long the server may take to begin a response that we know to be coming, in milliseconds. */
const BEGINS_WITHIN = 500;
const MOST_NOTES = 16;

/**
 * @typedef {object} Response
 * @property {string} id
 * @property {boolean} isCancelled
 * @property {boolean} isCalling It has begun a call, which a cancellation would cut.
 */

export class Replies {
  /** Something has been said to the model that no response has taken in. */
  #isOwed = false;
  /**
   * The `event_id` of a request that the server has yet to grant or refuse.
   * @type {string | undefined}
   */
  #asked;
  /** @type {Response | undefined} */
  #active;
  /** @type {string[]} */
  #notes = [];
  /**
   * The call whose output was the last to be sent, until the server has added that.
   * @type {string | undefined}
   */
  #outputInFlight;
  #userIsSpeaking = false;
  #serverAnswersSpeech = false;
  /**
   * Runs while a response is expected of the server.
   * @type {ReturnType<typeof setTimeout> | undefined}
   */
  #expecting;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #nextStep;
  #eventsSent = 0;
  #isClosed = false;
  #send;

  /** @param {(event: WireEvent) => void} send */
  constructor(send) {
    this.#send = send;
  }

  get isActive() {
    return this.#active !== undefined;
  }

  /** Whatever the model says now, it says without knowing of a note. */
  get isMakingWayForNote() {
    return this.#notes.length > 0;
  }

  /** @param {string} text */
  note(text) {
    this.#notes = [...this.#notes, text].slice(-MOST_NOTES);
    this.#stepSoon();
  }

  /**
   * Takes over a plain `response.create`. One with settings is not the same as any other, and stays the app's.
   * @param {WireEvent} event
   */
  takeRequest({ type, response }) {
    if (type !== "response.create" || Object.keys(response ?? {}).length > 0 || this.#isClosed) return false;
    this.#isOwed = true;
    this.#stepSoon();
    return true;
  }

  /** @param {{ type: string, call_id?: string }} [item] */
  itemSent(item) {
    if (item?.type === "function_call_output") this.#outputInFlight = item.call_id;
  }

  /**
   * Takes an error that was drawn from here and needs nothing of the app.
   * @param {WireEvent} event
   */
  takeError({ type, error }) {
    if (type !== "error" || !error?.event_id?.startsWith(OWN_ID)) return false;
    if (error.event_id === this.#asked) this.#asked = undefined;
    this.#stepSoon();
    if (error.code !== "conversation_already_has_active_response") {
      return error.code === "response_cancel_not_active";
    }
    this.#isOwed = true;
    if (!this.#active) this.#expectResponse();
    return true;
  }

  /** @param {WireEvent} event */
  follow(event) {
    switch (event.type) {
      case "session.created":
      case "session.updated": {
        const detection = event.session.audio?.input?.turn_detection;
        this.#serverAnswersSpeech = Boolean(detection) && detection.create_response !== false;
        break;
      }
      case "input_audio_buffer.speech_started":
        this.#userIsSpeaking = true;
        break;
      case "input_audio_buffer.speech_stopped":
        this.#userIsSpeaking = false;
        if (this.#serverAnswersSpeech) this.#expectResponse();
        break;
      case "input_audio_buffer.committed":
      case "input_audio_buffer.cleared":
        this.#userIsSpeaking = false;
        break;
      case "conversation.item.added":
        if (event.item.type !== "function_call_output" || event.item.call_id !== this.#outputInFlight) return;
        this.#outputInFlight = undefined;
        break;
      case "response.created":
        this.#onCreated(event.response.id);
        break;
      case "response.output_item.added":
        if (this.#active && event.item.type === "function_call") this.#active.isCalling = true;
        return;
      case "response.done":
        if (event.response.id === this.#active?.id) this.#active = undefined;
        break;
      default:
        return;
    }
    this.#stepSoon();
  }

  close() {
    this.#isClosed = true;
    clearTimeout(this.#expecting);
    clearTimeout(this.#nextStep);
  }

  /** @param {string} id */
  #onCreated(id) {
    // The answer to the user's turn takes in all that the server had by then.
    if (this.#expecting && !this.#outputInFlight) this.#isOwed = false;
    this.#stopExpecting();
    this.#asked = undefined;
    this.#active = { id, isCancelled: false, isCalling: false };
  }

  #expectResponse() {
    this.#stopExpecting();
    this.#expecting = setTimeout(() => {
      this.#stopExpecting();
      this.#step();
    }, BEGINS_WITHIN);
  }

  #stopExpecting() {
    clearTimeout(this.#expecting);
    this.#expecting = undefined;
  }

  /** Not at once, so that an output and the note which comes with it get one response between them. */
  #stepSoon() {
    if (this.#isClosed) return;
    this.#nextStep ??= setTimeout(() => {
      this.#nextStep = undefined;
      this.#step();
    });
  }

  #step() {
    if (this.#active) return this.#makeWayForNotes(this.#active);
    if (this.#asked || this.#expecting) return;
    for (const text of this.#notes.splice(0)) {
      const item = { type: "message", role: "system", content: [{ type: "input_text", text }] };
      this.#sendOwn({ type: "conversation.item.create", item });
      this.#isOwed = true;
    }
    if (!this.#isOwed || this.#userIsSpeaking) return;
    this.#isOwed = false;
    this.#outputInFlight = undefined;
    this.#asked = this.#sendOwn({ type: "response.create" });
  }

  /** @param {Response} active */
  #makeWayForNotes(active) {
    if (!this.isMakingWayForNote || active.isCancelled || active.isCalling) return;
    active.isCancelled = true;
    this.#sendOwn({ type: "response.cancel", response_id: active.id });
  }

  /** @param {WireEvent} event */
  #sendOwn(event) {
    const id = OWN_ID + ++this.#eventsSent;
    this.#send({ ...event, event_id: id });
    return id;
  }
}
