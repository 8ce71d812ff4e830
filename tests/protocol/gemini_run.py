"""One run of stoptest against a server of ours, with each frame checked as it passes."""

import json
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from gemini_frames import Client, Json, Message, features, parse, parse_as_sdk
from google.genai import _live_converters
from google.protobuf import json_format
from harness import BaseCheck
from websockets.asyncio.server import Server, ServerConnection, serve

KEY = "dummy-key-for-loopback"
LIVE_PATH = "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent"
VERTEX_PATH = "/ws/google.cloud.aiplatform.v1beta1.LlmBidiService/BidiGenerateContent"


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
