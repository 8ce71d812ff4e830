"""A service account for Vertex AI, with its token server on loopback."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from gemini_run import KEY
from google.auth import jwt


@contextmanager
def service_account(folder: Path) -> Iterator[dict[str, str]]:
    """The variables of an account that gets KEY as its token, if Google's library accepts its JWT."""
    key = rsa.generate_private_key(65537, 2048)
    pem = serialization.Encoding.PEM
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())

    class Tokens(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            form = parse_qs(self.rfile.read(int(self.headers["content-length"])).decode())
            claims = jwt.decode(form["assertion"][0], certs=public, audience=url)
            assert form["grant_type"] == ["urn:ietf:params:oauth:grant-type:jwt-bearer"]
            assert claims["iss"] == account["client_email"]
            assert claims["scope"] == "https://www.googleapis.com/auth/cloud-platform"
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": KEY, "expires_in": 3600}).encode())

    with HTTPServer(("127.0.0.1", 0), Tokens) as server:
        url = f"http://127.0.0.1:{server.server_port}/token"
        account = {
            "type": "service_account",
            "project_id": "my-project",
            "client_email": "tests@example.com",
            "private_key": private.decode(),
            "token_uri": url,
        }
        (folder / "account.json").write_text(json.dumps(account))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield {"GOOGLE_APPLICATION_CREDENTIALS": "account.json", "GOOGLE_CLOUD_LOCATION": "us-central1"}
        finally:
            server.shutdown()
