/**
 * @typedef {object} Response
 * @property {string} id
 * @property {boolean} isCancelled
 * @property {boolean} isCalling It has begun a call, which a cancellation would cut.
 */
export class Replies {
    /** @param {(event: WireEvent) => void} send */
    constructor(send: (event: WireEvent) => void);
    get isActive(): boolean;
    /** Whatever the model says now, it says without knowing of a note. */
    get isMakingWayForNote(): boolean;
    /** @param {string} text */
    note(text: string): void;
    /**
     * Takes over a plain `response.create`. One with settings is not the same as any other, and stays the app's.
     * @param {WireEvent} event
     */
    takeRequest({ type, response }: WireEvent): boolean;
    /** @param {{ type: string, call_id?: string }} [item] */
    itemSent(item?: {
        type: string;
        call_id?: string;
    }): void;
    /**
     * Takes an error that was drawn from here and needs nothing of the app.
     * @param {WireEvent} event
     */
    takeError({ type, error }: WireEvent): boolean;
    /** @param {WireEvent} event */
    follow(event: WireEvent): void;
    close(): void;
    #private;
}
export type Response = {
    id: string;
    isCancelled: boolean;
    /**
     * It has begun a call, which a cancellation would cut.
     */
    isCalling: boolean;
};
import type { WireEvent } from "./link.js";
