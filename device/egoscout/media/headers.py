"""What a file's own bytes say that FFmpeg does not pass on."""

import re
import struct
from pathlib import Path
from typing import BinaryIO

_BLOCK = 1 << 20
# Fewer bytes than these after the sound are padding or a short tag.
_LEAST_SOUND_BYTES = 4096
_MOST_MOOV_BYTES = 64 << 20
_OGG_FIRST_PAGE = b"OggS\x00\x02"


def has_sound_past_its_header(path: Path) -> bool:
    """Whether a WAV or AIFF file goes on past the size that its header gives, as when a recorder lost power."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if not (order := {b"RIFF": "<", b"RF64": "<", b"BW64": "<", b"FORM": ">"}.get(file.read(4))):
            return False
        at, long_length = 12, None
        while chunk := _chunk_at(file, at, order):
            name, length = chunk
            if name == b"ds64":
                long_length = int.from_bytes(file.read(16)[8:], "little")
            if name in (b"data", b"SSND"):
                end = at + 8 + (length if long_length is None else long_length)
                # A chunk of odd length should be padded, but not every writer does so.
                following = (_is_tag_at(file, start, order, size) for start in (end, end + end % 2))
                return size - end > _LEAST_SOUND_BYTES and not any(following)
            at += 8 + length + length % 2
    return False


def _chunk_at(file: BinaryIO, at: int, order: str) -> tuple[bytes, int] | None:
    file.seek(at)
    head = file.read(8)
    return struct.unpack(f"{order}4sI", head) if re.fullmatch(rb"(?s)[ -~]{4}.{4}", head) else None


def _is_tag_at(file: BinaryIO, at: int, order: str, size: int) -> bool:
    file.seek(at)
    if re.match(rb"ID3[\x02-\x04]|APETAGEX", file.read(8)):
        return True
    chunk = _chunk_at(file, at, order)
    return chunk is not None and at + 8 + chunk[1] <= size


def is_chained_ogg(path: Path) -> bool:
    """Whether several Ogg streams follow one another, as in a recording that was resumed. Each counts from zero."""
    with path.open("rb") as file:
        if not (block := file.read(_BLOCK)).startswith(_OGG_FIRST_PAGE):
            return False
        # The first pages of streams that play together all come before any other page.
        block = block[block.find(b"OggS\x00\x00") :]
        while _OGG_FIRST_PAGE not in block:
            if not (more := file.read(_BLOCK)):
                return False
            block = block[-len(_OGG_FIRST_PAGE) :] + more
    return True


def codec_tags(path: Path) -> dict[int, str]:
    """The four letters that name each track's codec in an MP4 or MOV file. PyAV gives them only if it can decode it."""
    with path.open("rb") as file:
        while len(head := file.read(16)) == 16:
            length, name, long_length = struct.unpack(">I4sQ", head)
            if (length := long_length if length == 1 else length) < 8 or length > path.stat().st_size:
                break
            if name == b"moov":
                tags = re.findall(rb"(?s)stsd\0{4}.{8}(.{4})", file.read(min(length, _MOST_MOOV_BYTES)))
                return {index: tag.decode().strip() for index, tag in enumerate(tags) if re.fullmatch(rb"[\w -]+", tag)}
            file.seek(length - 16, 1)
    return {}
