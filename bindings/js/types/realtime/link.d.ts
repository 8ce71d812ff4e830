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
     * @param {Guard} guard
     * @param {Ends} ends
     */
    constructor(guard: Guard, ends: Ends);
    /** @param {WireEvent} event */
    fromServer(event: WireEvent): void;
    /**
     * For an event about a call that the app is not to see.
     * @param {WireEvent} event
     */
    fromServerInPrivate(event: WireEvent): void;
    /** @param {WireEvent} event */
    fromApp(event: WireEvent): void;
    /** The app has cut the model short, so what was withheld must not play later. */
    forgetSpeech(): void;
    closed(): void;
    /** @param {string} text */
    sendNote(text: string): void;
    holdPlayback(): void;
    dropPlayback(): void;
    resumePlayback(): void;
    #private;
}
export type WireEvent = {
    type: string;
} & Record<string, any>;
/**
 * What an adapter does for the link.
 */
export type Ends = {
    toServer: (event: WireEvent) => void;
    toApp: (event: WireEvent) => void;
    /**
     * Has the app discard the speech that it holds.
     */
    clearSpeaker: (responseId: string) => void;
};
import type { Guard } from "../guard.js";
