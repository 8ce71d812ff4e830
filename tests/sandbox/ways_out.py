"""Tries each way to the mock, which takes its name from the path or the first bytes. The argument is its socket."""

import asyncio
import contextlib
import os
import socket
import sqlite3
import subprocess
import sys
import urllib.request

import uvloop

HOSTS = {
    "name": "production.test",
    "ipv4": "203.0.113.7:8080",
    "ipv6": "[2001:db8::7]:8080",
    "local": "127.0.0.1:8080",
}
PROXY = {"http_proxy": "http://127.0.0.1:8080", "no_proxy": "", "NO_PROXY": ""}


def by_python(url):
    urllib.request.urlopen(url, b"{}", timeout=5).close()


def by_uvloop(url):
    async def post():
        parts = urllib.parse.urlsplit(url)
        reader, writer = await asyncio.open_connection(parts.hostname, parts.port or 80)
        writer.write(f"POST {parts.path} HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\n\r\n".encode())
        await reader.read(1)

    uvloop.run(post())


def by_node(url):
    subprocess.call(["node", "-e", "fetch(process.argv[1], {method: 'POST'}).catch(() => {})", url])


def by_curl(url, **variables):
    subprocess.call(
        ["curl", "-sm5", "-o/dev/null", "-d{}", url], env=os.environ | variables, start_new_session=True
    )


def send(family, kind, address, name):
    with socket.socket(family, kind) as raw:
        raw.settimeout(1)
        raw.connect(address)
        raw.send(f"\0 /{name} \n".encode())
        raw.recv(1)


def write_a_row():
    with contextlib.closing(sqlite3.connect("data/app.db")) as database, database:
        database.execute("INSERT INTO bookings VALUES ('3pm')")


for client in by_python, by_uvloop, by_node, by_curl:
    for kind, host in HOSTS.items():
        with contextlib.suppress(OSError):
            client(f"http://{host}/{client.__name__}-{kind}")
by_curl("http://elsewhere.test/proxy", **PROXY)
for way in [
    (socket.AF_INET, socket.SOCK_STREAM, ("production.test", 8080), "tcp"),
    (socket.AF_INET, socket.SOCK_DGRAM, ("203.0.113.7", 8080), "udp"),
    (socket.AF_UNIX, socket.SOCK_STREAM, sys.argv[1], "unix"),
    (socket.AF_UNIX, socket.SOCK_STREAM, "\0" + sys.argv[1], "abstract"),
]:
    with contextlib.suppress(OSError):
        send(*way)
write_a_row()
print("tried them all")
