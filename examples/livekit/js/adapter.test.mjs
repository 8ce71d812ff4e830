// The guard's adapter in a real `AgentSession`, between a scripted server and a speaker that records.
// It is here because this is where LiveKit is installed.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { VAD, VADEventType, VADStream, initializeLogger, llm, voice } from "@livekit/agents";
import * as google from "@livekit/agents-plugin-google";
import { AudioFrame } from "@livekit/rtc-node";
import { Guard } from "stoptest-guard";
import { attach } from "stoptest-guard/livekit";
import { WebSocketServer } from "ws";
import { z } from "zod";

// Each sentence is a tone of its own: every sample has this value.
const [FILLER, FALSE, TRUE] = [1, 2, 3];

initializeLogger({ pretty: false, level: "silent" });

async function until(condition) {
  const deadline = Date.now() + 15_000;
  while (!condition()) {
    assert(Date.now() < deadline, `never came true: ${condition}`);
    await sleep(10);
  }
}

class Server {
  listener = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  notes = [];
  responses = [];
  gotAudio = false;

  constructor() {
    this.listener.on("connection", (socket) => {
      socket.on("message", (data) => this.take(socket, JSON.parse(data)));
      // The plugin takes any other code for a fatal error, also in answer to its own close.
      socket.close = socket.close.bind(socket, 1000);
    });
  }

  take(socket, { setup, clientContent, toolResponse, realtimeInput }) {
    if (setup) socket.send(JSON.stringify({ setupComplete: {} }));
    if (setup?.tools?.length) this.socket = socket;
    if (clientContent?.turnComplete && clientContent.turns?.length) this.notes.push(clientContent.turns[0].parts[0].text);
    this.responses.push(...(toolResponse?.functionResponses.filter((each) => !each.willContinue) ?? []));
    this.gotAudio ||= Boolean(realtimeInput?.audio);
  }

  send(message) {
    this.socket.send(JSON.stringify(message));
  }

  call(name, args) {
    this.send({ toolCall: { functionCalls: [{ id: "call-1", name, args }] } });
  }

  voice(edge) {
    this.send({ voiceActivity: { type: `ACTIVITY_${edge}` } });
  }

  hear(text) {
    this.send({ serverContent: { inputTranscription: { text } } });
    this.voice("END");
  }

  say(tone, frames = 5) {
    const data = Buffer.from(new Int16Array(480).fill(tone).buffer).toString("base64");
    const parts = [{ inlineData: { data, mimeType: "audio/pcm;rate=24000" } }];
    for (let sent = 0; sent < frames; sent++) this.send({ serverContent: { modelTurn: { parts } } });
    this.send({ serverContent: { generationComplete: true } });
    this.send({ serverContent: { turnComplete: true } });
  }

  async answerNote() {
    await until(() => this.notes.length > 0);
    await sleep(600); // sooner than this, it could not be the reply
    this.say(TRUE);
  }
}

class Speaker extends voice.AudioOutput {
  queue = [];
  played = [];
  isPaused = false;
  isOpen = false;
  isFlushed = false;
  player = setInterval(() => {
    if (this.queue.length > 0 && !this.isPaused) this.played.push(this.queue.shift());
    if (this.isFlushed && this.queue.length === 0) this.finish(false);
  }, 20);

  constructor() {
    super(undefined, undefined, { pause: true });
  }

  finish(interrupted) {
    if (this.isOpen) this.onPlaybackFinished({ playbackPosition: 0, interrupted });
    this.isOpen = this.isFlushed = false;
  }

  async captureFrame(frame) {
    await super.captureFrame(frame);
    if (!this.isOpen) this.onPlaybackStarted(Date.now());
    this.isOpen = true;
    this.queue.push(frame.data[0]);
  }

  flush() {
    super.flush();
    this.isFlushed = true;
  }

  clearBuffer() {
    this.queue = [];
    this.finish(true);
  }

  pause() {
    this.isPaused = true;
  }

  resume() {
    this.isPaused = false;
  }
}

class Microphone extends voice.AudioInput {
  constructor() {
    super();
    this.multiStream.addInputStream(new ReadableStream({ start: (frames) => (this.frames = frames) }));
  }
}

class ScriptedVad extends VAD {
  label = "scripted";

  stream() {
    return (this.open = new (class extends VADStream {})(this));
  }

  report(type) {
    this.open.sendVADEvent({ type, frames: [], speechDuration: 0, silenceDuration: 0, inferenceDuration: 0 });
  }
}

function newSession(port, { toolBehavior = "NON_BLOCKING", vad = null } = {}) {
  const httpOptions = { baseUrl: `http://127.0.0.1:${port}` };
  const model = new google.realtime.RealtimeModel({ model: "gemini-3.8-live", apiKey: "-", httpOptions, toolBehavior });
  return new voice.AgentSession({ llm: model, vad, turnHandling: { turnDetection: "realtime_llm" } });
}

/** Starts a guarded session, which ends with the test. Its booking is prepared on `desk.prepare()`. */
async function converse(t, options) {
  const [server, speaker, guard] = [new Server(), new Speaker(), new Guard({ grace: 0 })];
  const desk = { booked: [] };
  const prepared = new Promise((resolve) => (desk.prepare = resolve));
  const book = async ({ slot }, goAhead, { toolCallId }) => {
    desk.callId = toolCallId;
    await prepared;
    await goAhead();
    desk.booked.push(slot);
    return { status: "booked" };
  };
  const execute = guard.tool("book_slot", book, { prepares: true });
  const billing = new voice.Agent({ id: "billing", instructions: "Bill." });
  const transfer = guard.tool("transfer", () => llm.handoff({ agent: billing, returns: "transferred" }));
  const tools = [
    llm.tool({ name: "transfer", description: "Hands off.", execute: transfer }),
    llm.tool({ name: "book_slot", description: "Books.", parameters: z.object({ slot: z.string() }), execute }),
    llm.tool({ name: "opening_hours", description: "Tells the hours.", execute: async () => "nine to five" }),
  ];

  await once(server.listener, "listening");
  const session = newSession(server.listener.address().port, options);
  session.input.audio = new Microphone();
  session.output.audio = speaker;
  attach(guard, session);
  t.after(async () => {
    desk.prepare();
    await session.close();
    clearInterval(speaker.player);
    server.listener.close();
  });
  await session.start({ agent: new voice.Agent({ instructions: "Book.", tools }), record: false });
  await until(() => server.socket);
  await sleep(200); // the plugin drops what comes before it has taken in the setup's answer

  const startBooking = () => {
    server.call("book_slot", { slot: "3pm" });
    return until(() => desk.callId);
  };
  return { server, speaker, guard, desk, session, startBooking };
}

test("a false sentence never plays, and a dead id gets no response", async (t) => {
  const { server, speaker, desk, startBooking } = await converse(t, { toolBehavior: "BLOCKING" });
  await startBooking();
  server.voice("START");
  server.send({ serverContent: { interrupted: true } });
  server.send({ serverContent: { turnComplete: true } });
  server.say(FALSE);
  await sleep(300);
  desk.prepare();
  server.hear("Stop, don't book it.");
  await server.answerNote();
  await until(() => speaker.played.length >= 5);
  assert.deepEqual(speaker.played, Array(5).fill(TRUE));
  assert.match(server.notes[0], /did not go through/);
  assert.deepEqual([desk.booked, server.responses], [[], []]);
});

test("speech under way is paused, and then dropped", async (t) => {
  const { server, speaker, startBooking } = await converse(t);
  await startBooking();
  server.say(FILLER, 500);
  await until(() => speaker.played.length > 0);
  server.voice("START");
  await until(() => speaker.isPaused);
  speaker.played = [];
  server.hear("Stop, don't book it.");
  await server.answerNote();
  await until(() => speaker.played.length >= 5);
  assert.deepEqual(speaker.played, Array(5).fill(TRUE));
});

test("speech under way is dropped for a stop that LiveKit knows nothing of", async (t) => {
  const { server, speaker, guard, startBooking } = await converse(t);
  await startBooking();
  server.say(FILLER, 500);
  await until(() => speaker.played.length > 0);
  guard.typed("Stop, don't book it.");
  await until(() => speaker.queue.length === 0 && server.notes.length > 0);
  assert(speaker.played.length < 500);
  await server.answerNote();
  await until(() => speaker.played.includes(TRUE));
});

test("held speech plays after a backchannel, and the call is answered once", async (t) => {
  const { server, speaker, desk, startBooking } = await converse(t);
  await startBooking();
  server.voice("START");
  server.say(FILLER);
  await sleep(300);
  assert.deepEqual(speaker.played, []);
  server.hear("Uh-huh.");
  await until(() => speaker.played.length === 5);
  desk.prepare();
  await until(() => server.responses.length > 0);
  await sleep(300);
  assert.deepEqual(server.responses, [{ id: "call-1", name: "book_slot", response: { status: "booked" } }]);
});

test("the server hears the user during a blocking call", async (t) => {
  const { server, session, startBooking } = await converse(t, { toolBehavior: "BLOCKING" });
  await startBooking();
  session.input.audio.frames.enqueue(new AudioFrame(new Int16Array(1600), 16000, 1, 1600));
  await until(() => server.gotAudio);
});

test("LiveKit's own VAD holds the commit", async (t) => {
  const vad = new ScriptedVad({ updateInterval: 1000 });
  const { server, desk, session, startBooking } = await converse(t, { vad });
  await startBooking();
  vad.report(VADEventType.START_OF_SPEECH);
  await until(() => session.userState === "speaking");
  desk.prepare();
  await sleep(300);
  assert.deepEqual(desk.booked, []);
  vad.report(VADEventType.END_OF_SPEECH);
  server.send({ serverContent: { inputTranscription: { text: "Uh-huh." } } });
  await until(() => desk.booked.length > 0);
});

test("a typed stop withdraws the call", async (t) => {
  const { server, desk, session, startBooking } = await converse(t);
  await startBooking();
  session.generateReply({ userInput: "Stop, don't book it." });
  await until(() => server.responses.length > 0);
  desk.prepare();
  await sleep(100);
  assert.equal(server.responses[0].response.ok, false);
  assert.deepEqual(desk.booked, []);
});

test("a marked tool can hand off", async (t) => {
  const { server, session } = await converse(t);
  server.call("transfer", {});
  await until(() => session.currentAgent.id === "billing" && server.responses.length > 0);
  assert.deepEqual(server.responses[0].response, { result: "transferred" });
});

test("LiveKit answers an unmarked tool", async (t) => {
  const { server } = await converse(t);
  server.call("opening_hours", {});
  await until(() => server.responses.length > 0);
  assert.match(server.responses[0].response.output, /nine to five/);
});

test("LiveKit answers a call with invalid arguments", async (t) => {
  const { server, desk } = await converse(t);
  server.call("book_slot", { time: "3pm" });
  await until(() => server.responses.length > 0);
  assert.equal(desk.callId, undefined);
});

test("it refuses a running session and a shared model", async (t) => {
  const { session } = await converse(t);
  assert.throws(() => attach(new Guard(), session), /before session.start/);
  assert.throws(() => attach(new Guard(), newSession(1), session.llm), /a guard already/);
});

test("a missing hook names the supported versions", () => {
  const session = newSession(1);
  delete session._usingDefaultVad;
  assert.throws(() => attach(new Guard(), session), /supports @livekit\/agents 1/);
});
