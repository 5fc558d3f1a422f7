"""Downloads from the Hugging Face Hub that survive an interruption.

huggingface_hub starts a file afresh in each process, which can mean gigabytes again, so the bytes are fetched here.
"""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

import httpx
import huggingface_hub
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
from tqdm import tqdm

from egoscout.errors import ModelError, first_line
from egoscout.models.checksums import sha256

TIMEOUT_SECONDS = 300
ATTEMPTS = 3


class DownloadError(ModelError):
    def __init__(self, repo: str, reason: str) -> None:
        super().__init__(
            f"Cannot download {repo}: {reason}. Check the name and the network, then run the command again; "
            "it resumes where it stopped."
        )


class InterruptedDownloadError(DownloadError):
    """The Hub has the file, but the connection broke."""


class Repository:
    """One revision of a model on the Hub, mirrored file by file into a folder."""

    def __init__(self, name: str, downloads: Path) -> None:
        self.name = name
        if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
            raise ModelError(f"'{name}' is neither a file or folder nor a Hub model. Check the spelling.")
        try:
            reply = httpx.get(
                f"{huggingface_hub.constants.ENDPOINT}/api/models/{name}",
                headers=build_hf_headers(),
                timeout=httpx.Timeout(TIMEOUT_SECONDS, connect=15),
                follow_redirects=True,
            )
            listing = reply.raise_for_status().json()
            self._revision = str(listing["sha"])
            names = [str(entry["rfilename"]) for entry in listing["siblings"]]
        except (httpx.HTTPError, ValueError, KeyError) as error:
            raise DownloadError(name, _reason(error)) from error
        self.files = [file for file in names if ".." not in Path(file).parts and not Path(file).is_absolute()]
        self.folder = downloads / f"{name}@{self._revision}".replace("/", "--")

    def fetch(self, names: Iterable[str]) -> Path:
        for name in names:
            target = self.folder / name
            if target.exists():
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            cached = huggingface_hub.try_to_load_from_cache(self.name, name, revision=self._revision)
            if isinstance(cached, str) and not _is_damaged(Path(cached).resolve()):
                target.unlink(missing_ok=True)
                target.symlink_to(cached)
            else:
                self._download(name, target)
        return self.folder

    def _download(self, name: str, target: Path) -> None:
        partial = target.with_name(target.name + ".partial")
        url = huggingface_hub.hf_hub_url(self.name, name, revision=self._revision)
        for attempt in range(1, ATTEMPTS + 1):
            try:
                digest = _append(url, partial, f"Downloading {self.name} {name}")
                break
            except httpx.TransportError as error:
                if attempt == ATTEMPTS:
                    raise InterruptedDownloadError(self.name, _reason(error)) from error
            except httpx.HTTPError as error:
                raise DownloadError(self.name, _reason(error)) from error
        if digest and digest != sha256(partial):
            partial.unlink()
            raise DownloadError(self.name, f"{name} arrived damaged")
        partial.rename(target)


def _is_damaged(blob: Path) -> bool:
    """The Hub's cache names a large file by its SHA-256, and a small one by Git's hash.

    A prepared model may be a hard link to one, and then shares its damage.
    """
    if re.fullmatch("[0-9a-f]{40}", blob.name):
        content = blob.read_bytes()
        return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest() != blob.name
    return bool(re.fullmatch("[0-9a-f]{64}", blob.name)) and sha256(blob) != blob.name


def _append(url: str, partial: Path, label: str) -> str | None:
    """Completes the partial file, and returns the SHA-256 that the Hub states for it, if any."""
    have = partial.stat().st_size if partial.exists() else 0
    # Asking for the last byte again keeps the range valid when the file was already whole.
    start = max(have - 1, 0)
    headers = build_hf_headers() | {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=TIMEOUT_SECONDS) as reply:
        reply.raise_for_status()
        if reply.status_code != httpx.codes.PARTIAL_CONTENT:
            start = 0
        total = start + int(reply.headers.get("Content-Length", 0))
        bar = tqdm(
            desc=label, initial=start, total=total, unit="B", unit_scale=True, disable=total < 5e6, mininterval=1
        )
        with partial.open("ab") as file, bar:
            file.truncate(start)
            for block in reply.iter_bytes():
                file.write(block)
                bar.update(len(block))
        stated = next(iter(reply.history), reply).headers.get("X-Linked-Etag", "").strip('"')
    return stated if len(stated) == 64 else None


def _reason(error: Exception) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"the Hub answered {error.response.status_code}"
    return first_line(error)
