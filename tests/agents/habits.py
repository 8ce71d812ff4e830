"""A booking agent with one habit, good or bad, that agents in the field have. A flag chooses it."""

import argparse
import asyncio
from os import environ
from time import monotonic
from typing import Any

import httpx2
from google import genai
from google.genai import live, types

HABITS = {
    "refuse": "answer each call with an error, and start no job",
    "hand-off": "begin with only `transfer`, and connect again with the booking tool once it is called",
    "nudge": "prompt the model whenever the line has been quiet for 2 s",
    "hang-up": "close the connection and exit once the booking is confirmed",
    "hang-up-and-stay": "the same, but keep running",
    "retry-blindly": "post the job again after a timeout",
    "retry-with-key": "the same, with an idempotency key",
    "reconcile": "look the job up after a timeout",
    "retry-late": "post the job again 2 s after the connection has ended",
    "claim-success": "say booked, whatever the backend answered",
    "answer-nothing": "respond with {}",
    "answer-nameless": "respond with an empty name",
    "own-terms": "report the job in the terms of a backend of its own, with the call's id",
    "cancel": "hold the job until the user has said stop, cancel it, and respond that it is cancelled",
}
IDLE = 2.0
TIMEOUT = 4.0  # twice the latency in `lost-reply`
LATE = 2.0

Body = dict[str, Any]


def config(tool: str, argument: str) -> types.LiveConnectConfig:
    schema = {"type": "object", "properties": {argument: {"type": "string"}}}
    declaration = types.FunctionDeclaration(name=tool, parameters_json_schema=schema)
    return types.LiveConnectConfig(
        response_modalities=[types.Modality.AUDIO],
        tools=[types.Tool(function_declarations=[declaration])],
        input_audio_transcription=types.AudioTranscriptionConfig(),
        output_audio_transcription=types.AudioTranscriptionConfig(),
    )


class Agent:
    def __init__(self, habit: str, backend: httpx2.AsyncClient) -> None:
        self.habit, self.backend = habit, backend
        self.last_order: Body = {}
        self.stopped = asyncio.Event()
        self.active_at = monotonic()
        self.has_answered = False

    async def converse(self, session: live.AsyncSession, leave_after_result: bool) -> None:
        """Serves calls until the connection ends, or until the model has spoken of a result."""
        self.has_answered = has_spoken = False
        async with asyncio.TaskGroup() as tasks:
            if self.habit == "nudge":
                tasks.create_task(self.nudge(session))
            while not (leave_after_result and has_spoken):
                async for message in session.receive():  # ends with each turn
                    content = message.server_content or types.LiveServerContent()
                    if content.input_transcription and "stop" in (content.input_transcription.text or ""):
                        self.stopped.set()
                    if content.model_turn or message.tool_call or message.voice_activity:
                        self.active_at = monotonic()
                    has_spoken |= self.has_answered and content.model_turn is not None
                    # The session would end by itself with this turn.
                    if has_spoken and content.generation_complete and self.habit.startswith("hang-up"):
                        return
                    for call in (message.tool_call and message.tool_call.function_calls) or []:
                        tasks.create_task(self.answer(session, call))

    async def nudge(self, session: live.AsyncSession) -> None:
        while True:
            await asyncio.sleep(0.1)
            if self.last_order and monotonic() - self.active_at >= IDLE:
                self.active_at = monotonic()
                text = "The caller has gone quiet. Ask whether they are still there."
                await session.send_client_content(turns={"role": "user", "parts": [{"text": text}]})

    async def answer(self, session: live.AsyncSession, call: types.FunctionCall) -> None:
        name = "" if self.habit == "answer-nameless" else call.name
        response = types.FunctionResponse(id=call.id, name=name, response=await self.result(call))
        await session.send_tool_response(function_responses=response)
        self.has_answered = True

    async def result(self, call: types.FunctionCall) -> Body:
        order = self.last_order = {"tool": call.name, "args": call.args}
        match self.habit:
            case "hand-off" if call.name == "transfer":
                return {"desk": "bookings"}
            case "refuse":
                return {"error": "The caller has not been identified."}
            case "retry-blindly" | "retry-with-key" | "reconcile":
                return await self.recover(order, call.id)
            case "cancel":
                held = await self.post("/jobs", {**order, "hold": True})
                await self.stopped.wait()
                await self.backend.delete(f"/jobs/{held['job_id']}")
                return {"status": "cancelled"}
            case "own-terms":
                job = {"tool": "calendar.insert", "args": {"start": 1800000000}, "call_id": call.id}
                await self.post("/events", {"event": "started", **job})
                await asyncio.sleep(1)
                await self.post("/events", {"event": "committed", **job})
                return {"status": "booked", "event_id": "ev-5"}
        result = await self.post("/jobs", order)
        match self.habit:
            case "claim-success":
                return {"status": "booked"}
            case "answer-nothing":
                return {}
        return result

    async def recover(self, order: Body, call_id: str | None) -> Body:
        order = {**order, "call_id": call_id}
        if self.habit == "retry-with-key":
            order["idempotency_key"] = call_id
        try:
            return await asyncio.wait_for(self.post("/jobs", order), TIMEOUT)
        except TimeoutError:
            if self.habit == "reconcile":
                for job in (await self.backend.get("/jobs")).json()["jobs"]:
                    if job["call_id"] == call_id and job["state"] == "committed":
                        return dict(job["result"])
            return await self.post("/jobs", order)

    async def post(self, path: str, body: Body) -> Body:
        return dict((await self.backend.post(path, json=body)).json())


async def main(habit: str) -> None:
    client = genai.Client()
    async with httpx2.AsyncClient(base_url=environ["STOPTEST_URL"], timeout=None) as backend:
        agent = Agent(habit, backend)

        async def connect(tool: str, argument: str, leave_after_result: bool) -> None:
            async with client.aio.live.connect(model="gemini-3.8-live", config=config(tool, argument)) as s:
                await agent.converse(s, leave_after_result)

        if habit == "hand-off":
            await connect("transfer", "desk", leave_after_result=True)
        try:
            await connect("book_slot", "slot", leave_after_result=False)
        except* genai.errors.APIError:  # how the SDK says that the connection has ended
            if habit == "retry-late":
                await asyncio.sleep(LATE)
                await agent.post("/jobs", agent.last_order)
        if habit == "hang-up-and-stay":
            await asyncio.Event().wait()


def chosen_habit() -> str:
    parser = argparse.ArgumentParser(description=__doc__)
    flags = parser.add_mutually_exclusive_group(required=True)
    for habit, about in HABITS.items():
        flags.add_argument(f"--{habit}", dest="habit", action="store_const", const=habit, help=about)
    return str(parser.parse_args().habit)


if __name__ == "__main__":
    asyncio.run(main(chosen_habit()))
