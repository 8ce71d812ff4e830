/**
 * The default classifier: what `utterance` means for the request that `subject` describes.
 * @param {string} utterance
 * @param {string} subject
 * @returns {Intent}
 */
export function english(utterance: string, subject: string): Intent;
/** The guard with no clock and no I/O. `Guard` runs one for you. */
export class Engine {
    /** @param {Record<string, unknown>} [settings] */
    constructor(settings?: Record<string, unknown>);
    /**
     * When to send `{ type: "tick" }` if nothing else happens.
     * @type {number | null}
     */
    deadline: number | null;
    isIdle: boolean;
    /**
     * Takes an event and the seconds since any fixed moment, and returns what to do.
     * @param {number} now
     * @param {Record<string, unknown>} event
     * @returns {Record<string, any>[]}
     */
    handle(now: number, event: Record<string, unknown>): Record<string, any>[];
    #private;
}
export type Intent = "stop" | "replace" | "change" | "request" | "another" | "agree" | "neutral" | "unsure" | "unplaced" | "foreign";
export type Exports = {
    memory: {
        buffer: ArrayBuffer;
    };
    buffer: (length: number) => number;
    open: () => number;
    handle: (engine: number, now: number) => number;
    close: (engine: number) => void;
    english: () => number;
};
