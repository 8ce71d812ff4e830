// Gemini Live's messages as the guard's events, for every adapter that can see them.

/** @import { Guard } from "./guard.js" */

/**
 * Tells the guard all that `message` says, other than its calls.
 * @param {Guard} guard
 * @param {import("@google/genai").LiveServerMessage} message
 */
export function report(guard, { serverContent: content, toolCallCancellation, voiceActivity }) {
  // On the Gemini API the SDK passes the wire's own name for this on.
  const activity = voiceActivity?.voiceActivityType ?? /** @type {any} */ (voiceActivity)?.type;
  if (activity === "ACTIVITY_START") guard.speechStarted();
  for (const id of toolCallCancellation?.ids ?? []) guard.cancelled(id);
  if (content?.interrupted) guard.interrupted();
  if (content?.inputTranscription?.text) guard.transcript(content.inputTranscription.text);
  if (activity === "ACTIVITY_END") guard.speechEnded();
  const words = content?.outputTranscription?.text;
  if (words || content?.modelTurn?.parts?.some((part) => part.inlineData || (part.text && !part.thought))) {
    guard.modelSpoke(words);
  }
  if (content?.generationComplete) guard.generationComplete();
  if (content?.turnComplete) guard.turnComplete();
}

/**
 * How each function of a setup's `tools` is declared.
 * @param {any[]} [tools]
 * @returns {Map<string, "unset" | "blocking" | "non-blocking">}
 */
export function behaviorsOf(tools = []) {
  /** @type {Record<string, "blocking" | "non-blocking" | undefined>} */
  const named = { BLOCKING: "blocking", NON_BLOCKING: "non-blocking" };
  const declared = tools.flatMap((tool) => tool.functionDeclarations ?? []);
  return new Map(declared.map(({ name, behavior }) => [name, named[behavior] ?? "unset"]));
}
