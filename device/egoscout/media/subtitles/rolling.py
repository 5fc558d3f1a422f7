"""Live and automatic captions show each phrase in several cues, as it grows and scrolls. This keeps it once."""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, takewhile

from egoscout.media.subtitles.cues import Cue, Row

_FLASH_SECONDS = 0.05
"""Nothing can be said in a cue this short. YouTube scrolls with one."""
_REDRAW_GAP_SECONDS, _SCROLL_GAP_SECONDS = 0.1, 2.0
_SCREEN_WORDS = 100


@dataclass(frozen=True, slots=True)
class _Overlap:
    words: int = 0
    """How many of a cue's first words were already on screen."""
    is_whole: bool = False
    continues_row: bool = False


def without_rolling(cues: list[Cue]) -> list[Cue]:
    """Words that recur are a true repeat, unless much of the file rolls. The cues are in order of time."""
    steps = [(before, cue, _overlap(before, cue)) for before, cue in pairwise(cues)]
    signs = sum(
        overlap.words > 0 and (not overlap.is_whole or _is_flash(cue) or cue.markup != before.markup)
        for before, cue, overlap in steps
    )
    chances = sum(cue.start - before.end <= _SCROLL_GAP_SECONDS for before, cue, _ in steps)
    is_rolling = signs >= max(2, chances / 3)
    kept = cues[:1]
    for before, cue, overlap in steps:
        if cue == before or (overlap.is_whole and _is_flash(cue)):
            continue
        is_said_again = len(cue.rows) == 1 and cue.markup == before.markup and not _is_flash(before)
        if not is_rolling or not overlap.words or is_said_again:
            kept.append(cue)
        elif overlap.is_whole:
            kept[-1] = replace(kept[-1], end=max(kept[-1].end, cue.end))
        else:
            _add_new_words(kept, cue, overlap)
    return kept


def _is_flash(cue: Cue) -> bool:
    return 0 < cue.end - cue.start <= _FLASH_SECONDS


def _overlap(before: Cue, cue: Cue) -> _Overlap:
    old, new = ([word for row in each.rows for word in row.text.split()] for each in (before, cue))
    if (gap := cue.start - before.end) > _SCROLL_GAP_SECONDS or not old or not new:
        return _Overlap()
    # Words that have times of their own are being said now.
    untimed = takewhile(lambda row: not row.has_word_times, cue.rows)
    most = min(len(old), sum(len(row.text.split()) for row in untimed), _SCREEN_WORDS)
    if not (shared := [count for count in range(most, 0, -1) if old[-count:] == new[:count]]):
        return _Overlap()
    if before.rows[-1].voice not in [row.voice for row in cue.rows]:
        return _Overlap()
    old_rows = set(accumulate(len(row.text.split()) for row in reversed(before.rows)))
    new_rows = set(accumulate(len(row.text.split()) for row in cue.rows))
    whole_rows = [count for count in shared if count in old_rows]
    # Scrolling is the likeliest reading, so a row that is said twice is carried once and new once.
    scrolled = [count for count in whole_rows if count in new_rows and count < len(new)]
    if scrolled and not _is_flash(cue):
        return _Overlap(scrolled[0])
    if gap > _REDRAW_GAP_SECONDS:
        return _Overlap()
    if whole_rows:
        return _Overlap(count := whole_rows[0], is_whole=count == len(new), continues_row=count not in new_rows)
    return _Overlap(shared[0], is_whole=shared[0] == len(new)) if shared[0] > 1 else _Overlap()


def _add_new_words(kept: list[Cue], cue: Cue, overlap: _Overlap) -> None:
    rows: list[Row] = []
    left = overlap.words
    for row in cue.rows:
        words = row.text.split()
        if left < len(words):
            rows.append(replace(row, text=" ".join(words[left:])))
        left = max(left - len(words), 0)
    if overlap.continues_row and sum(len(row.text.split()) for row in kept[-1].rows) < _SCREEN_WORDS:
        *earlier, last = kept[-1].rows
        grown = replace(last, text=f"{last.text} {rows.pop(0).text}")
        kept[-1] = replace(kept[-1], end=max(kept[-1].end, cue.end), rows=[*earlier, grown])
    if rows:
        kept.append(replace(cue, rows=rows))
