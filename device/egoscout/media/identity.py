"""Telling files apart, and knowing a recording again after its file has been edited.

Libraries keep these hashes of what they have forgotten, so how they are made must never change.
"""

import codecs
import hashlib
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import av
from av.stream import Disposition

from egoscout.media.container import open_media
from egoscout.media.pictures import open_photo
from egoscout.media.suffixes import AUDIO_SUFFIXES, SUBTITLE_SUFFIXES, TIMELINE_SUFFIXES

_SAMPLES, _SAMPLE_BYTES = 32, 1 << 16
_HASHED_WHOLE_BYTES = 64 << 20
_BLOCK = 1 << 20
_MARKED_BYTES = 8 << 20
# Less than this may be alike in two recordings, as silence or a covered lens is. A timeline's lines hold their times.
_TELLING_BYTES = {"video": 1 << 20, "audio": 1 << 18, "subtitles": 1 << 18, "photo": 1 << 16, "timeline": 0}


def sampled_fingerprint(path: Path, size: int | None = None) -> str:
    """Text is hashed whole; a recording by its size and by samples from end to end.

    With `size`, it is what the file's was when it had only that many bytes.
    """
    size = path.stat().st_size if size is None else size
    digest = hashlib.blake2b(str(size).encode(), digest_size=16)
    with path.open("rb") as file:
        if _is_sampled_whole(path, size):
            while block := file.read(min(_BLOCK, size - file.tell())):
                digest.update(block)
        else:
            for sample in range(_SAMPLES):
                file.seek((size - _SAMPLE_BYTES) * sample // (_SAMPLES - 1))
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()


def fingerprint(path: Path) -> str:
    """Identity by content. Sound and short videos can differ only between the samples, so a hash of all follows."""
    size, sampled = path.stat().st_size, sampled_fingerprint(path)
    if _is_sampled_whole(path, size) or _is_long_video(path, size):
        return sampled
    digest = hashlib.blake2b(digest_size=16)
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            digest.update(block)
    return f"{sampled}+{digest.hexdigest()}"


def body_digest(path: Path, size: int) -> str:
    """Of a file's first `size` bytes, but for both ends, which a recorder rewrites as it goes.

    As in `fingerprint`, only a long video is sampled.
    """
    first, end = min(size // 8, _BLOCK), size - min(size // 8, _SAMPLE_BYTES)
    step, length = ((end - first) // _SAMPLES, _SAMPLE_BYTES) if _is_long_video(path, size) else (_BLOCK, _BLOCK)
    digest = hashlib.blake2b(digest_size=16)
    with path.open("rb") as file:
        for stop in range(end, first, -step):
            file.seek(start := max(stop - length, first))
            digest.update(file.read(stop - start))
    return digest.hexdigest()


def sampled_part(identity: str) -> str:
    """All that a library of format 2 knew a file by."""
    return identity.partition("+")[0]


def _is_long_video(path: Path, size: int) -> bool:
    return size > _HASHED_WHOLE_BYTES and path.suffix.lower() not in AUDIO_SUFFIXES


def _is_sampled_whole(path: Path, size: int) -> bool:
    return size <= _SAMPLES * _SAMPLE_BYTES or path.suffix.lower() in TIMELINE_SUFFIXES + SUBTITLE_SUFFIXES


@dataclass(frozen=True)
class Content:
    """What a file holds, apart from its tags.

    `mark` gives, for each track, a length and the hash of that many opening bytes. So it outlasts a tag edit, and a
    file that has grown still `begins_with` it. A mark that `is_plain` is too slight to prove that by itself.
    """

    mark: str
    is_plain: bool
    begins_with: frozenset[str]


class _Track:
    """Hashes a track's bytes, and checks them against other marks as their lengths go by."""

    def __init__(self) -> None:
        self.length, self._digest = 0, hashlib.blake2b(digest_size=16)
        self.checks: list[tuple[int, str, str]] = []
        """(length, this track's part of a mark, the mark), the longest first."""

    def __str__(self) -> str:
        return f"{self.length}:{self._digest.hexdigest()}"

    def add(self, piece: bytes) -> Iterator[tuple[str, bool]]:
        """Yields each mark whose length this piece reaches, and whether the track agrees with it."""
        while self.checks and (needed := self.checks[-1][0] - self.length) <= len(piece):
            self._take(piece[:needed])
            piece, (_, part, mark) = piece[needed:], self.checks.pop()
            yield mark, part == str(self)
        self._take(piece)

    def _take(self, piece: bytes) -> None:
        self._digest.update(piece)
        self.length += len(piece)


class _Comparison:
    """Follows a file's tracks, and notes which of some marks they begin with."""

    def __init__(self, marks: Iterable[str]) -> None:
        self.tracks: dict[int, _Track] = defaultdict(_Track)
        self.agreed: set[str] = set()
        self.tracks_to_check = {mark: mark.count(",") + 1 for mark in marks if mark}
        for mark in self.tracks_to_check:
            for number, _, part in (each.partition("=") for each in mark.split(",")):
                self.tracks[int(number)].checks.append((int(part.partition(":")[0]), part, mark))
        for track in self.tracks.values():
            track.checks.sort(reverse=True)

    def add(self, number: int, piece: bytes) -> None:
        for mark, agrees in self.tracks[number].add(piece):
            left = self.tracks_to_check.pop(mark, 0)
            if agrees and left == 1:
                self.agreed.add(mark)
            elif agrees and left:
                self.tracks_to_check[mark] = left - 1


def read_content(path: Path, kind: str, known_marks: Iterable[str] = ()) -> Content:
    comparison, own, seen, telling = _Comparison(known_marks), dict[int, str](), set[int](), 0
    with closing(_pieces(path, kind)) as pieces:
        for number, piece in pieces:
            before = str(comparison.tracks[number])
            comparison.add(number, piece)
            if telling < _MARKED_BYTES:
                # A track's last packet may take in a tag that follows it, or be cut short.
                own[number] = before if number in own and kind in ("video", "audio") else str(comparison.tracks[number])
                # Silence repeats itself, and tells nothing.
                telling += len(piece) * (hash(piece) not in seen)
                seen.add(hash(piece))
            elif not comparison.tracks_to_check:
                break
    mark = ",".join(f"{number}={part}" for number, part in sorted(own.items()))
    is_plain = (path.stat().st_size if kind == "photo" else telling) < _TELLING_BYTES[kind]
    return Content(mark, is_plain, frozenset(comparison.agreed))


def _pieces(path: Path, kind: str) -> Generator[tuple[int, bytes], None, None]:
    """The bytes of each track, with its number."""
    if kind == "photo":
        with open_photo(path) as photo:
            photo.draft(None, (1, 1))
            yield 0, hashlib.blake2b(photo.tobytes()).digest()
    elif kind in ("video", "audio"):
        with open_media(path) as container, suppress(av.FFmpegError):  # What lies before any damage will do.
            pictures = [each for each in container.streams.video if not each.disposition & Disposition.attached_pic]
            streams = [*pictures[:1], *container.streams.audio]
            numbers = {stream.index: number for number, stream in enumerate(streams)}
            yield from ((numbers[each.stream.index], bytes(each)) for each in container.demux(streams) if each.size)
    else:
        with path.open("rb") as file:
            # Editors change line ends and byte-order marks unasked.
            file.seek(len(codecs.BOM_UTF8) * (file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8))
            while block := file.read(_BLOCK):
                yield 0, b"".join(block.split())
