// Decides which of the model's speech the app gets to play.

/** @import { Ends, WireEvent } from "./link.js" */

/** Events that wait for playback to resume: many minutes of speech. */
const MOST_WAITING = 4096;
const AUDIO = "response.output_audio.delta";

/** @param {WireEvent} event */
export function isSpeech({ type }) {
  return /^response\.output_(audio|audio_transcript|text)\.(delta|done)$/.test(type);
}

export class Speaker {
  /** @type {WireEvent[] | undefined} */
  #withheld;
  /**
   * The response that the app last got speech of, unless it has cleared its speaker since.
   * @type {string | undefined}
   */
  #playing;
  /**
   * The last item that the app got audio of. Only the app knows how much of that was heard.
   * @type {string | undefined}
   */
  #begun;
  /**
   * The items of which all audio was thrown away.
   * @type {Set<string>}
   */
  #unheard = new Set();
  #ends;

  /** @param {Ends} ends */
  constructor(ends) {
    this.#ends = ends;
  }

  /** @param {WireEvent} event */
  take(event) {
    if (!this.#withheld) this.#play(event);
    else if (this.#withheld.length < MOST_WAITING) this.#withheld.push(event);
  }

  /** @param {WireEvent} event */
  discard({ type, item_id: item }) {
    if (type === AUDIO && item !== this.#begun) this.#unheard.add(item);
  }

  hold() {
    this.#withheld ??= [];
  }

  /** Discards what is withheld. The app clears its speaker by itself. */
  forget() {
    this.#playing = undefined;
    for (const event of this.#withheld?.splice(0) ?? []) this.discard(event);
  }

  drop() {
    const playing = this.#playing;
    this.forget();
    if (playing) this.#ends.clearSpeaker(playing);
  }

  resume() {
    const withheld = this.#withheld ?? [];
    this.#withheld = undefined;
    for (const event of withheld) this.#play(event);
  }

  /** Takes what nobody heard out of the model's memory. */
  truncateUnheard() {
    for (const item of this.#unheard) {
      this.#ends.toServer({ type: "conversation.item.truncate", item_id: item, content_index: 0, audio_end_ms: 0 });
    }
    this.#unheard.clear();
  }

  /** @param {WireEvent} event */
  #play(event) {
    this.#playing = event.response_id;
    if (event.type === AUDIO) {
      this.#begun = event.item_id;
      this.#unheard.delete(event.item_id);
    }
    this.#ends.toApp(event);
  }
}
