"""What the model is told, and its one tool, which calls the bookings service at BOOKINGS_URL."""

import os
from typing import Any

import httpx2

MODEL = "gemini-3.8-live"
PROMPT = "You answer the phone and book appointments. Keep your replies short."
DESCRIPTION = "Books an appointment."
PROPERTIES = {"slot": {"type": "string", "description": "The day and time, such as 'tomorrow 3pm'."}}
# A session cannot be resumed for a second or two after its connection ends, and sometimes not at all.
RESUME_TRIES = 5

service = httpx2.AsyncClient(base_url=os.environ["BOOKINGS_URL"], timeout=8)


async def book_slot(slot: str) -> Any:
    response = await service.post("/bookings", json={"slot": slot})
    return response.raise_for_status().json()
