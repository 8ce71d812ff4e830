/**
 * Guards an `OpenAIRealtimeWS` or `OpenAIRealtimeWebSocket` that has just been made. To reconnect, attach
 * the same guard to the next one.
 *
 * It runs and answers the calls to the guard's tools, which your listeners no longer find in `response.*`
 * events. They get the model's speech only when it is fit to play. Clear your speaker on
 * `output_audio_buffer.cleared`, as you do when the user speaks. Input transcription is turned on, and a
 * plain `response.create` waits until the server will take it.
 * @template {OpenAIRealtimeEmitter} Socket
 * @param {Guard} guard
 * @param {Socket} socket
 * @returns {Socket} The same socket.
 */
export function attach<Socket extends OpenAIRealtimeEmitter>(guard: Guard, socket: Socket): Socket;
import type { OpenAIRealtimeEmitter } from "openai/realtime/internal-base";
import type { Guard } from "./guard.js";
