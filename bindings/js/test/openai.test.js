// Both OpenAI adapters on their real SDKs, and a raw socket, against a server on loopback that each test scripts.

import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { RealtimeAgent, RealtimeSession, tool } from "@openai/agents/realtime";
import OpenAI from "openai";
import { OpenAIRealtimeWS } from "openai/realtime/ws";
import { Guard } from "stoptest-guard";
import { guardSocket } from "stoptest-guard/frames";
import * as official from "stoptest-guard/openai";
import * as agents from "stoptest-guard/openai-agents";
import { WebSocket, WebSocketServer } from "ws";

const SESSION = {
  type: "realtime",
  audio: { input: { turn_detection: { type: "server_vad", interrupt_response: true } } },
  tools: ["book_slot", "own"].map((name) => ({ type: "function", name })),
};
const ACTIVE = "conversation_already_has_active_response";
/** Long enough for what should not happen to have happened, in milliseconds. */
const QUIET = 100;

async function until(holds) {
  for (const began = Date.now(); !holds(); await sleep(5)) assert.ok(Date.now() - began < 5000, `never: ${holds}`);
}

/** The server's end of a connection. */
class Server {
  received = [];
  #sent = 0;
  #read = 0;

  constructor(socket) {
    this.socket = socket;
    socket.on("message", (data) => this.received.push(JSON.parse(data)));
    this.send("session.created", { session: SESSION });
    this.send("session.updated", { session: SESSION });
  }

  send(type, fields) {
    this.socket.send(JSON.stringify({ type, event_id: `event_${++this.#sent}`, ...fields }));
  }

  /** Checks all that the client has done to the conversation since the last check, and returns the events. */
  async expect(...names) {
    const name = ({ type, item }) => item?.role ?? item?.type ?? type.split(".").at(-1);
    const fresh = () => this.received.slice(this.#read).filter((event) => !/update|retrieve/.test(event.type));
    await until(() => fresh().length >= names.length);
    await sleep(QUIET);
    const events = fresh();
    this.#read = this.received.length;
    assert.deepEqual(events.map(name), names);
    return events;
  }

  begin(id, fields) {
    this.send("response.created", { response: { id, status: "in_progress", output: [], ...fields } });
  }

  /** The audio is the words' own bytes, so that a test can tell what was played. */
  say(id, words) {
    const place = { response_id: id, item_id: `said_${id}`, output_index: 0, content_index: 0 };
    this.send("response.output_audio_transcript.delta", { ...place, delta: words });
    this.send("response.output_audio.delta", { ...place, delta: btoa(words) });
  }

  end(id, status = "completed", output = []) {
    this.send("response.done", { response: { id, status, output } });
  }

  reply(id, words) {
    this.begin(id);
    this.say(id, words);
    this.end(id);
  }

  /** A whole response that holds one call. */
  call(id, { name = "book_slot", args = '{"slot":"3pm"}', status = "completed" } = {}) {
    const call = { call_id: id, name, arguments: args };
    const item = { id: `item_${id}`, type: "function_call", ...call };
    const place = { response_id: `for_${id}`, output_index: 0 };
    this.begin(place.response_id);
    this.send("response.output_item.added", { ...place, item: { ...item, status: "in_progress" } });
    this.send("response.function_call_arguments.done", { ...place, item_id: item.id, ...call });
    this.send("response.output_item.done", { ...place, item: { ...item, status } });
    this.end(place.response_id, status === "completed" ? status : "cancelled", [{ ...item, status }]);
  }

  userBegins(item) {
    this.send("input_audio_buffer.speech_started", { item_id: item, audio_start_ms: 0 });
  }

  userEnds(item) {
    this.send("input_audio_buffer.speech_stopped", { item_id: item, audio_end_ms: 500 });
  }

  transcribe(item, transcript) {
    const type = `conversation.item.input_audio_transcription.${transcript === null ? "failed" : "completed"}`;
    this.send(type, { item_id: item, content_index: 0, ...(transcript === null ? { error: {} } : { transcript }) });
  }

  refuse({ event_id }, code) {
    this.send("error", { error: { type: "invalid_request_error", code, message: code, event_id } });
  }
}

/** Each connects an app, and gives a function to send with and one to connect again. */
const APPS = {
  async openai({ guard, url, played, errors, events }) {
    let socket;
    function open() {
      const client = new OpenAI({ apiKey: "for-loopback", baseURL: url });
      socket = official.attach(guard, new OpenAIRealtimeWS({ model: "any" }, client));
      socket.on("event", (event) => events.push(event));
      socket.on("response.output_audio.delta", ({ delta }) => played.push(atob(delta)));
      socket.on("output_audio_buffer.cleared", () => played.push("(cleared)"));
      socket.on("error", ({ error }) => errors.push(error?.code));
      return socket.emitted("session.updated");
    }
    await open();
    return { send: (event) => socket.send(event), open };
  },

  async raw({ guard, url, played, errors, bookSlot }) {
    let socket;
    const send = (event) => socket.send(JSON.stringify(event));
    async function onEvent({ type, delta, error, item_id: item, call_id, arguments: args }) {
      if (type === "response.output_audio.delta") played.push(atob(delta));
      if (type === "input_audio_buffer.speech_started" && item.length > 1) played.push("(cleared)");
      if (type === "error") errors.push(error.code);
      if (type !== "response.function_call_arguments.done") return;
      const output = JSON.stringify(await bookSlot(JSON.parse(args)));
      send({ type: "conversation.item.create", item: { type: "function_call_output", call_id, output } });
      send({ type: "response.create" });
    }
    function open() {
      socket = guardSocket(guard, new WebSocket(url));
      socket.on("message", (data) => onEvent(JSON.parse(data)));
      return once(socket, "message");
    }
    await open();
    return { send, open };
  },

  async agents({ url, guard, played, errors, bookSlot }) {
    const parameters = { type: "object", properties: { slot: { type: "string" } } };
    const tools = [tool({ name: "book_slot", description: "Books.", parameters, strict: false, execute: bookSlot })];
    const session = new RealtimeSession(new RealtimeAgent({ name: "Desk", tools }), { transport: "websocket" });
    agents.attach(guard, session);
    session.on("audio", ({ data }) => played.push(Buffer.from(data).toString()));
    session.on("audio_interrupted", () => played.push("(cleared)"));
    session.on("error", ({ error }) => errors.push(error.error?.code));
    const open = () => session.connect({ apiKey: "for-loopback", url });
    await open();
    return { send: (event) => session.transport.sendEvent(event), open, session };
  },
};

/** An app with one tool, which is prepared when the test calls `prepare`. */
async function conversation(t, sdk) {
  const listener = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(listener, "listening");
  t.after(() => {
    for (const client of listener.clients) client.terminate();
    listener.close();
  });
  const talk = { guard: new Guard({ grace: 0, transcriptTimeout: 1 }), booked: [], played: [], errors: [], events: [] };
  listener.on("connection", (socket) => (talk.server = new Server(socket)));
  const prepared = new Promise((resolve) => (talk.prepare = resolve));
  async function book({ slot }, goAhead) {
    await prepared;
    await goAhead();
    return { booked: talk.booked.push(slot) };
  }
  talk.bookSlot = talk.guard.tool("book_slot", book, { prepares: true });
  talk.url = `ws://127.0.0.1:${listener.address().port}/v1`;
  Object.assign(talk, await APPS[sdk](talk));
  await sleep(QUIET);
  return talk;
}

/** The user speaks into a call that is being prepared. */
async function breakIn(server) {
  server.call("a");
  await server.expect();
  server.userBegins("u");
  server.userEnds("u");
}

for (const sdk of Object.keys(APPS)) describe(sdk, { concurrency: true }, () => {
  test("a call is run once and answered, and the reply plays", async (t) => {
    const { server, prepare, booked, played } = await conversation(t, sdk);
    prepare();
    server.call("a");
    const [{ item }] = await server.expect("function_call_output", "create");
    assert.deepEqual([item.call_id, item.output, booked], ["a", '{"booked":1}', ["3pm"]]);
    server.reply("r", "Booked.");
    await server.expect();
    assert.deepEqual(played, ["Booked."]);
  });

  test("a call that was cut short never runs, though its arguments are whole", async (t) => {
    const { server, prepare, booked } = await conversation(t, sdk);
    prepare();
    server.call("a", { status: "incomplete" });
    await server.expect();
    assert.deepEqual(booked, []);
  });

  test("after a stop only the reply to the note plays, however soon it comes", async (t) => {
    const { server, prepare, booked, played } = await conversation(t, sdk);
    await breakIn(server);
    server.begin("wrong");
    server.say("wrong", "It is booked.");
    server.transcribe("u", "Stop.");
    const [{ item }] = await server.expect("function_call_output");
    prepare();
    assert.equal(JSON.parse(item.output).status, "cancelled");
    server.end("wrong");
    const [truncate] = await server.expect("truncate", "system", "create");
    assert.deepEqual([truncate.item_id, truncate.audio_end_ms], ["said_wrong", 0]);
    server.reply("right", "Nothing is booked.");
    await server.expect();
    assert.deepEqual([booked, played], [[], ["Nothing is booked."]]);
  });

  test("a note cancels the active response, and waits for its end", async (t) => {
    const { server, played, errors } = await conversation(t, sdk);
    await breakIn(server);
    server.begin("wrong");
    server.transcribe("u", "Stop.");
    // An app's own output takes a moment.
    const names = sdk === "openai" ? ["function_call_output", "cancel"] : ["cancel", "function_call_output"];
    const cancel = (await server.expect(...names))[names.indexOf("cancel")];
    assert.equal(cancel.response_id, "wrong");
    server.say("wrong", "It is booked.");
    server.end("wrong");
    server.refuse(cancel, "response_cancel_not_active");
    await server.expect("truncate", "system", "create");
    server.reply("right", "Nothing is booked.");
    await server.expect();
    assert.deepEqual([played, errors], [["Nothing is booked."], []]);
  });

  test("a note does not cut a call", async (t) => {
    const { server } = await conversation(t, sdk);
    await breakIn(server);
    server.begin("calling");
    const item = { id: "item_b", type: "function_call", call_id: "b", name: "book_slot", arguments: "" };
    const place = { response_id: "calling", output_index: 0 };
    server.send("response.output_item.added", { ...place, item: { ...item, status: "in_progress" } });
    server.transcribe("u", "Stop.");
    await server.expect("function_call_output");
    server.end("calling");
    await server.expect("system", "create");
  });

  test("a backchannel holds the reply and the commit until its words are known", async (t) => {
    const { server, prepare, booked, played } = await conversation(t, sdk);
    await breakIn(server);
    server.reply("r", "One moment.");
    await server.expect();
    prepare();
    await server.expect();
    assert.deepEqual([booked, played], [[], []]);
    server.transcribe("u", "Mm-hmm.");
    await server.expect("function_call_output", "create");
    assert.deepEqual([booked, played], [["3pm"], ["One moment."]]);
  });

  test("a stop counts when its transcript comes after a later one's", async (t) => {
    const { server, prepare, booked } = await conversation(t, sdk);
    await breakIn(server);
    server.userBegins("v");
    server.userEnds("v");
    server.transcribe("v", "Thanks.");
    await sleep(QUIET);
    prepare();
    await sleep(3 * QUIET);
    server.transcribe("u", "Stop.");
    const [{ item }] = await server.expect("function_call_output", "system", "create");
    assert.deepEqual([JSON.parse(item.output).status, booked], ["cancelled", []]);
  });

  test("a failed transcript commits nothing", async (t) => {
    const { server, prepare, booked } = await conversation(t, sdk);
    await breakIn(server);
    server.transcribe("u", null);
    await sleep(QUIET);
    prepare();
    const [{ item }] = await server.expect("function_call_output", "system", "create");
    assert.deepEqual([JSON.parse(item.output).status, booked], ["unconfirmed", []]);
  });

  test("a typed stop clears the speaker", async (t) => {
    const { server, send, booked, played } = await conversation(t, sdk);
    server.call("a");
    server.reply("r", "Booking it.");
    await until(() => played.length > 0);
    const item = { type: "message", role: "user", content: [{ type: "input_text", text: "Stop." }] };
    send({ type: "conversation.item.create", item });
    await until(() => server.received.some((event) => event.item?.role === "system"));
    assert.deepEqual([booked, played], [[], ["Booking it.", "(cleared)"]]);
  });

  test("requests wait for the active response as one, and a refused one is made again", async (t) => {
    const { server, send, prepare, errors } = await conversation(t, sdk);
    server.call("a");
    server.begin("busy");
    await server.expect();
    prepare();
    send({ type: "response.create" });
    await server.expect("function_call_output");
    server.end("busy");
    const [create] = await server.expect("create");
    server.begin("crossed");
    server.refuse(create, ACTIVE);
    await server.expect();
    server.end("crossed");
    const [again] = await server.expect("create");
    server.refuse(again, "server_error");
    await server.expect();
    assert.deepEqual(errors, ["server_error"]);
  });

  test("a refusal that comes after the other response has ended is made good too", async (t) => {
    const { server, send } = await conversation(t, sdk);
    send({ type: "response.create" });
    const [create] = await server.expect("create");
    server.reply("crossed", "Hello.");
    server.refuse(create, ACTIVE);
    await server.expect("create");
  });

  test("the server's answer to the user covers a request made while they spoke", async (t) => {
    const { server, send } = await conversation(t, sdk);
    server.userBegins("u");
    await server.expect();
    send({ type: "response.create" });
    await server.expect();
    server.userEnds("u");
    await server.expect();
    server.reply("r", "Hello.");
    await sleep(11 * QUIET);
    await server.expect();
  });

  test("it does not cover an output that the server had yet to add", async (t) => {
    const { server, send } = await conversation(t, sdk);
    server.userBegins("u");
    await server.expect();
    send({ type: "conversation.item.create", item: { type: "function_call_output", call_id: "own", output: "{}" } });
    send({ type: "response.create" });
    await server.expect("function_call_output");
    server.userEnds("u");
    server.reply("r", "Hello.");
    await server.expect("create");
  });

  test("a new connection is told in a note what became of a call, and is silent until then", async (t) => {
    const talk = await conversation(t, sdk);
    await breakIn(talk.server);
    talk.server.transcribe("u", "Mm-hmm.");
    await sleep(QUIET);
    talk.server.socket.terminate();
    await sleep(QUIET);
    await talk.open();
    talk.server.reply("early", "Nothing is booked.");
    await talk.server.expect();
    talk.prepare();
    const [, { item }] = await talk.server.expect("truncate", "system", "create");
    assert.match(item.content[0].text, /3pm/);
    assert.deepEqual([talk.booked, talk.played], [["3pm"], []]);
  });

  test("transcription cannot be turned off, and the app's choice of it stays", async (t) => {
    const { server, send } = await conversation(t, sdk);
    const before = server.received.length;
    for (const transcription of [null, { model: "own" }, undefined]) {
      send({ type: "session.update", session: { type: "realtime", audio: { input: { transcription } } } });
    }
    await server.expect();
    const models = server.received.slice(before).map(({ session }) => session.audio.input.transcription?.model);
    assert.deepEqual(models, ["gpt-live-transcribe", "own", undefined]);
  });
});

describe("openai alone", { concurrency: true }, () => {
  test("the app sees the calls to its own tools, and no others", async (t) => {
    const { server, events } = await conversation(t, "openai");
    server.call("a");
    server.call("b", { name: "own" });
    await server.expect();
    const parts = events.flatMap((event) => [event, event.item, ...(event.response?.output ?? [])]);
    assert.deepEqual(parts.flatMap((part) => part?.call_id ?? []), ["b", "b", "b", "b"]);
  });

  test("arguments that are no object run nothing, and the model is told", async (t) => {
    const { server, prepare, booked } = await conversation(t, "openai");
    prepare();
    server.call("a", { args: '{"slot":' });
    const [{ item }] = await server.expect("function_call_output", "create");
    assert.match(item.output, /nothing was done/);
    assert.deepEqual(booked, []);
  });

  test("a call to a tool that nobody declared is refused", async (t) => {
    const { server } = await conversation(t, "openai");
    server.call("a", { name: "invented" });
    const [{ item }] = await server.expect("function_call_output", "create");
    assert.match(item.output, /no tool named invented/);
  });

  test("transcription is on before the first audio", async (t) => {
    const { server } = await conversation(t, "openai");
    assert.ok(server.received[0].session.audio.input.transcription.model);
  });

  test("a response outside the conversation is neither waited for nor held", async (t) => {
    const { server, send, played } = await conversation(t, "openai");
    server.begin("aside", { conversation_id: null });
    await server.expect();
    send({ type: "response.create" });
    await server.expect("create");
    await breakIn(server);
    server.say("aside", "Aside.");
    await until(() => played.length > 0);
    assert.deepEqual(played, ["Aside."]);
  });
});

test("speech that the Agents SDK interrupts while it is held never plays", async (t) => {
  const { server, session, played } = await conversation(t, "agents");
  await breakIn(server);
  server.reply("r", "Something that a guardrail forbids.");
  await server.expect();
  session.interrupt();
  server.transcribe("u", "Mm-hmm.");
  await server.expect("truncate");
  await sleep(3 * QUIET);
  assert.deepEqual(played, []);
});

test("an adapter refuses what it cannot guard", async (t) => {
  const { guard, session } = await conversation(t, "agents");
  assert.throws(() => official.attach(guard, session), TypeError);
  assert.throws(() => agents.attach(guard, { transport: { connectionState: { status: "disconnected" } } }), TypeError);
  assert.throws(() => agents.attach(guard, session), /before session.connect/);
  session.close();
  assert.throws(() => agents.attach(guard, session), /has a guard already/);
});
