"""Takes Twilio's calls: the webhook, and the media stream that it names. Both must be signed.

PUBLIC_URL is where Twilio reaches this server, such as https://agent.example.com.
"""

import os
from collections.abc import Awaitable, Callable

import uvicorn
from fastapi import FastAPI, Request, Response, WebSocket
from twilio.request_validator import RequestValidator  # type: ignore[import-untyped]
from twilio.twiml.voice_response import VoiceResponse  # type: ignore[import-untyped]

WEBHOOK_URL = os.environ["PUBLIC_URL"] + "/incoming-call"
STREAM_URL = os.environ["PUBLIC_URL"].replace("https://", "wss://") + "/media-stream"

validator = RequestValidator(os.environ["TWILIO_AUTH_TOKEN"])


async def incoming_call(request: Request) -> Response:
    signature = request.headers.get("X-Twilio-Signature", "")
    if not validator.validate(WEBHOOK_URL, await request.form(), signature):
        return Response("The signature is not Twilio's.", status_code=403)
    twiml = VoiceResponse()
    twiml.say("Hello. When would you like to come in?")
    twiml.connect().stream(url=STREAM_URL)
    return Response(str(twiml), media_type="application/xml")


def serve(take_call: Callable[[WebSocket], Awaitable[None]]) -> None:
    async def media_stream(socket: WebSocket) -> None:
        if not validator.validate(STREAM_URL, {}, socket.headers.get("X-Twilio-Signature", "")):
            await socket.close()
            return
        await socket.accept()
        await take_call(socket)

    app = FastAPI()
    app.add_api_route("/incoming-call", incoming_call, methods=["POST"])
    app.add_api_websocket_route("/media-stream", media_stream)
    uvicorn.run(app, port=int(os.environ.get("PORT", "8080")))
