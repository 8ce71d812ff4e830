// The guard on one connection to OpenAI Realtime, for any SDK. Every event passes through here, both ways.

import { Hearing } from "./hearing.js";
import { Replies } from "./replies.js";
import { isSpeech, Speaker } from "./speaker.js";

/** @import { Guard } from "../guard.js" */

/** @typedef {{ type: string } & Record<string, any>} WireEvent */

/**
 * What an adapter does for the link.
 * @typedef {object} Ends
 * @property {(event: WireEvent) => void} toServer
 * @property {(event: WireEvent) => void} toApp
 * @property {(responseId: string) => void} clearSpeaker Has the app discard the speech that it holds.
 */

export class RealtimeLink {
  /**
   * The responses under way that are no part of the conversation, and so the app's own business.
   * @type {Set<string>}
   */
  #asides = new Set();
  #guard;
  #ends;
  #hearing;
  #replies;
  #speaker;

  /**
   * @param {Guard} guard
   * @param {Ends} ends
   */
  constructor(guard, ends) {
    this.#guard = guard;
    this.#ends = ends;
    this.#hearing = new Hearing(guard, ends.toServer);
    this.#replies = new Replies(ends.toServer);
    this.#speaker = new Speaker(ends);
  }

  /** @param {WireEvent} event */
  fromServer(event) {
    if (this.#isAside(event)) return this.#ends.toApp(event);
    if (isSpeech(event)) return this.#onSpeech(event);
    if (this.#replies.takeError(event)) return;
    this.#replies.follow(event);
    this.#hearing.follow(event);
    if (event.type === "session.created") this.#onSession();
    if (event.type === "input_audio_buffer.speech_started") this.#speaker.forget();
    if (event.type === "response.done") this.#onResponseDone(event.response);
    this.#ends.toApp(event);
  }

  /**
   * For an event about a call that the app is not to see.
   * @param {WireEvent} event
   */
  fromServerInPrivate(event) {
    if (!this.#isAside(event)) this.#replies.follow(event);
  }

  /** @param {WireEvent} event */
  fromApp(event) {
    if (this.#replies.takeRequest(event)) return;
    this.#hearing.send(event);
    if (event.type === "response.cancel" && !this.#asides.has(event.response_id)) this.forgetSpeech();
    if (event.type === "conversation.item.create") this.#replies.itemSent(event.item);
  }

  /** The app has cut the model short, so what was withheld must not play later. */
  forgetSpeech() {
    this.#speaker.forget();
    this.#truncateUnheard();
  }

  closed() {
    this.#replies.close();
    if (this.#guard.isAttachedTo(this)) this.#guard.disconnected();
  }

  /** @param {WireEvent} event */
  #isAside({ type, response, response_id: id = response?.id }) {
    if (type === "response.created" && response.conversation_id === null) this.#asides.add(id);
    return type === "response.done" ? this.#asides.delete(id) : this.#asides.has(id);
  }

  #onSession() {
    this.#guard.attach(this);
    this.#guard.connected({ resumed: false });
  }

  /** @param {WireEvent} event */
  #onSpeech(event) {
    if (this.#replies.isMakingWayForNote) return this.#speaker.discard(event);
    if (event.type === "response.output_audio.delta") this.#guard.modelSpoke();
    else if (event.type.endsWith(".delta")) this.#guard.modelSpoke(event.delta);
    this.#speaker.take(event);
  }

  /** @param {{ status: string }} response */
  #onResponseDone({ status }) {
    // The guard has heard of the cut that its own note makes.
    if (status === "cancelled" && !this.#replies.isMakingWayForNote) {
      this.#speaker.forget();
      this.#guard.interrupted();
    } else {
      this.#guard.generationComplete();
    }
    this.#guard.turnComplete();
    this.#truncateUnheard();
  }

  /** A truncation during the response would leave the model believing that it said the words. */
  #truncateUnheard() {
    if (!this.#replies.isActive) this.#speaker.truncateUnheard();
  }

  // What the guard asks for.

  /** @param {string} text */
  sendNote(text) {
    this.#replies.note(text);
    // From here on the guard is shown no speech but the note's reply, however soon that comes.
    queueMicrotask(() => this.#guard.interrupted());
  }

  holdPlayback() {
    this.#speaker.hold();
  }

  dropPlayback() {
    this.#speaker.drop();
    this.#truncateUnheard();
  }

  resumePlayback() {
    this.#speaker.resume();
  }
}
