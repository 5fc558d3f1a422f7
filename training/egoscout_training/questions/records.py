"""A benchmark file's records, whether it is JSON, JSON lines or Parquet."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from egoscout.errors import InputError, first_line

MAX_FILE_BYTES = 500_000_000

Record = dict[str, Any]


def fields(value: Any) -> Record:
    """Keys in one spelling: "Question ID" and "question_id" are the same."""
    if not isinstance(value, dict):
        raise InputError("It is not an object with named fields. Use the benchmark's own file.")
    return {re.sub(r"[\s_-]+", "_", key.strip().lower()): inner for key, inner in value.items()}


def read_values(path: Path) -> list[Any]:
    """The items of a list, the rows of a table, or each line's value."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB. Name the questions' file, not the videos'.")
        if path.suffix.lower() == ".parquet":
            return _rows(path)
        values = list(_json_values(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or first_line(error)}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {first_line(error)}. Use the benchmark's own file.") from error
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _json_values(text: str) -> Iterator[Any]:
    decoder, next_value, at = json.JSONDecoder(), re.compile(r"\S"), 0
    while start := next_value.search(text, at):
        value, at = decoder.raw_decode(text, start.start())
        yield value


def _rows(path: Path) -> list[Any]:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise InputError("Reading Parquet needs pyarrow. Run: pip install 'egoscout[training]'") from error
    try:
        return list(pyarrow.parquet.read_table(path).to_pylist())
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a Parquet file: {first_line(error)}. Download it again.") from error
