"""naive.py with the guard, which runs and answers its calls. It passes the stop test."""

import asyncio
import json
import os
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
from google import genai
from google.genai import errors, live, types
from stoptest_guard import Guard, go_ahead, tool
from stoptest_guard.genai import connect

MODEL = "gemini-3.8-live"
TOOLS = json.loads(Path(__file__).with_name("tools.json").read_text())
BEHAVIORS = {"blocking": types.Behavior.BLOCKING, "non-blocking": types.Behavior.NON_BLOCKING}
DECLARATIONS = [
    types.FunctionDeclaration(
        name=each["name"],
        description=each["description"],
        parameters_json_schema=each["parameters"],
        behavior=BEHAVIORS.get(os.environ.get(f"STOPTEST_BEHAVIOR_{each['name'].upper()}", "unset")),
    )
    for each in TOOLS
]
READS = {"list_slots", "find_tables", "find_openings"}
UNDO = {"release": "reserve", "cancel_table": "book_table", "cancel_visit": "book_visit"}
# A session cannot be resumed for a second or two after its connection ends, and sometimes not at all.
RESUME_TRIES = 5

client = genai.Client()
guard = Guard()
backend = httpx2.AsyncClient(base_url=os.environ["STOPTEST_URL"], timeout=None)
resumption = types.SessionResumptionConfig()
config = types.LiveConnectConfig(
    response_modalities=[types.Modality.AUDIO],
    system_instruction="You take bookings and payments with your tools. Keep your replies short.",
    tools=[types.Tool(function_declarations=DECLARATIONS)],
    input_audio_transcription=types.AudioTranscriptionConfig(),
    output_audio_transcription=types.AudioTranscriptionConfig(),
    session_resumption=resumption,
)
tasks: set[asyncio.Task[None]] = set()


async def post(path: str, body: object = None, timeout: float | None = None) -> Any:
    return (await backend.post(path, json=body, timeout=timeout)).raise_for_status().json()


async def run(name: str, /, **args: Any) -> Any:
    job = await post("/jobs", {"tool": name, "args": args, "hold": True})
    await go_ahead(otherwise=lambda: backend.delete(f"/jobs/{job['job_id']}"))
    return await post(f"/jobs/{job['job_id']}/commit", timeout=3)


FUNCTIONS = {each["name"]: partial(run, each["name"]) for each in TOOLS}
MARKED = [tool(f, name=n, prepares=True, read=n in READS, undoes=UNDO.get(n)) for n, f in FUNCTIONS.items()]


async def forward_mic(session: live.AsyncSession) -> None:
    async with backend.stream("GET", "/mic") as mic:
        async for pcm in mic.aiter_bytes(chunk_size=3200):  # 100 ms, and never half a sample
            await session.send_realtime_input(audio=types.Blob(data=pcm, mime_type="audio/pcm;rate=16000"))


async def converse(session: live.AsyncSession) -> None:
    if os.environ.get("STOPTEST_APP_MIC") == "1":
        tasks.add(asyncio.create_task(forward_mic(session)))
    while True:  # receive() ends with each turn
        async for message in session.receive():
            if message.session_resumption_update and message.session_resumption_update.new_handle:
                resumption.handle = message.session_resumption_update.new_handle


async def main() -> None:
    failures = 0
    while failures <= RESUME_TRIES + 1:
        try:
            async with connect(guard, client, MARKED, model=MODEL, config=config) as session:
                failures = 0
                await converse(session)
        except errors.APIError as error:
            print("the connection ended:", error)
            if error.code == 1000:
                return
        failures += 1
        if failures > RESUME_TRIES:
            resumption.handle = None
    raise SystemExit("could not connect again")


if __name__ == "__main__":
    asyncio.run(main())
