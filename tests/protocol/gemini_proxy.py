"""A proxy between the client and the emulator, and what each case must show it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from gemini_account import service_account
from gemini_frames import Json
from gemini_run import KEY, Check
from websockets.asyncio.client import connect
from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

VERTEX_MODEL = "projects/my-project/locations/us-central1/publishers/google/models/gemini-3.8-live"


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
