"""Copies of a library: a backup of all of it, or its text as a timeline."""

import json
from collections.abc import Iterator
from pathlib import Path

from egoscout.errors import InputError
from egoscout.media.timeline import ORIGINS
from egoscout.outputs import new_file
from egoscout.store.library import FILE_NAME, Library
from egoscout.time import Span, at_offset


def back_up(library: Library, folder: Path, *, replace: bool) -> Path:
    target = folder / FILE_NAME
    if folder.resolve() == library.folder.resolve():
        raise InputError(f"{folder} is the library itself. Name another folder.")
    if target.exists() and not replace:
        raise InputError(f"{folder} holds a library already. Name another folder, or add --replace.")
    # SQLite would apply the old file's log to the new one.
    if target.with_name(f"{FILE_NAME}-wal").exists():
        raise InputError(f"The library in {folder} is in use, or was not closed. Name another folder.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with new_file(target, replace=replace) as partial:
        library.copy_into(partial)
    return folder


def timeline_lines(library: Library, span: Span) -> Iterator[str]:
    for line, utc_offset in library.texts.everything(span):
        record = {
            "start": at_offset(line.start, utc_offset).isoformat(),
            "end": at_offset(line.end, utc_offset).isoformat(),
            "kind": "caption" if line.kind in ORIGINS else line.kind,
            "text": line.text,
            "speaker": line.speaker,
            "origin": line.kind if line.kind in ORIGINS else None,
        }
        yield json.dumps({key: value for key, value in record.items() if value}, ensure_ascii=False) + "\n"
