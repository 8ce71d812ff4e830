/**
 * Reports each run of a tool as a job. Outside a test it returns the function untouched.
 *
 * The tool takes the model's arguments first, as one object. Its job has committed when it returns, and
 * has failed if it throws or its result plainly reports an error. After an abort or a timeout nothing is
 * claimed. With the guard, watch the inner function: `guard.tool(name, watch(name, run))`.
 * @template {(...args: any[]) => unknown} F
 * @overload
 * @param {string} name The tool's name, as the model knows it.
 * @param {F} run
 * @returns {F}
 */
export function watch<F extends (...args: any[]) => unknown>(name: string, run: F): F;
/**
 * The same, for a function that has the tool's name.
 * @template {(...args: any[]) => unknown} G
 * @overload
 * @param {G} run
 * @returns {G}
 */
export function watch<G extends (...args: any[]) => unknown>(run: G): G;
/**
 * `undefined` claims nothing: the job may or may not have taken effect, and its session is inconclusive.
 */
export type Outcome = "committed" | "failed" | "cancelled" | undefined;
export type Report = {
    event: string;
    tool: string;
    args?: unknown;
    call_id?: string;
};
