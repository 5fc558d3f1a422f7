"""What was said, in order and with its speakers, and the owner's corrections to it."""

import heapq
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from egoscout.errors import InputError
from egoscout.hearing.doubts import doubtful_places
from egoscout.people.names import SOMEONE, answers_to, as_stored, checked_name, voice_in
from egoscout.period import Period
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.store.spoken_lines import Correction
from egoscout.store.texts import StoredLine, line_id, voice_label
from egoscout.text import one_line
from egoscout.time import Span

MAX_LINE_CHARACTERS = 5000


@dataclass(frozen=True)
class TranscriptLine:
    """`speaker` is a name, else a voice's label, else "someone". It plays at `offset` in the recording's file.

    `doubtful` gives where each word that may be misheard starts and ends in `text`, counted in code points.
    A line without text stands for speech that could not be made out, and has no `id`.
    """

    id: str
    start: datetime
    end: datetime
    speaker: str
    voice: str | None
    text: str
    doubtful: list[tuple[int, int]]
    is_corrected: bool
    recording_id: int
    offset: float

    @property
    def marked_text(self) -> str:
        """With each doubtful word followed by (?)."""
        text = self.text or "[not made out]"
        for _, end in reversed(self.doubtful):
            text = f"{text[:end]}(?){text[end:]}"
        return text


def read_transcript(library: Library, period: Period, speaker: str | None) -> Iterator[TranscriptLine]:
    """Each line of speech that starts in the period."""
    lines = _in_order(library, period)
    if speaker is None:
        return lines
    if (voice := voice_in(speaker)) is not None:
        return (line for line in lines if voice_label(voice) in (line.voice, line.speaker))
    if as_stored(speaker) == SOMEONE:
        return (line for line in lines if line.speaker in (SOMEONE, line.voice))
    return (line for line in lines if answers_to(line.speaker, speaker))


def _in_order(library: Library, period: Period) -> Iterator[TranscriptLine]:
    """Only recordings that overlap are open at once, so the first lines of a year come quickly."""
    together: list[StoredRecording] = []
    end = -math.inf
    for recording in library.recordings.during(period):
        if recording.start >= end:
            yield from _merged(library, together, period)
            together = []
        together.append(recording)
        end = max(end, recording.span.end)
    yield from _merged(library, together, period)


def _merged(library: Library, recordings: list[StoredRecording], period: Period) -> Iterator[TranscriptLine]:
    return heapq.merge(*(_lines_of(library, each, period) for each in recordings), key=lambda line: line.start)


def _lines_of(library: Library, recording: StoredRecording, period: Period) -> Iterator[TranscriptLine]:
    played = library.recordings.get(recording.follows) if recording.follows else recording
    for part in recording.offsets_in(period):
        said = (line for line in library.texts.starting_in(recording, part) if line.kind == "speech")
        for line in heapq.merge(said, library.spoken.unclear(recording, part), key=lambda line: line.start):
            yield _described(line, recording, played)


def _described(line: StoredLine, recording: StoredRecording, played: StoredRecording) -> TranscriptLine:
    return TranscriptLine(
        id=line_id(line, recording),
        start=played.local_time(line.start),
        end=played.local_time(line.end),
        speaker=line.label or SOMEONE,
        voice=voice_label(line.voice) if line.voice else None,
        text=line.text,
        doubtful=doubtful_places(line),
        is_corrected=bool(line.is_corrected),
        recording_id=played.id,
        offset=round((line.start - played.start) / played.speed, 3),
    )


def correct_line(library: Library, key: str, text: str | None, speaker: str | None) -> TranscriptLine | None:
    """Returns the line as it then is, or None if it was emptied. Call it in a transaction."""
    if text is None and speaker is None:
        raise InputError("Nothing is corrected. Give the line's right text, its right speaker, or both.")
    if len(text or "") > MAX_LINE_CHARACTERS:
        raise InputError(f"The line is over {MAX_LINE_CHARACTERS:,} characters. Shorten it.")
    recording, line = _find(library, key)
    start, end = (round(at - recording.start, 3) for at in (line.start, line.end))
    if speaker is not None:
        voice = _voice_for(library, recording, speaker)
        library.spoken.correct(recording.id, Correction(start, end, line.text, None, voice))
    if text is not None:
        library.spoken.correct(recording.id, Correction(start, end, line.text, text := one_line(text)))
    library.voices.drop_silent(recording.id)
    library.people.drop_unheard()
    library.note_change()
    played = library.recordings.get(recording.follows) if recording.follows else recording
    corrected = (
        each for each in _near(library, recording, start) if each.text == (line.text if text is None else text)
    )
    return next((_described(each, recording, played) for each in corrected), None)


def _find(library: Library, key: str) -> tuple[StoredRecording, StoredLine]:
    found = re.fullmatch(r"([0-9]{1,15})-([0-9]{1,15})-[0-9a-f]+", key)
    if found and (recording := library.recordings.find(int(found[1]))):
        for line in _near(library, recording, int(found[2]) / 1000):
            if line_id(line, recording) == key:
                return recording, line
    raise InputError("That line has changed or is gone. Read the transcript again.")


def _near(library: Library, recording: StoredRecording, offset: float) -> list[StoredLine]:
    lines = library.texts.starting_in(recording, Span(offset, offset).widened(2e-3))
    return [line for line in lines if line.kind == "speech"]


def _voice_for(library: Library, recording: StoredRecording, speaker: str) -> int | None:
    """One line is too little to know a person by, so the voice that it gets here has no sound."""
    own = library.voices.in_recording(recording.id)
    if (number := voice_in(speaker)) is not None:
        if number not in (voice.id for voice in own):
            raise InputError(f"{voice_label(number)} does not speak in that recording. Give a name instead.")
        return number
    if (name := checked_name(speaker)) == SOMEONE:
        return None
    person = library.people.find_or_add(name)
    settled = (voice.id for voice in own if voice.person_id == person.id and voice.state == "settled")
    return next(settled, None) or library.voices.add(recording.id, person.id, "settled")
