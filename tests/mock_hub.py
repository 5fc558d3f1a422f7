"""A stand-in for the Hugging Face Hub on loopback, for this process and its children."""

import hashlib
import json
import re
import tempfile
from contextlib import contextmanager
from urllib.parse import unquote

from loopback import serving

REVISION = "a" * 40


class Hub:
    """`repositories` maps a name to its files' names and bytes. `fetched` lists the files that were asked for."""

    cut = None
    """The most bytes that it sends at a time."""
    digest = None
    """A SHA-256 to state in place of the true one."""

    def __init__(self, cache):
        self.cache = cache
        self.repositories, self.fetched, self.starts = {}, [], []

    def publish(self, name, folder):
        paths = [path for path in folder.rglob("*") if path.is_file()]
        self.repositories[name] = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

    def __call__(self, request, _):
        path = unquote(request.path)
        if held := self.repositories.get(path.removeprefix("/api/models/")):
            return 200, {}, json.dumps({"sha": REVISION, "siblings": [{"rfilename": name} for name in held]}).encode()
        asked = re.fullmatch(rf"/(.+)/resolve/{REVISION}/(.+)", path)
        if not asked or (content := self.repositories.get(asked[1], {}).get(asked[2])) is None:
            return 404, {}, b""
        self.fetched.append(asked[2])
        self.starts.append(start := int(request.headers.get("Range", "bytes=0-")[6:-1]))
        digest = self.digest or hashlib.sha256(content).hexdigest()
        headers = {"Content-Length": len(content) - start, "X-Linked-Etag": digest}
        return 206 if start else 200, headers, content[start:][: self.cut]


@contextmanager
def serving_hub(monkeypatch):
    """Yields an empty Hub. The cache is empty too, so that nothing comes from the developer's own."""
    with tempfile.TemporaryDirectory() as cache, serving(hub := Hub(cache)) as url:
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", cache)
        monkeypatch.setattr(
            "huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setenv("HF_HUB_CACHE", cache)
        yield hub
