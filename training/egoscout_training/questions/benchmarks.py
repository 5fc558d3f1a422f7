"""Each benchmark's own records, as the project's questions."""

import logging
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from egoscout.errors import InputError
from egoscout.evaluation.questions import Question
from egoscout.media.suffixes import PHOTO_SUFFIXES
from egoscout.text import one_line
from egoscout.time import Span
from egoscout_training.questions.records import Record, fields, read_values
from egoscout_training.questions.tasks import RecordsError

log = logging.getLogger(__name__)

VIDEO_START = datetime(2024, 1, 1, tzinfo=timezone.utc)
"""Where a benchmark's video is put on the timeline. EgoLife's day 1 is the same date, on the wearer's clock."""
LONG_SECONDS = 30 * 60
# So long after any video's end that no part of it counts as more recent than another.
_ASKED_AT = VIDEO_START + timedelta(days=30)
_LONGEST_VIDEO_SECONDS = 7 * 86400
_STAMP = r"(?:DAY ?(\d{1,2})_)?(\d{8})"


@dataclass(frozen=True)
class Entry:
    """`video` names the video asked about, or in a week of life its wearer, where the file says."""

    question: Question
    video: str
    is_short: bool = False


class _LeftOutError(Exception):
    """A sound record that cannot be asked here. The message says why."""


def is_a_week(benchmark: str) -> bool:
    return benchmark in ("egolifeqa", "ego-r1")


def read_benchmark(benchmark: str, path: Path, zone: tzinfo, *, everything: bool = False) -> list[Entry]:
    entries: dict[str, Entry] = {}
    faults, left_out = [], Counter[str]()
    for number, value in enumerate(_flattened(read_values(path)), 1):
        try:
            entry = _ADAPTERS[benchmark](fields(value), zone)
            if entry.is_short and not everything:
                raise _LeftOutError("their videos last 30 minutes or less (--all keeps them)")
            # Ego-R1 numbers each wearer's questions from one.
            key = f"{benchmark}-{entry.question.id or number}"
            key = f"{key}-{number}" if key in entries else key
            entries[key] = replace(entry, question=replace(entry.question, id=key))
        except InputError as error:
            faults.append(f"record {number}: {error}")
        except _LeftOutError as reason:
            left_out[str(reason)] += 1
    if faults:
        raise RecordsError(path, faults)
    for why, count in left_out.items():
        log.warning("%d questions are left out: %s.", count, why)
    if not entries:
        raise InputError(f"{path} holds no {benchmark} questions to ask. Check the file.")
    return list(entries.values())


def _flattened(values: Iterable[Any]) -> Iterator[Any]:
    """LVBench and HourVideo nest a video's questions under it."""
    for value in values:
        own = fields(value) if isinstance(value, dict) else {}
        if isinstance(nested := own.pop("qa", None) or own.pop("benchmark_dataset", None), list):
            yield from (own | fields(inner) if isinstance(inner, dict) else inner for inner in nested)
        elif own and all(isinstance(inner, dict) and "benchmark_dataset" in fields(inner) for inner in own.values()):
            yield from _flattened({"video_uid": video} | inner for video, inner in value.items())
        else:
            yield value


def _needed(record: Record, *names: str) -> Any:
    for name in names:
        if record.get(name) not in (None, "", [], {}):
            return record[name]
    raise InputError(f"It has no '{names[0]}'. Check that the file is this benchmark's.")


def _list(value: Any, name: str) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"Its '{name}' is not a list. Use the benchmark's own file.")
    return value


def _question(
    key: Any, text: Any, choices: Sequence[Any], answer: Any, kind: Any, evidence: Iterable[Span] = ()
) -> Question:
    letter = one_line(answer).strip("(). ").upper()
    if len(choices) > len(ascii_uppercase) or letter not in tuple(ascii_uppercase[: len(choices)]):
        raise InputError(f"Its answer '{letter[:20]}' is not the letter of one of its choices. Correct it.")
    texts = tuple(map(one_line, choices))
    if not all((one_line(text), *texts)):
        raise InputError("Its question or a choice is empty. Fill it in.")
    return Question(
        one_line(key), one_line(text), texts, _ASKED_AT, letter, tuple(evidence), one_line(kind).lower() or "other"
    )


def _split_options(text: Any) -> tuple[str, list[str]]:
    """A question whose choices follow it, one a line, as "(A) ..." or "A. ..."."""
    question, *choices = re.split(r"\n[ \t]*(?:\([A-Za-z]\)|[A-Z][.)]) *", str(text))
    return question, choices


def _seconds(value: Any) -> float:
    """Seconds, or a clock's "MM:SS" or "H:MM:SS"."""
    try:
        parts = reversed(str(value).strip().split(":", 2))
        seconds = math.fsum(float(part) * 60**place for place, part in enumerate(parts))
    except (ValueError, OverflowError):
        seconds = math.nan
    if not 0 <= seconds <= _LONGEST_VIDEO_SECONDS:
        raise InputError(f"'{str(value)[:30]}' is not a time in a video. Write seconds, or MM:SS.")
    return seconds


def _in_video(edges: Any) -> Span:
    if len(_list(edges, "interval")) != 2:
        raise InputError("An interval does not have two ends. Write it like [start, end].")
    return Span(*sorted(map(_seconds, edges))).shifted(VIDEO_START.timestamp())


def _in_week(value: Any, zone: tzinfo) -> list[Span]:
    """Times are HHMMSSFF at 20 frames a second. A dash joins an interval's ends; any others are separate points."""
    if isinstance(value, list):
        return [span for inner in value for span in _in_week(inner, zone)]
    own = {"time": value} if isinstance(value, str) else fields(value)
    times = own.get("time_list") or _needed(own, "time")
    text = " ".join(str(time).strip().zfill(8) for time in (times if isinstance(times, list) else [times]))
    day, spans = re.sub(r"\D", "", str(own.get("date") or "")), list[Span]()
    if re.sub(rf"(?i){_STAMP}|[\s,-]", "", text):
        raise InputError(f"'{text[:40]}' is not a time. Write it like 11210217, for 11:21:02 and frame 17.")
    for dash, named_day, digits in re.findall(rf"(?i)(-?) ?{_STAMP}", text):
        hour, minute, second, frame = (int(digits[at : at + 2]) for at in range(0, 8, 2))
        if not 0 < len(day := named_day or day) <= 2 or hour > 24 or minute > 59 or second > 60:
            raise InputError(f"'{text[:40]}' has no day, or is not a time of day. Write it like DAY1 and 11210217.")
        since = timedelta(days=int(day) - 1, hours=hour, minutes=minute, seconds=second + min(frame, 19) / 20)
        at = (VIDEO_START.replace(tzinfo=zone) + since).timestamp()
        spans.append(Span(*sorted((spans.pop().start if dash and spans else at, at))))
    return spans


def _egolife(record: Record, zone: tzinfo) -> Entry:
    """Ego-R1's training split has the time and the choices inside the question, and calls its answer ground_truth."""
    text = str(_needed(record, "question"))
    if stamp := re.search(r"<timestamp>([^<]*)</timestamp>", text):
        text = text.replace(stamp[0], "")
    text, inline = _split_options(text)
    named = [record[key] for letter in ascii_lowercase if record.get(key := f"choice_{letter}") is not None]
    evidence = _in_week(record["target_time"], zone) if record.get("target_time") else []
    question = _question(
        record.get("id"), text, named or inline, _needed(record, "ground_truth", "answer"), record.get("type"), evidence
    )
    if not (asked := _in_week(stamp[1] if stamp else _needed(record, "query_time"), zone)):
        raise InputError("Its query_time is empty. Write it like DAY1 and 11210217.")
    return Entry(
        replace(question, asked_at=datetime.fromtimestamp(asked[0].start, zone)), one_line(record.get("identity"))
    )


def _cg_bench(record: Record, _: tzinfo) -> Entry:
    question = _question(
        record.get("qid"), _needed(record, "question"), _list(_needed(record, "choices"), "choices"),
        _needed(record, "right_answer"), record.get("sub_category"),
        map(_in_video, _list(record.get("clue_intervals") or [], "clue_intervals")),
    )  # fmt: skip
    return Entry(
        question, one_line(_needed(record, "video_uid")), _seconds(_needed(record, "duration")) <= LONG_SECONDS
    )


def _video_mme(record: Record, _: tzinfo) -> Entry:
    choices = [re.sub(r"^\s*[A-Z]\.\s*", "", str(each)) for each in _list(_needed(record, "options"), "options")]
    question = _question(
        record.get("question_id"),
        _needed(record, "question"),
        choices,
        _needed(record, "answer"),
        record.get("task_type"),
    )
    return Entry(
        question, one_line(_needed(record, "videoid")), one_line(_needed(record, "duration")).lower() != "long"
    )


def _hourvideo(record: Record, _: tzinfo) -> Entry:
    choices = [one_line(record[key]) for number in range(1, 27) if record.get(key := f"answer_{number}") is not None]
    if choices and all(choice.lower().endswith(tuple(PHOTO_SUFFIXES)) for choice in choices):
        raise _LeftOutError("their choices are pictures")
    question = _question(
        record.get("qid"),
        _needed(record, "question"),
        choices,
        _needed(record, "correct_answer_label"),
        record.get("task"),
    )
    return Entry(question, one_line(_needed(record, "video_uid")))


def _lvbench(record: Record, _: tzinfo) -> Entry:
    text, choices = _split_options(_needed(record, "question"))
    # A reference that is not two clock times, such as "None", gives no evidence; the question can still be scored.
    reference = re.fullmatch(r"([\d:]+) ?- ?([\d:]+)", one_line(record.get("time_reference")))
    kinds = record.get("question_type")
    kind = next(iter(kinds), None) if isinstance(kinds, list) else kinds
    evidence = [_in_video(list(reference.groups()))] if reference else []
    question = _question(record.get("uid"), text, choices, _needed(record, "answer"), kind, evidence)
    return Entry(question, one_line(_needed(record, "key")))


def _longvideobench(record: Record, _: tzinfo) -> Entry:
    """Its `position` counts frames at a rate that the record does not give, so there is no evidence."""
    index = one_line(_needed(record, "correct_choice"))
    question = _question(
        record.get("id"), _needed(record, "question"), _list(_needed(record, "candidates"), "candidates"),
        {str(number): letter for number, letter in enumerate(ascii_uppercase)}.get(index, index),
        record.get("question_category"),
    )  # fmt: skip
    return Entry(question, Path(one_line(record.get("video_path"))).stem or one_line(_needed(record, "video_id")))


def _video_holmes(record: Record, _: tzinfo) -> Entry:
    options = fields(_needed(record, "options"))
    if sorted(options) != list(ascii_lowercase[: len(options)]):
        raise InputError("Its options are not lettered from A on. Correct them.")
    question = _question(
        record.get("question_id"), _needed(record, "question"), [options[letter] for letter in sorted(options)],
        _needed(record, "answer"), record.get("question_type"),
    )  # fmt: skip
    return Entry(question, one_line(_needed(record, "video_id")))


_ADAPTERS: dict[str, Callable[[Record, tzinfo], Entry]] = {
    "egolifeqa": _egolife,
    "ego-r1": _egolife,
    "cg-bench": _cg_bench,
    "video-mme": _video_mme,
    "hourvideo": _hourvideo,
    "lvbench": _lvbench,
    "longvideobench": _longvideobench,
    "video-holmes": _video_holmes,
}
