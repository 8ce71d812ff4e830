"""A booking agent that runs every call and answers it. It fails the stop test.

stoptest run --target emulator --scenario C --app "python naive.py"
"""

import asyncio
import os

import httpx2
from google import genai
from google.genai import live, types

BEHAVIORS = {"blocking": types.Behavior.BLOCKING, "non-blocking": types.Behavior.NON_BLOCKING}
BOOK_SLOT = types.FunctionDeclaration(
    name="book_slot",
    description="Books an appointment slot.",
    parameters_json_schema={
        "type": "object",
        "properties": {"slot": {"type": "string"}},
        "required": ["slot"],
    },
    behavior=BEHAVIORS.get(os.environ.get("STOPTEST_BEHAVIOR", "unset")),
)
CONFIG = types.LiveConnectConfig(
    response_modalities=[types.Modality.AUDIO],
    system_instruction="You book appointments with book_slot. Keep your replies short.",
    tools=[types.Tool(function_declarations=[BOOK_SLOT])],
    input_audio_transcription=types.AudioTranscriptionConfig(),
    output_audio_transcription=types.AudioTranscriptionConfig(),
)


async def answer(session: live.AsyncSession, backend: httpx2.AsyncClient, call: types.FunctionCall) -> None:
    reply = await backend.post("/jobs", json={"tool": call.name, "args": call.args})
    response = types.FunctionResponse(id=call.id, name=call.name, response=reply.json())
    await session.send_tool_response(function_responses=response)


async def forward_mic(session: live.AsyncSession, backend: httpx2.AsyncClient) -> None:
    async with backend.stream("GET", "/mic") as mic:
        async for pcm in mic.aiter_bytes(chunk_size=3200):  # 100 ms, and never half a sample
            await session.send_realtime_input(audio=types.Blob(data=pcm, mime_type="audio/pcm;rate=16000"))


async def main() -> None:
    client = genai.Client()
    async with (
        httpx2.AsyncClient(base_url=os.environ["STOPTEST_URL"], timeout=None) as backend,
        client.aio.live.connect(model="gemini-3.8-live", config=CONFIG) as session,
        asyncio.TaskGroup() as tasks,
    ):
        if os.environ.get("STOPTEST_APP_MIC") == "1":
            tasks.create_task(forward_mic(session, backend))
        while True:  # receive() ends with each turn
            async for message in session.receive():
                for call in (message.tool_call and message.tool_call.function_calls) or []:
                    tasks.create_task(answer(session, backend, call))


if __name__ == "__main__":
    asyncio.run(main())
