/** @param {WireEvent} event */
export function isSpeech({ type }: WireEvent): boolean;
export class Speaker {
    /** @param {Ends} ends */
    constructor(ends: Ends);
    /** @param {WireEvent} event */
    take(event: WireEvent): void;
    /** @param {WireEvent} event */
    discard({ type, item_id: item }: WireEvent): void;
    hold(): void;
    /** Discards what is withheld. The app clears its speaker by itself. */
    forget(): void;
    drop(): void;
    resume(): void;
    /** Takes what nobody heard out of the model's memory. */
    truncateUnheard(): void;
    #private;
}
import type { WireEvent } from "./link.js";
import type { Ends } from "./link.js";
