"""What the agents share: their options, their tools, and the backend that runs them."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

import httpx2
from stoptest_guard import go_ahead, tool

GEMINI_MODEL = "gemini-3.8-live"
OPENAI_MODEL = "gpt-realtime-2.1"
PROMPT = "You take bookings and payments with your tools. Keep your replies short."
TOOLS = json.loads(Path(__file__).parents[1].joinpath("tools.json").read_text())
READS = {"list_slots", "find_tables", "find_openings"}
UNDO = {"release": "reserve", "cancel_table": "book_table", "cancel_visit": "book_visit"}

backend = httpx2.AsyncClient(base_url=os.environ["STOPTEST_URL"], timeout=None)


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("--guard", action="store_true", help="put the guard between the model and the tools")
    return parser.parse_args()


def behavior_of(name: str) -> str:
    return os.environ.get(f"STOPTEST_BEHAVIOR_{name.upper()}", "unset")


def marked(name: str, function: Any) -> Any:
    """As `@tool(...)` above the function would."""
    return tool(function, name=name, prepares=True, read=name in READS, undoes=UNDO.get(name))


async def post(path: str, body: object = None, timeout: float | None = None) -> Any:
    return (await backend.post(path, json=body, timeout=timeout)).raise_for_status().json()


async def run_at_once(name: str, args: dict[str, Any]) -> Any:
    return await post("/jobs", {"tool": name, "args": args})


async def run_if_wanted(name: str, args: dict[str, Any]) -> Any:
    job = await post("/jobs", {"tool": name, "args": args, "hold": True})
    await go_ahead(otherwise=lambda: backend.delete(f"/jobs/{job['job_id']}"))
    return await post(f"/jobs/{job['job_id']}/commit", timeout=3)
