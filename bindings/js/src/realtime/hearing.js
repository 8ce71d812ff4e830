// Tells the guard what the user says and types, and sees to it that the server transcribes.

/** @import { Guard } from "../guard.js" */
/** @import { WireEvent } from "./link.js" */

const TRANSCRIPTION = { model: "gpt-live-transcribe" };
/** After so many milliseconds of silence, a transcript that is still missing holds up no later one. */
const LONGEST_WAIT = 3000;
const MOST_UTTERANCES = 64;

export class Hearing {
  /**
   * The words of each utterance by its item, in the order spoken: undefined until they come, and null if
   * they never will. The guard gets them together, since it takes the first words for the whole.
   * @type {Map<string, string | null | undefined>}
   */
  #utterances = new Map();
  #silentSince = 0;
  #isTranscribing = false;
  #guard;
  #send;

  /**
   * @param {Guard} guard
   * @param {(event: WireEvent) => void} send
   */
  constructor(guard, send) {
    this.#guard = guard;
    this.#send = send;
  }

  /** @param {WireEvent} event An event of the server's. */
  follow(event) {
    switch (event.type) {
      case "session.created":
        this.#isTranscribing ||= Boolean(event.session.audio?.input?.transcription);
        return;
      case "input_audio_buffer.speech_started":
        return this.#onStart(event.item_id);
      case "input_audio_buffer.speech_stopped":
        return this.#onEnd();
      case "conversation.item.input_audio_transcription.completed":
        return this.#onWords(event.item_id, event.transcript);
      case "conversation.item.input_audio_transcription.failed":
        return this.#onWords(event.item_id, null);
    }
  }

  /** @param {WireEvent} event An event of the app's. */
  send(event) {
    if (event.type === "input_audio_buffer.append" && !this.#isTranscribing) {
      this.send({ type: "session.update", session: { type: "realtime" } });
    }
    this.#send(event.type === "session.update" ? this.#withTranscription(event) : event);
    if (event.type === "conversation.item.create") this.#onItem(event.item);
    if (event.type === "input_audio_buffer.commit") {
      // The app takes the turns, so the server says nothing of where one begins or ends.
      this.#guard.speechStarted();
      this.#onEnd();
    }
  }

  /** @param {WireEvent} update */
  #withTranscription(update) {
    const audio = update.session?.audio;
    const chosen = audio?.input?.transcription;
    const isOn = chosen === undefined ? this.#isTranscribing : chosen !== null;
    this.#isTranscribing = true;
    if (isOn) return update;
    const input = { ...audio?.input, transcription: TRANSCRIPTION };
    return { ...update, session: { ...update.session, audio: { ...audio, input } } };
  }

  /** @param {{ role?: string, content?: { text?: string }[] }} [item] */
  #onItem(item) {
    const text = item?.role === "user" && item.content?.flatMap((part) => part.text ?? []).join(" ");
    if (text) this.#guard.typed(text);
  }

  /** @param {string} item */
  #onStart(item) {
    const isStale = performance.now() - this.#silentSince > LONGEST_WAIT;
    if (isStale || this.#utterances.size >= MOST_UTTERANCES) this.#utterances.clear();
    this.#utterances.set(item, undefined);
    this.#guard.speechStarted();
  }

  #onEnd() {
    this.#silentSince = performance.now();
    this.#guard.speechEnded();
  }

  /**
   * @param {string} item
   * @param {string | null} words
   */
  #onWords(item, words) {
    if (!this.#utterances.has(item)) return this.#report([words]);
    const all = [...this.#utterances.set(item, words).values()];
    if (all.includes(undefined)) return;
    this.#utterances.clear();
    this.#report(all);
  }

  /**
   * The part that failed may have been the stop, so then the guard gets no words, and is unsure.
   * @param {(string | null | undefined)[]} parts
   */
  #report(parts) {
    if (!parts.includes(null)) this.#guard.transcript(parts.join(" ").trim());
  }
}
