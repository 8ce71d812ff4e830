/**
 * Guards the tools of `session` whose `execute` is a `guard.tool`. Call it before `session.start`.
 *
 * If LiveKit gives a session up, attach the same guard to the next one, and the model is told what became
 * of the calls that were under way.
 * @param {Guard} guard
 * @param {AgentSession} session
 * @param {unknown} [model] The model, if it is an agent's and not the session's.
 */
export function attach(guard: Guard, session: AgentSession, model?: unknown): void;
/**
 * What the guard uses of the public side of LiveKit's `AgentSession`.
 */
export type AgentSession = {
    llm?: unknown;
    on: (event: any, listener: (event: any) => void) => unknown;
    interrupt: (options: {
        force: boolean;
    }) => unknown;
    output: {
        audio: {
            canPause: boolean;
            pause(): void;
            resume(): void;
        } | null;
    };
};
/**
 * One connection to the model.
 */
export type Connection = {
    /**
     * The plugin's `RealtimeSession`.
     */
    owner: any;
    /**
     * Gives LiveKit a message.
     */
    passOn: (message: LiveServerMessage) => void;
    respond: (response: FunctionResponse) => void;
    socket: Session;
    behaviors: Map<string, Call["behavior"]>;
};
import type { Guard } from "./guard.js";
import type { LiveServerMessage } from "@google/genai";
import type { FunctionResponse } from "@google/genai";
import type { Session } from "@google/genai";
import type { Call } from "./job.js";
