"""bridge.py with the guard, which runs and answers its calls."""

import asyncio

from fastapi import WebSocket
from google import genai
from google.genai import errors, live, types
from stoptest_guard import Guard, tool
from stoptest_guard.genai import connect
from websockets import ConnectionClosed

import desk
from line import Line
from server import serve

DECLARATION = types.FunctionDeclaration(
    name="book_slot",
    description=desk.DESCRIPTION,
    parameters_json_schema={"type": "object", "properties": desk.PROPERTIES, "required": ["slot"]},
    behavior=types.Behavior.BLOCKING,
)
TOOLS = [tool(desk.book_slot)]

client = genai.Client()


class Conversation:
    def __init__(self, line: Line) -> None:
        self.line = line
        self.resumption = types.SessionResumptionConfig()
        self.guard = Guard()

    def config(self) -> types.LiveConnectConfig:
        return types.LiveConnectConfig(
            response_modalities=[types.Modality.AUDIO],
            system_instruction=desk.PROMPT,
            tools=[types.Tool(function_declarations=[DECLARATION])],
            input_audio_transcription=types.AudioTranscriptionConfig(),
            output_audio_transcription=types.AudioTranscriptionConfig(),
            session_resumption=self.resumption,
        )

    async def run(self) -> None:
        """Keeps a connection to the model, until none can be had."""
        failures = 0
        while failures <= desk.RESUME_TRIES + 1:
            try:
                async with connect(
                    self.guard, client, TOOLS, model=desk.MODEL, config=self.config()
                ) as session:
                    failures = 0
                    await self.converse(session)
            except (errors.APIError, ConnectionClosed, OSError) as error:
                print("the model's connection ended:", error)
            failures += 1
            if failures > desk.RESUME_TRIES:
                self.resumption.handle = None

    async def converse(self, session: live.AsyncSession) -> None:
        forwarding = asyncio.create_task(self.forward_voice(session))
        try:
            while True:  # receive() ends with each turn
                async for message in session.receive():
                    await self.on_message(message)
        finally:
            forwarding.cancel()

    async def forward_voice(self, session: live.AsyncSession) -> None:
        while True:
            pcm = await self.line.voice.get()
            await session.send_realtime_input(audio=types.Blob(data=pcm, mime_type="audio/pcm;rate=16000"))

    async def on_message(self, message: types.LiveServerMessage) -> None:
        if message.session_resumption_update and message.session_resumption_update.new_handle:
            self.resumption.handle = message.session_resumption_update.new_handle
        if message.server_content and message.server_content.interrupted:
            await self.line.silence()
        if speech := message.data:
            await self.line.play(speech)


async def take_call(socket: WebSocket) -> None:
    line = Line(socket)
    conversation = Conversation(line)
    sides = [asyncio.create_task(line.listen()), asyncio.create_task(conversation.run())]
    await asyncio.wait(sides, return_when=asyncio.FIRST_COMPLETED)
    for side in sides:
        side.cancel()
    await conversation.guard.finish()


if __name__ == "__main__":
    serve(take_call)
