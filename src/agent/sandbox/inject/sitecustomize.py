"""Loaded into a Python agent in the sandbox, ahead of its own `sitecustomize`."""

import importlib.machinery
import importlib.util
import os
import socket
import ssl
import sys
from typing import Any

HERE = os.path.dirname(__file__)


def trust_the_runs_authority() -> None:
    """Code that names its own roots, as Stripe's SDK does, obeys no variable."""
    load = ssl.SSLContext.load_verify_locations

    def load_ours_too(context: ssl.SSLContext, *args: Any, **kwargs: Any) -> None:
        load(context, *args, **kwargs)
        load(context, os.path.join(os.path.dirname(HERE), "ca.pem"))

    ssl.SSLContext.load_verify_locations = load_ours_too  # type: ignore[method-assign, assignment]


def lead_every_name_to(gateway: int, open_ports: list[str]) -> None:
    """For a sandbox with no network of its own."""
    resolve = socket.getaddrinfo

    def resolve_to_us(host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        name = host.decode() if isinstance(host, bytes) else host
        if name in (None, "", "localhost", "127.0.0.1", "::1", "0.0.0.0", "::") or str(port) in open_ports:
            return resolve(host, port, *args, **kwargs)
        return resolve("127.0.0.1", gateway, socket.AF_INET, socket.SOCK_STREAM)

    socket.getaddrinfo = resolve_to_us


class OldTurnDetector:
    """LiveKit's old turn detector needs weights that cannot be downloaded here. Without them, it asks us."""

    def find_spec(self, name: str, *_: Any) -> None:
        if name != "livekit.plugins.turn_detector":
            return
        hub = importlib.import_module("huggingface_hub.constants").HF_HUB_CACHE
        if not os.path.isdir(os.path.join(hub, "models--livekit--turn-detector")):
            os.environ.setdefault("LIVEKIT_REMOTE_EOT_URL", "http://turn-detector.livekit.cloud")


def load_the_agents_own() -> None:
    others = [folder for folder in sys.path if folder != HERE]
    spec = importlib.machinery.PathFinder.find_spec(__name__, others)
    if spec and spec.loader:
        sys.modules[__name__] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


trust_the_runs_authority()
if ports := os.environ.get("STOPTEST_REDIRECT", "").split():
    lead_every_name_to(int(ports[0]), ports[1:])
sys.meta_path.insert(0, OldTurnDetector())
load_the_agents_own()
