"""Timed vectors as int8 records, and as the blobs that hold them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egoscout.arrays import Floats

SLOT_SECONDS = 30
SLOTS_PER_BLOCK = 20

Records = NDArray[Any]

SCORED_SLOT = np.dtype([("owner", np.int64), ("origin", np.float64), ("number", np.int64), ("score", np.float32)])
"""A slot that a search may read: its recording, that recording's start, and how well it seems to match."""


def _layout(width: int) -> np.dtype[Any]:
    return np.dtype([("start", "<f8"), ("end", "<f8"), ("scale", "<f4"), ("values", "i1", (width,))])


_BYTES_BESIDE_VALUES = _layout(1).itemsize - 1


def pack(starts: Any, ends: Any, vectors: Floats) -> Records:
    records = np.zeros(len(vectors), _layout(vectors.shape[1]))
    records["start"], records["end"] = starts, ends
    records["scale"] = np.maximum(np.abs(vectors).max(axis=1), 1e-12) / 127
    records["values"] = np.rint(vectors / records["scale"][:, None])
    return records


def to_blob(records: Records) -> bytes:
    width = int(records.dtype["values"].shape[0])
    return width.to_bytes(4, "little") + records[np.argsort(records["start"], kind="stable")].tobytes()


def from_blob(blob: bytes) -> Records:
    return np.frombuffer(blob, _layout(int.from_bytes(blob[:4], "little")), offset=4)


def joined(blobs: Sequence[bytes]) -> tuple[Records, list[int]]:
    """Many blobs of one space as one array, and how many records each gave."""
    records = from_blob(b"".join([blobs[0][:4], *(memoryview(blob)[4:] for blob in blobs)]))
    return records, [(len(blob) - 4) // records.itemsize for blob in blobs]


def count_in(blob_bytes: int, width: int) -> int:
    return (blob_bytes - 4) // (_BYTES_BESIDE_VALUES + width)


def floats(records: Records) -> Floats:
    unpacked: Floats = records["values"].astype(np.float32)
    unpacked *= records["scale"][:, None]
    return unpacked


def scores(records: Records, query: Floats) -> Floats:
    return np.asarray((records["values"].astype(np.float32) @ query) * records["scale"], np.float32)


def best(scored: NDArray[Any], count: int) -> NDArray[Any]:
    """Those with the highest `score`. They keep their order, which is the file's."""
    return scored[np.sort(np.argpartition(-scored["score"], count)[:count])] if len(scored) > count else scored
