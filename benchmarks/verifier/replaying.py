"""An OpenAI-compatible endpoint on loopback that records each request, and replays the reply written for it."""

import base64
import hashlib
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from PIL import Image


class WaitingError(Exception):
    """A request has no reply yet, so its question cannot be scored."""


class Replay:
    """`waiting` maps the folder of each request that has no reply to the `topic` under which it came."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._has_missed = folder, False
        self.waiting: dict[Path, str] = {}
        self.topic = ""
        replay = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                reply = replay._reply_to(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(404 if reply is None else 200)
                self.end_headers()
                self.wfile.write(json.dumps({"choices": [{"message": {"content": reply}}]}).encode())

            def log_message(self, format: str, *args: Any) -> None:
                pass

        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1#replayed"

    def __enter__(self) -> "Replay":
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def stop_if_waiting(self) -> None:
        has_missed, self._has_missed = self._has_missed, False
        if has_missed:
            raise WaitingError

    def _reply_to(self, body: dict[str, Any]) -> str | None:
        parts = body["messages"][0]["content"]
        folder = self._folder / hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:10]
        if (folder / "reply.txt").exists():
            return (folder / "reply.txt").read_text(encoding="utf-8")
        folder.mkdir(parents=True, exist_ok=True)
        *pictures, words = parts
        (folder / "prompt.txt").write_text(words["text"], encoding="utf-8")
        for number, picture in enumerate(pictures, 1):
            sent = base64.b64decode(picture["image_url"]["url"].partition(",")[2])
            Image.open(io.BytesIO(sent)).save(folder / f"{number}.png", compress_level=1)
        self.waiting[folder], self._has_missed = self.topic, True
        return None
