"""Python loads this from PYTHONPATH. It ends an agent before it can reach past loopback."""

import os
import sys


def check(event: str, args: tuple) -> None:
    if event == "socket.getaddrinfo":
        host = args[0]
    elif event == "socket.connect" and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        print(f"tried to reach {host}", flush=True)
        os._exit(70)


sys.addaudithook(check)
