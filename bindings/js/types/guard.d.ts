/** The guard of one conversation. Keep it over a reconnect, and never share it between callers. */
export class Guard {
    /**
     * Times are in seconds.
     * @param {object} [options]
     * @param {number} [options.grace] The least time from a call to its commit: 1.5.
     * @param {number} [options.transcriptTimeout] How long a transcript may take after speech: 3.
     * @param {Classifier} [options.classifier] Reads the user in place of `english`.
     * @param {number} [options.classifierTimeout] How long that may take: 5.
     */
    constructor(options?: {
        grace?: number | undefined;
        transcriptTimeout?: number | undefined;
        classifier?: Classifier | undefined;
        classifierTimeout?: number | undefined;
    });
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
    tool<Args extends Record<string, any>, Rest extends any[]>(name: string, run: (args: Args, goAhead: GoAhead, ...rest: Rest) => unknown, options?: ToolOptions): (args: Args, ...rest: Rest) => Promise<any>;
    /**
     * A call to the marked tool `name`, if there is one, for `start`.
     * @param {string} name
     * @param {Record<string, unknown>} args
     * @param {unknown[]} rest
     * @returns {Call | undefined}
     */
    callTo(name: string, args: Record<string, unknown>, ...rest: unknown[]): Call | undefined;
    /**
     * Takes a call, and gives its response, also if the server has dropped it by then.
     * @param {Call} call
     * @returns {Promise<unknown>}
     */
    start(call: Call): Promise<unknown>;
    /**
     * Links it to a session. An adapter does this for you.
     * @param {Link} link
     */
    attach(link: Link): void;
    /** @param {Link} link */
    isAttachedTo(link: Link): boolean;
    /** Waits for the jobs that are under way. A caller who hangs up has withdrawn nothing. */
    finish(): Promise<void>;
    /** Voice detection, the server's or your own, heard the user begin. */
    speechStarted(): void;
    speechEnded(): void;
    /** @param {string} text The user's spoken words, or the next fragment of them. */
    transcript(text: string): void;
    /** @param {string} text What the user typed, and you sent to the model. */
    typed(text: string): void;
    /** The server interrupted the model's turn. */
    interrupted(): void;
    /** @param {string} id The call that the server cancelled. The user's words decide about its job. */
    cancelled(id: string): void;
    /**
     * A piece of the model's speech arrived. Report it before you queue it.
     * @param {string} [text] Its words.
     */
    modelSpoke(text?: string): void;
    generationComplete(): void;
    turnComplete(): void;
    /** The connection is lost. Jobs go on, and their outcomes wait. */
    disconnected(): void;
    /**
     * There is a connection again. Unless it `resumed` the session, outcomes go out as notes.
     * @param {{ resumed: boolean }} how
     */
    connected({ resumed }: {
        resumed: boolean;
    }): void;
    /**
     * You reversed this call, or found that it never took effect.
     * @param {string} name
     * @param {Record<string, unknown>} args
     */
    undone(name: string, args: Record<string, unknown>): void;
    #private;
}
export type Classifier = (utterance: string, subject: string) => Intent | Promise<Intent>;
/**
 * What the guard needs of a session.
 */
export type Link = {
    /**
     * Sends a user turn that asks for a reply.
     */
    sendNote: (text: string) => void;
    /**
     * May amend a call to a marked function.
     */
    onCall?: ((call: Call, rest: unknown[]) => void) | undefined;
    /**
     * A live call has its answer. This comes
     * again for one that a lost connection may have taken.
     */
    respond?: ((call: Call, response: any) => void) | undefined;
    /**
     * Pauses the speaker, and queues what arrives.
     */
    holdPlayback?: (() => void) | undefined;
    /**
     * Discards what is queued.
     */
    dropPlayback?: (() => void) | undefined;
    /**
     * Plays the queue again.
     */
    resumePlayback?: (() => void) | undefined;
};
import type { GoAhead } from "./job.js";
import type { ToolOptions } from "./job.js";
import type { Call } from "./job.js";
import type { Intent } from "./engine.js";
