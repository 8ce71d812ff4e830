"""OpenAI Realtime under the guard, for every adapter. It sits on the socket, and needs no SDK."""
