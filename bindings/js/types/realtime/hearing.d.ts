export class Hearing {
    /**
     * @param {Guard} guard
     * @param {(event: WireEvent) => void} send
     */
    constructor(guard: Guard, send: (event: WireEvent) => void);
    /** @param {WireEvent} event An event of the server's. */
    follow(event: WireEvent): void;
    /** @param {WireEvent} event An event of the app's. */
    send(event: WireEvent): void;
    #private;
}
import type { WireEvent } from "./link.js";
import type { Guard } from "../guard.js";
