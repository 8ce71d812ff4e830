/** @import { Guard } from "./guard.js" */
/**
 * Tells the guard all that `message` says, other than its calls.
 * @param {Guard} guard
 * @param {import("@google/genai").LiveServerMessage} message
 */
export function report(guard: Guard, { serverContent: content, toolCallCancellation, voiceActivity }: import("@google/genai").LiveServerMessage): void;
/**
 * How each function of a setup's `tools` is declared.
 * @param {any[]} [tools]
 * @returns {Map<string, "unset" | "blocking" | "non-blocking">}
 */
export function behaviorsOf(tools?: any[]): Map<string, "unset" | "blocking" | "non-blocking">;
import type { Guard } from "./guard.js";
