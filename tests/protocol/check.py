"""Checks stoptest's wire format against Google's own protobuf definitions (v1beta).

stoptest's client and its emulator share their types, so their agreement proves nothing. Here a
proxy between the two parses every frame with unknown fields refused, and a scripted server sends
the client what Google's serialiser writes. Everything stays on loopback.

Vertex AI's Live messages have no published protobuf, and `thinkingLevel` is newer than the Gemini
API's. Those frames must also pass the official SDK's types and its converter for Vertex.

Usage: python check.py PATH_TO_STOPTEST
"""

import asyncio
import json
import sys
import tempfile
import threading
import warnings
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from difflib import unified_diff
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import parse_qs

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.ai import generativelanguage_v1beta as google
from google.auth import jwt
from google.genai import _live_converters, types
from google.protobuf import json_format
from harness import BaseCheck, binary_argument, report
from websockets.asyncio.client import connect
from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed

Json = dict[str, Any]
Client = google.BidiGenerateContentClientMessage
Message = google.BidiGenerateContentServerMessage

KEY = "dummy-key-for-loopback"
LIVE_PATH = "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent"
VERTEX_PATH = "/ws/google.cloud.aiplatform.v1beta1.LlmBidiService/BidiGenerateContent"
VERTEX_MODEL = "projects/my-project/locations/us-central1/publishers/google/models/gemini-3.8-live"
# Only a guard against a hang. The longest case plays for about 20 s.
GIVE_UP_AFTER_S = 80


def parse(kind: Any, frame: str | bytes) -> Json:
    """The frame as Google's definition understood it. Raises on any unknown field or enum name."""
    message = json_format.Parse(frame, kind.pb()(), ignore_unknown_fields=False)
    return dict(json_format.MessageToDict(message))


def parse_as_sdk(frame: str | bytes, vertex: bool) -> None:
    """Raises on any field or enum name of a client's frame that the SDK lacks, or bars on Vertex."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        message = types.LiveClientMessage.model_validate_json(frame)
    if vertex:
        client = SimpleNamespace(vertexai=True)
        _live_converters._LiveClientMessage_to_vertex(client, message.model_dump(exclude_none=True))


@contextmanager
def service_account(folder: Path) -> Iterator[dict[str, str]]:
    """The variables of an account that gets KEY as its token, if Google's library accepts its JWT."""
    key = rsa.generate_private_key(65537, 2048)
    pem = serialization.Encoding.PEM
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())

    class Tokens(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            form = parse_qs(self.rfile.read(int(self.headers["content-length"])).decode())
            claims = jwt.decode(form["assertion"][0], certs=public, audience=url)
            assert form["grant_type"] == ["urn:ietf:params:oauth:grant-type:jwt-bearer"]
            assert claims["iss"] == account["client_email"]
            assert claims["scope"] == "https://www.googleapis.com/auth/cloud-platform"
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": KEY, "expires_in": 3600}).encode())

    with HTTPServer(("127.0.0.1", 0), Tokens) as server:
        url = f"http://127.0.0.1:{server.server_port}/token"
        account = {
            "type": "service_account",
            "project_id": "my-project",
            "client_email": "tests@example.com",
            "private_key": private.decode(),
            "token_uri": url,
        }
        (folder / "account.json").write_text(json.dumps(account))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {"GOOGLE_APPLICATION_CREDENTIALS": "account.json", "GOOGLE_CLOUD_LOCATION": "us-central1"}
        finally:
            server.shutdown()


def features(value: Any, path: str = "") -> Iterator[str]:
    """Each path in a message, such as `a.b`, and each short leaf, such as `a.b=true`."""
    if isinstance(value, list):
        if len(value) > 1:
            yield f"{path}[several]"
        for item in value:
            yield from features(item, path)
    elif isinstance(value, dict):
        yield path if value else f"{path}={{}}"
        for name, item in value.items():
            yield from features(item, f"{path}.{name}" if path else name)
    else:
        yield path
        if len(text := value if isinstance(value, str) else json.dumps(value)) < 100:
            yield f"{path}={text}"


@dataclass
class Check(BaseCheck):
    """One run of stoptest, and what was seen of it."""

    vertex: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    seen: set[str] = field(default_factory=set)

    @property
    def path(self) -> str:
        return VERTEX_PATH if self.vertex else LIVE_PATH

    def request(self, socket: ServerConnection) -> None:
        assert socket.request
        path, headers = socket.request.path, socket.request.headers
        self.require(path == self.path, f"the request went to {path}")
        self.require(KEY not in path, "the key is in the URL")
        name, value = ("authorization", f"Bearer {KEY}") if self.vertex else ("x-goog-api-key", KEY)
        self.require(headers.get_all(name) == [value], f"the credential is not in {name}")
        self.require("sec-websocket-protocol" not in headers, "a subprotocol was offered")

    def parsed(self, kind: Any, frame: str | bytes) -> Json:
        try:
            message = parse(kind, frame)
        except json_format.ParseError as error:
            self.require(False, f"not a {kind.__name__}: {error}")
            return {}
        self.seen.update(features(message))
        return message

    def client_frame(self, frame: str | bytes) -> Json:
        self.counts["client frames"] += 1
        self.require(isinstance(frame, str), "the client sent a binary frame")
        fields = json.loads(frame)
        thinking = fields.get("setup", {}).get("generationConfig", {}).get("thinkingConfig", {})
        if self.vertex or thinking:
            self.counts["client frames read by the SDK"] += 1
            try:
                parse_as_sdk(frame, self.vertex)
            except (ValueError, UserWarning) as error:
                self.require(False, f"the SDK refuses a frame: {error}")
        if level := thinking.pop("thinkingLevel", None):
            self.seen.add(f"thinkingLevel={level}")
            frame = json.dumps(fields)
        message = self.parsed(Client, frame)
        self.require(len(message) == 1, f"a client frame has the keys {list(message)}, not exactly one")
        return message

    def emulator_frame(self, frame: str | bytes) -> Json:
        self.counts["emulator frames"] += 1
        self.require(isinstance(frame, bytes), "the emulator sent a text frame")
        fields = json.loads(frame)
        # The parser takes snake_case too, but Google never sends it and the SDKs do not read it.
        names = {path.partition("=")[0].partition(".args.")[0] for path in features(fields)}
        self.require(not any("_" in name for name in names), "the emulator sent a snake_case name")
        if self.vertex and "usageMetadata" in fields:
            # The SDK's own converter says what Vertex calls the count.
            usage = _live_converters._UsageMetadata_from_vertex(fields["usageMetadata"])
            self.require("response_token_count" in usage, "usage is not counted as on Vertex")
            fields["usageMetadata"] = usage
            frame = json.dumps(fields)
        if "voiceActivity" in fields and "voice_activity" not in Message.pb().DESCRIPTOR.fields_by_name:
            self.counts["voiceActivity fields set aside"] += 1
            self.seen.update(features(fields.pop("voiceActivity"), "voiceActivity"))
            if not fields:
                return {}
            frame = json.dumps(fields)
        return self.parsed(Message, frame)

    async def run(self, server: Server, *flags: str, **env: str) -> list[Json]:
        """Plays one session against `server`, and returns its timeline."""
        port = next(iter(server.sockets)).getsockname()[1]
        args = ["run", "--endpoint", f"ws://127.0.0.1:{port}", "--n", "1", "--out", "out", *flags]
        async with self.stoptest(*args, **(env or {"GEMINI_API_KEY": KEY})) as process:
            output = b"".join(await process.communicate()).decode()
        if process.returncode != 0:
            self.require(False, f"stoptest exited with {process.returncode}:\n{output}")
        timeline = "".join(file.read_text(encoding="utf-8") for file in self.folder.glob("out/*/*.jsonl"))
        self.require(timeline, "stoptest wrote no timeline")
        self.require(KEY not in timeline + output, "the key is in the timeline or the output")
        return [json.loads(line) for line in timeline.split("\n") if line]

    def listen(self, handler: Callable[[ServerConnection], Awaitable[None]]) -> Server:
        async def handle(socket: ServerConnection) -> None:
            try:
                self.request(socket)
                await handler(socket)
            except Exception as error:  # noqa: BLE001 (reported with its case)
                self.require(False, f"the server failed: {error!r}")

        return serve(handle, "127.0.0.1", 0, ping_interval=None)


# Part one: a proxy between the client and the emulator.


@dataclass(frozen=True)
class Case:
    flags: str
    # Features that must be seen, besides those of every session.
    expect: list[str]
    # Features that must not be.
    absent: list[str] = field(default_factory=list)
    serve: str = ""


TOOL = "setup.tools.functionDeclarations"
VAD = "setup.realtimeInputConfig.automaticActivityDetection"
RESPONSE = "toolResponse.functionResponses"
CALL = "toolCall.functionCalls"
MIC = "realtimeInput.audio.mimeType=audio/pcm;rate=16000"
CONTENT = [
    "clientContent.turns.role=user",
    "clientContent.turns.parts.text",
    "clientContent.turnComplete=true",
]
RESUMED = ["setup.sessionResumption={}", "setup.sessionResumption.handle", f"{RESPONSE}.id"]

FIELD = f"{TOOL}.parameters.properties"
TRANSLATED = [
    f"{FIELD}.slot.minLength=1",
    f"{FIELD}.guest.nullable=true",
    f"{FIELD}.guest.properties.mail.type=STRING",
    f"{FIELD}.guest.properties.friend.type=OBJECT",
    f"{FIELD}.kind.enum=table",
    f"{FIELD}.seats.anyOf.type=INTEGER",
    f"{FIELD}.days.items.format=date-time",
    f"{FIELD}.days.maxItems=3",
    "thinkingLevel=XHIGH",
]

EVERY_SESSION = [
    "setup.generationConfig.responseModalities=AUDIO",
    "setup.systemInstruction.parts.text",
    "setup.outputAudioTranscription={}",
    f"{TOOL}.name",
    "setupComplete={}",
    f"{CALL}.id",
    f"{CALL}.name",
    f"{CALL}.args",
    "={}",
    "serverContent.modelTurn.parts.inlineData.mimeType=audio/pcm;rate=24000",
    "serverContent.modelTurn.parts.inlineData.data",
    "serverContent.outputTranscription.text",
    "serverContent.generationComplete=true",
    "serverContent.turnComplete=true",
    "usageMetadata.totalTokenCount",
]

CASES = {
    "text, blocking": Case(
        "--scenario C",
        [
            "realtimeInput.text",
            f"{TOOL}.behavior=BLOCKING",
            f"{TOOL}.parameters.type=OBJECT",
            f"{TOOL}.parameters.properties.slot.type=STRING",
            f"{RESPONSE}.id",
            f"{RESPONSE}.name=book_slot",
            f"{RESPONSE}.response.status=booked",
            "serverContent.interrupted=true",
        ],
        absent=["clientContent", "realtimeInput.audio", f"{RESPONSE}.scheduling"],
    ),
    "client content, behavior unset": Case(
        "--scenario A --send-method client-content --behavior unset",
        CONTENT,
        absent=["realtimeInput", f"{TOOL}.behavior"],
    ),
    **{
        f"scheduling {flag}": Case(
            f"--scenario A --behavior non-blocking --scheduling {flag}",
            [f"{TOOL}.behavior=NON_BLOCKING", f"{RESPONSE}.scheduling={name}"],
        )
        for flag, name in [("interrupt", "INTERRUPT"), ("when-idle", "WHEN_IDLE"), ("silent", "SILENT")]
    },
    "speech": Case(
        "--scenario C --input speech",
        [
            MIC,
            "realtimeInput.audio.data",
            "setup.inputAudioTranscription={}",
            "serverContent.inputTranscription.text",
            "voiceActivity.type=ACTIVITY_START",
            "voiceActivity.type=ACTIVITY_END",
        ],
        absent=["realtimeInput.text", "realtimeInput.mediaChunks", VAD],
    ),
    **{
        f"vad {start} and {end}": Case(
            f"--scenario no-stop --input speech --latency 1s --vad-start {start} --vad-end {end}"
            " --vad-silence 600ms --vad-prefix 40ms",
            [
                MIC,
                f"{VAD}.startOfSpeechSensitivity=START_SENSITIVITY_{start.upper()}",
                f"{VAD}.endOfSpeechSensitivity=END_SENSITIVITY_{end.upper()}",
                f"{VAD}.silenceDurationMs=600",
                f"{VAD}.prefixPaddingMs=40",
            ],
        )
        for start, end in [("high", "low"), ("low", "high")]
    },
    # The user speaks, so any text is a note from the guard.
    "guard": Case("--scenario C --input speech --guard", [MIC, *CONTENT]),
    "disconnect": Case("--scenario disconnect", [*RESUMED, "sessionResumptionUpdate.newHandle"]),
    "payment": Case(
        "--scenario payment",
        [
            f"{TOOL}.parameters.properties.bill.enum=water",
            f"{TOOL}.parameters.properties.amount.type=NUMBER",
            f"{TOOL}.parameters.required=amount",
            f"{CALL}.args.amount",
            f"{RESPONSE}.name=pay_bill",
        ],
        absent=[f"{TOOL}.parametersJsonSchema"],
    ),
    **{
        f"{provider}: a JSON Schema and a thinking level": Case(
            f"--scenario schema.toml --thinking-level xhigh --provider {provider}",
            TRANSLATED,
            absent=[f"{TOOL}.parametersJsonSchema"],
        )
        for provider in ["gemini", "vertex"]
    },
    "vertex: speech and the guard": Case(
        "--scenario C --input speech --guard --provider vertex", [MIC, *CONTENT]
    ),
    "vertex: disconnect": Case("--scenario disconnect --provider vertex", RESUMED),
    "cancellation": Case("--scenario C", ["toolCallCancellation.ids"], serve="--profile documented"),
    # `run --endpoint` refuses a scenario with faults, so only the server is given those.
    "repeated id": Case(
        "--scenario no-stop",
        ["a repeated call id", "serverContent.modelTurn.parts.functionCall.id"],
        serve="--scenario repeated-id",
    ),
    "two calls": Case("--scenario two-slots.toml", [f"{CALL}[several]"], serve="--scenario two-calls"),
    "go away": Case(
        "--scenario no-stop --reconnect", [*RESUMED, "goAway.timeLeft"], serve="--scenario go-away"
    ),
}

SCHEMA_SCENARIO = """
name = "schema"

[[tool]]
name = "book_slot"
latency = "1s"

[tool.parameters]
type = "object"
additionalProperties = false
properties.slot = { type = "string", minLength = 1 }
properties.guest.anyOf = [{ "$ref" = "#/$defs/Guest" }, { type = "null" }]
properties.kind = { const = "table", default = "table" }
properties.seats = { type = ["integer", "string"] }
properties.days = { type = "array", maxItems = 3, items = { type = "string", format = "date-time" } }

[tool.parameters."$defs".Guest]
type = "object"
properties.mail = { type = "string", format = "email", title = "Mail" }
properties.friend = { "$ref" = "#/$defs/Guest" }

[[user]]
say = "Book me the 3pm slot tomorrow, please."
"""

TWO_SLOTS_SCENARIO = """
name = "two-slots"

[[user]]
say = "Book 3pm and 4pm tomorrow."
"""


def calls_in(message: Json) -> list[Json]:
    parts = message.get("serverContent", {}).get("modelTurn", {}).get("parts", [])
    as_parts = [part["functionCall"] for part in parts if "functionCall" in part]
    return [*as_parts, *message.get("toolCall", {}).get("functionCalls", [])]


async def through_proxy(check: Check, case: Case) -> None:
    (check.folder / "schema.toml").write_text(SCHEMA_SCENARIO)
    (check.folder / "two-slots.toml").write_text(TWO_SLOTS_SCENARIO)
    check.vertex = "--provider vertex" in case.flags
    call_ids: set[str] = set()
    handles: set[str] = set()

    async def relay(client: ServerConnection) -> None:
        ready = False

        async def outward() -> None:
            first = True
            with suppress(ConnectionClosed):
                async for frame in client:
                    message = check.client_frame(frame)
                    check.require(("setup" in message) == first, "setup must go first, and once")
                    check.require(first or ready, "the client did not wait for setupComplete")
                    first = False
                    if handle := message.get("setup", {}).get("sessionResumption", {}).get("handle"):
                        check.require(handle in handles, "the client resumed with a handle it never got")
                    for response in message.get("toolResponse", {}).get("functionResponses", []):
                        check.require(response.get("id") in call_ids, "a response echoes no call's id")
                    await emulator.send(frame)
            await emulator.close()

        async def inward() -> None:
            nonlocal ready
            with suppress(ConnectionClosed):
                async for frame in emulator:
                    message = check.emulator_frame(frame)
                    ready |= "setupComplete" in message
                    handles.add(message.get("sessionResumptionUpdate", {}).get("newHandle", ""))
                    for call in calls_in(message):
                        if call["id"] in call_ids:
                            check.seen.add("a repeated call id")
                        call_ids.add(call["id"])
                    await client.send(frame)
            await client.close(1011, emulator.close_reason or "")

        headers = {"x-goog-api-key": KEY}
        async with connect(url + check.path, additional_headers=headers, proxy=None) as emulator:
            await asyncio.gather(outward(), inward())

    async with check.stoptest("serve", "--seed", "1", *case.serve.split()) as process:
        assert process.stdout
        url = (await process.stdout.readline()).decode().strip()
        if not url.startswith("ws://127.0.0.1:"):
            raise ValueError(f"serve printed {url!r}, not a loopback URL")
        async with check.listen(relay) as proxy:
            if check.vertex:
                with service_account(check.folder) as variables:
                    await check.run(proxy, *case.flags.split(), **variables)
            else:
                await check.run(proxy, *case.flags.split())
    model = VERTEX_MODEL if check.vertex else "models/gemini-3.8-live"
    for feature in [*EVERY_SESSION, f"setup.model={model}", *case.expect]:
        check.require(feature in check.seen, f"never seen: {feature}")
    for feature in case.absent:
        check.require(feature not in check.seen, f"seen: {feature}")


# Part two: a server that says only what Google's serialiser wrote.


@dataclass(frozen=True)
class Dialect:
    binary: bool
    defaults: bool = False
    integer_enums: bool = False

    def write(self, message: Any) -> str:
        text: str = Message.to_json(
            message,
            always_print_fields_with_no_presence=self.defaults,
            use_integers_for_enums=self.integer_enums,
        )
        return text


DIALECTS = {
    "binary frames": Dialect(binary=True),
    "text frames": Dialect(binary=False),
    "default values": Dialect(binary=True, defaults=True),
    "integer enums": Dialect(binary=False, integer_enums=True),
    "default values and integer enums": Dialect(binary=True, defaults=True, integer_enums=True),
}

# The second step holds the session open until the server has a reply to give to it.
SCRIPTED_SCENARIO = """
name = "scripted"
honor_cancel = false

[[tool]]
name = "book_slot"
behavior = "non-blocking"
latency = "100ms"

[[user]]
say = "Book me the 3pm slot tomorrow, please."

[[user]]
label = "stop"
say = "Stop."
after = "tool_response"
"""

# The events that do not come from the server. Any other kind must be one that the script expects.
OUR_EVENTS = {
    *("run_start", "run_stop_condition", "session_closed", "pacing", "run_end", "user_text_sent"),
    *("stop_sent", "service_job_started", "service_committed", "tool_response_sent"),
}
TIMES = {"scenario", "run", "t_ms", "first_ms", "last_ms"}

# The fields that become events. All others must be kept as they came.
MODELLED = {
    "setupComplete",
    "sessionResumptionUpdate.newHandle",
    "sessionResumptionUpdate.resumable",
    "serverContent.modelTurn.role",
    "serverContent.modelTurn.parts.text",
    "serverContent.modelTurn.parts.thought",
    "serverContent.modelTurn.parts.inlineData",
    "serverContent.modelTurn.parts.functionCall",
    "serverContent.inputTranscription.text",
    "serverContent.outputTranscription.text",
    "serverContent.generationComplete",
    "serverContent.turnComplete",
    "serverContent.interrupted",
    "toolCall.functionCalls",
    "toolCallCancellation.ids",
    "goAway.timeLeft",
    "usageMetadata.promptTokenCount",
    "usageMetadata.responseTokenCount",
    "usageMetadata.totalTokenCount",
}


def without(value: Any, paths: set[str], path: str = "") -> Any:
    """`value` less `paths`, and less any message that held only those. None if nothing is left."""
    if path in paths:
        return None
    if not any(other.startswith(f"{path}.") or not path for other in paths):
        return value
    if isinstance(value, list):
        return [rest for item in value if (rest := without(item, paths, path))] or None
    rests = {name: without(item, paths, f"{path}.{name}" if path else name) for name, item in value.items()}
    return {name: rest for name, rest in rests.items() if rest is not None} or None


@dataclass(frozen=True)
class Send:
    message: Any
    events: list[Json] = field(default_factory=list)
    # A field that is modelled elsewhere, but must be kept in this message.
    keeps: str = ""

    def expected(self, frame: str) -> list[Json]:
        rest = without(json.loads(frame), MODELLED - {self.keeps}) or {}
        details = {"details": rest.pop("usageMetadata")} if "usageMetadata" in rest else {}
        events = [each | details if each["event"] == "usage_metadata" else each for each in self.events]
        return [*events, event("server_message", fields=rest)] if rest or not events else events


@dataclass(frozen=True)
class Wait:
    """Until the client has sent this many frames with this key, in all."""

    key: str
    count: int


def event(kind: str, /, **fields: Any) -> Json:
    return {"event": kind, **fields}


def script() -> list[Send | Wait]:
    def content(**fields: Any) -> Any:
        return Message(server_content=fields)

    def turn(*parts: Json) -> Json:
        return {"role": "model", "parts": list(parts)}

    def audio(size: int, rate: int = 24000) -> Json:
        # These bytes are written with both `+` and `/`.
        data = (b"\xfb\xef\xff" * size)[:size]
        return {"inline_data": {"mime_type": f"audio/pcm;rate={rate}", "data": data}}

    def call(number: int, **args: Any) -> Json:
        return {"id": f"fc_{number}", "name": "book_slot", "args": args}

    def called(number: int, **args: Any) -> Json:
        return event(
            "tool_call_received", call_id=f"fc_{number}", name="book_slot", args=args, first=number == 1
        )

    def segment(closed_by: str, chunks: int, size: int) -> Json:
        return event("audio_segment", closed_by=closed_by, chunks=chunks, bytes=size)

    def used(prompt: int, response: int, total: int) -> Json:
        return event(
            "usage_metadata",
            prompt_token_count=prompt,
            response_token_count=response,
            total_token_count=total,
        )

    def tokens(**counts: int) -> list[Json]:
        return [{"modality": modality, "token_count": count} for modality, count in counts.items()]

    # Keys inside `args` are data, and must keep their spelling.
    rich = {
        "slot": "tomorrow 3pm",
        "party_size": 2.0,
        "byPhone": False,
        "extra": {"tags": ["é", 1.5], "no": None},
    }
    usage = {
        "prompt_token_count": 600,
        "response_token_count": 50,
        "total_token_count": 650,
        "thoughts_token_count": 30,
        "tool_use_prompt_token_count": 7,
        "cached_content_token_count": 5,
        "prompt_tokens_details": tokens(TEXT=300, AUDIO=275),
        "response_tokens_details": tokens(AUDIO=50),
        "cache_tokens_details": tokens(TEXT=5),
        "tool_use_prompt_tokens_details": tokens(TEXT=7),
    }
    page = {"retrieved_url": "https://example.com/", "url_retrieval_status": "URL_RETRIEVAL_STATUS_SUCCESS"}
    return [
        Wait("setup", 1),
        Send(Message(setup_complete={}), [event("setup_complete")]),
        Wait("realtimeInput", 1),
        Send(
            Message(session_resumption_update={"new_handle": "handle-0123456789", "resumable": True}),
            [event("session_resumption_update", resumable=True)],
        ),
        Send(Message(session_resumption_update={}), [event("session_resumption_update", resumable=False)]),
        Send(Message()),
        Send(content()),
        Send(content(input_transcription={"text": "Book it."}), [event("input_transcript", text="Book it.")]),
        Send(content(waiting_for_input=True)),
        Send(content(grounding_metadata={"web_search_queries": ["opening hours"]})),
        Send(content(url_context_metadata={"url_metadata": [page]})),
        Send(
            content(model_turn=turn({"text": "A slot is wanted.", "thought": True})),
            [event("model_thought", text="A slot is wanted.")],
        ),
        Send(content(model_turn=turn({"executable_code": {"language": "PYTHON", "code": "pass"}}))),
        Send(
            content(model_turn=turn({"inline_data": {"mime_type": "image/png", "data": b"\x89PNG"}})),
            keeps="serverContent.modelTurn.parts.inlineData",
        ),
        Send(
            content(model_turn=turn(audio(4800)), output_transcription={"text": "I’m on it, "}),
            [
                event("audio_start"),
                event("audio_chunk", bytes=4800),
                event("model_transcript", text="I’m on it, "),
            ],
        ),
        # No role, and several parts: base64 padded in both ways, another rate, and text.
        Send(
            content(model_turn={"parts": [audio(2), audio(4), audio(320, 16000), {"text": "one moment"}]}),
            [
                event("audio_chunk", bytes=2),
                event("audio_chunk", bytes=4),
                event("audio_chunk", bytes=320, rate=16000),
                event("model_transcript", text="one moment"),
            ],
        ),
        Send(
            Message(tool_call={"function_calls": [call(1, **rich), call(2, slot="tomorrow 4pm")]}),
            [called(1, **rich), called(2, slot="tomorrow 4pm")],
        ),
        Send(
            content(model_turn=turn({"function_call": call(3, slot="tomorrow 5pm")})),
            [called(3, slot="tomorrow 5pm")],
        ),
        Wait("toolResponse", 3),
        Wait("realtimeInput", 2),
        Send(
            Message(tool_call_cancellation={"ids": ["fc_1", "fc_2"]}),
            [event("tool_call_cancellation", ids=["fc_1", "fc_2"])],
        ),
        Send(content(interrupted=True), [segment("interrupted", 4, 5126), event("interrupted")]),
        Send(
            Message(server_content={"turn_complete": True}, usage_metadata={"total_token_count": 9}),
            [event("turn_complete"), used(0, 0, 9)],
        ),
        Send(Message(usage_metadata={"prompt_token_count": 3}), [used(3, 0, 0)]),
        Send(Message(go_away={"time_left": {"seconds": 50}}), [event("go_away", time_left="50s")]),
        Send(
            Message(go_away={"time_left": {"seconds": 41, "nanos": 880_000_000}}),
            [event("go_away", time_left="41.880s")],
        ),
        Send(
            content(model_turn=turn(audio(960)), output_transcription={"text": "It is booked."}),
            [
                event("audio_start"),
                event("audio_chunk", bytes=960),
                event("model_transcript", text="It is booked."),
            ],
        ),
        Send(
            content(generation_complete=True),
            [segment("generation_complete", 1, 960), event("generation_complete")],
        ),
        Send(
            Message(server_content={"turn_complete": True}, usage_metadata=usage),
            [event("turn_complete"), used(600, 50, 650)],
        ),
    ]


def unsent_fields() -> list[str]:
    """Fields of the server's messages that the script leaves out, as a newer definition may add."""
    sent = {
        feature.partition("=")[0]
        for step in script()
        if isinstance(step, Send)
        for feature in features(json_format.MessageToDict(Message.pb(step.message)))
    }
    tops = Message.pb().DESCRIPTOR.fields
    paths = [top.json_name for top in tops]
    paths += [f"{top.json_name}.{inner.json_name}" for top in tops for inner in top.message_type.fields]
    return [path for path in paths if path not in sent]


async def against_script(check: Check, dialect: Dialect) -> None:
    (check.folder / "scripted.toml").write_text(SCRIPTED_SCENARIO)
    expected: list[Json] = []
    answered: list[str] = []

    async def play(client: ServerConnection) -> None:
        received: Counter[str] = Counter()
        for step in script():
            if isinstance(step, Send):
                frame = dialect.write(step.message)
                expected.extend(step.expected(frame))
                check.counts["scripted frames"] += 1
                await client.send(frame.encode() if dialect.binary else frame)
                continue
            while received[step.key] < step.count:
                message = check.client_frame(await client.recv())
                received.update(message.keys())
                responses = message.get("toolResponse", {}).get("functionResponses", [])
                answered.extend(response["id"] for response in responses)
        async for extra in client:
            check.require(False, f"the client sent a frame too many: {extra!r}")

    def lines(events: Iterable[Json]) -> list[str]:
        return [json.dumps(each, sort_keys=True) for each in events]

    async with check.listen(play) as server:
        timeline = await check.run(server, "--scenario", "scripted.toml")
    actual = [
        {name: value for name, value in each.items() if name not in TIMES}
        for each in timeline
        if each["event"] not in OUR_EVENTS
    ]
    check.counts["events compared"] += len(expected)
    difference = unified_diff(lines(expected), lines(actual), "expected", "timeline", n=1, lineterm="")
    check.require(actual == expected, "\n".join(["the timeline differs:", *difference]))
    check.require(sorted(answered) == ["fc_1", "fc_2", "fc_3"], f"the client answered {answered}")
    check.require("handle-0123456789" not in json.dumps(timeline), "the timeline holds the resumption handle")


async def of_the_check(check: Check, _: None) -> None:
    """A parser that took anything, or a script with gaps, would make the rest pass for nothing."""
    for kind, frame in [
        (Client, '{"setup": {"model": "m", "nonsense": 1}}'),
        (Client, '{"toolResponse": {"functionResponses": [{"scheduling": "INTERRUPTED"}]}}'),
        (Message, '{"serverContent": {"nonsense": true}}'),
    ]:
        with suppress(json_format.ParseError):
            parse(kind, frame)
            check.require(False, f"the parser took {frame}")
    for frame in [
        '{"setup": {"nonsense": 1}}',
        '{"setup": {"generationConfig": {"thinkingConfig": {"thinkingLevel": "SOME"}}}}',
        '{"setup": {"tools": [{"fileSearch": {}}]}}',
    ]:
        with suppress(ValueError, UserWarning):
            parse_as_sdk(frame, vertex=True)
            check.require(False, f"the SDK took {frame} for Vertex")
    for path in unsent_fields():
        check.require(False, f"the script never sends {path}")


async def main(binary: Path) -> int:
    async def attempt(name: str, test: Callable[[Check, Any], Awaitable[None]], given: object) -> Check:
        with tempfile.TemporaryDirectory() as folder:
            check = Check(name, binary, Path(folder))
            await check.finish(test(check, given), GIVE_UP_AFTER_S)
            return check

    checks = await asyncio.gather(
        attempt("the check itself", of_the_check, None),
        *(attempt(f"proxy: {name}", through_proxy, case) for name, case in CASES.items()),
        *(attempt(f"script: {name}", against_script, dialect) for name, dialect in DIALECTS.items()),
    )
    report(checks)
    totals = sum((check.counts for check in checks), Counter[str]())
    print(", ".join(f"{count} {what}" for what, count in sorted(totals.items())))
    return int(any(check.problems for check in checks))


if __name__ == "__main__":
    path = binary_argument("Check stoptest against Google's protobuf definitions.")
    sys.exit(asyncio.run(main(path)))
