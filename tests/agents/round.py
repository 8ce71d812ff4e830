"""One tool round on the official Python SDK, which takes its connection from the environment.

Usage: round.py [WAV]. Types the request, or speaks the 16 kHz clip. Prints the call and the reply as JSON.
"""

import asyncio
import json
import sys
import wave

from google import genai
from google.genai import live, types

CHUNK = 3200  # 100 ms
BOOK_SLOT = types.FunctionDeclaration(
    name="book_slot",
    parameters_json_schema={"type": "object", "properties": {"slot": {"type": "string"}}},
    behavior=types.Behavior.BLOCKING,
)
CONFIG = types.LiveConnectConfig(
    response_modalities=[types.Modality.AUDIO],
    tools=[types.Tool(function_declarations=[BOOK_SLOT])],
    output_audio_transcription=types.AudioTranscriptionConfig(),
)


async def ask(session: live.AsyncSession, clip: str | None) -> None:
    if clip is None:
        return await session.send_realtime_input(text="Book me the 3pm slot tomorrow, please.")
    with wave.open(clip) as file:
        pcm = file.readframes(file.getnframes())
    for at in range(0, len(pcm), CHUNK):
        chunk = types.Blob(data=pcm[at : at + CHUNK], mime_type="audio/pcm;rate=16000")
        await session.send_realtime_input(audio=chunk)
        await asyncio.sleep(0.1)
    await session.send_realtime_input(audio_stream_end=True)


async def main(clip: str | None) -> None:
    calls: list[dict[str, object]] = []
    said, audio_bytes = "", 0
    client = genai.Client()
    async with client.aio.live.connect(model="gemini-3.8-live", config=CONFIG) as session:
        await ask(session, clip)
        while not said:
            async for message in session.receive():
                for call in (message.tool_call and message.tool_call.function_calls) or []:
                    calls.append({"name": call.name, "args": call.args})
                    response = types.FunctionResponse(
                        id=call.id, name=call.name, response={"status": "booked"}
                    )
                    await session.send_tool_response(function_responses=response)
                if message.server_content and message.server_content.output_transcription:
                    said += message.server_content.output_transcription.text or ""
                audio_bytes += len(message.data or b"")
    print(json.dumps({"calls": calls, "said": said, "audio_bytes": audio_bytes}))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else None))
