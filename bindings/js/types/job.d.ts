/**
 * A call that runs nothing, and is answered with `error`.
 * @param {string} name
 * @param {string} error
 * @returns {Call}
 */
export function refusal(name: string, error: string): Call;
/**
 * A tool's result as an object for the model, to which an empty one would say nothing.
 * @param {any} result
 * @returns {Record<string, unknown>}
 */
export function responseBody(result: any): Record<string, unknown>;
/**
 * @typedef {object} ToolOptions
 * @property {boolean} [prepares] It runs at once, and awaits `goAhead()` just before it commits.
 * @property {boolean} [read] It changes nothing, and runs at once.
 * @property {string} [undoes] The name of the tool whose commit it reverses.
 * @property {string[]} [key] The arguments that tell one request from another; by default, all.
 */
/**
 * Resolves once the tool may commit, which it must then do at once. If the request is withdrawn,
 * it awaits `otherwise` and throws `Withdrawn`.
 * @typedef {(otherwise?: () => unknown) => Promise<void>} GoAhead
 */
/**
 * The model's request to run a tool.
 * @typedef {object} Call
 * @property {string} name
 * @property {ToolOptions} options
 * @property {Record<string, unknown>} args
 * @property {(goAhead: GoAhead) => unknown} body Runs the tool's own code.
 * @property {string} [id] The server's id. The guard makes one up for a call that has none.
 * @property {"unset" | "blocking" | "non-blocking"} [behavior] As the tool was declared.
 * @property {string} [model] With the behaviour, it says whether an interruption kills the call.
 */
/** `goAhead` throws this for a request that must not commit. Let it pass. */
export class Withdrawn extends Error {
}
/** Throw this from a tool that cannot tell whether it took effect. It is not run again. */
export class Unknown extends Error {
}
export class Job {
    /**
     * @param {Call} call
     * @param {(event: Record<string, unknown>) => void} report Sends an event about this job.
     */
    constructor(call: Call, report: (event: Record<string, unknown>) => void);
    /** @type {unknown} */
    result: unknown;
    /** @type {(mayCommit: boolean) => void} */
    decide: (mayCommit: boolean) => void;
    /** @returns {Promise<void>} */
    run(): Promise<void>;
    #private;
}
export type ToolOptions = {
    /**
     * It runs at once, and awaits `goAhead()` just before it commits.
     */
    prepares?: boolean | undefined;
    /**
     * It changes nothing, and runs at once.
     */
    read?: boolean | undefined;
    /**
     * The name of the tool whose commit it reverses.
     */
    undoes?: string | undefined;
    /**
     * The arguments that tell one request from another; by default, all.
     */
    key?: string[] | undefined;
};
/**
 * Resolves once the tool may commit, which it must then do at once. If the request is withdrawn,
 * it awaits `otherwise` and throws `Withdrawn`.
 */
export type GoAhead = (otherwise?: () => unknown) => Promise<void>;
/**
 * The model's request to run a tool.
 */
export type Call = {
    name: string;
    options: ToolOptions;
    args: Record<string, unknown>;
    /**
     * Runs the tool's own code.
     */
    body: (goAhead: GoAhead) => unknown;
    /**
     * The server's id. The guard makes one up for a call that has none.
     */
    id?: string | undefined;
    /**
     * As the tool was declared.
     */
    behavior?: "unset" | "blocking" | "non-blocking" | undefined;
    /**
     * With the behaviour, it says whether an interruption kills the call.
     */
    model?: string | undefined;
};
