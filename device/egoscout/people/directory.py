"""What `Memory.people` offers: the voices that were heard, and the names that the owner gives them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from egoscout.arguments import checked_limit
from egoscout.config import Settings
from egoscout.errors import InputError, ModelError
from egoscout.hearing.naming import name_voices
from egoscout.ingest.runner import embed_text
from egoscout.ingest.voice_pass import listen_again_to
from egoscout.models.model_loader import Models
from egoscout.people.names import SOMEONE, as_stored, checked_name, voice_in
from egoscout.period import TimeLike, read_period
from egoscout.progress import progress_bar
from egoscout.store import erasing
from egoscout.store.library import Library
from egoscout.store.people import OWNER, StoredPerson
from egoscout.store.recordings import StoredRecording
from egoscout.store.texts import voice_label
from egoscout.store.voices import StoredVoice
from egoscout.time import Span

SAMPLE_SECONDS = 10
# Without `wait`, text vectors are made for this long, and the watcher or the next indexing makes the rest.
BRIEF_SECONDS = 3
FEW_RECORDINGS = 10


@dataclass(frozen=True)
class Sample:
    """A voice's longest line. It plays at `offset` in the recording's file."""

    at: datetime
    text: str
    path: str
    recording_id: int
    offset: float
    seconds: float


@dataclass(frozen=True)
class Voice:
    """One speaker in one recording, who spoke for `seconds`. Unless `is_confirmed`, any name is by its sound alone."""

    label: str
    name: str | None
    is_confirmed: bool
    seconds: float
    sample: Sample


@dataclass(frozen=True)
class Person:
    """Without a voiceprint, the name is only on what the owner gave it to."""

    name: str
    is_owner: bool
    recordings: int
    seconds: float
    has_voiceprint: bool


class People:
    def __init__(self, library: Library, models: Models, settings: Settings) -> None:
        self._library, self._models, self._zone = library, models, settings.zone

    def named(self) -> list[Person]:
        """The owner first."""
        with self._library.snapshot():
            return sorted(map(self._person, self._library.people.all()), key=lambda person: not person.is_owner)

    def voices(
        self, since: TimeLike | None = None, before: TimeLike | None = None, limit: int = 50, name: str | None = None
    ) -> list[Voice]:
        """Those of the latest recordings first. `name` keeps to one person's, and "someone" to those with no name."""
        period, limit = read_period(since, before, self._zone), checked_limit(limit)
        with self._library.snapshot():
            recordings = reversed(self._library.recordings.during(period))
            wanted = None if name is None else as_stored(name).casefold()
            return list(islice((voice for each in recordings for voice in self._voices_in(each, wanted)), limit))

    def name(self, label: str, name: str, *, wait: bool = True, progress: bool = False) -> Person | None:
        """Names a voice, and with it each that sounds like it, past or future. "someone" takes a wrong name off.

        Where `label` is itself a name, that person is renamed, or joined with whoever has the new name.
        """
        library, name = self._library, checked_name(name)
        with library.snapshot():
            voice = self._voice(label)
        # A voice whose person was forgotten has no sound left, and another model's is of no use.
        restore_sound = listen_again_to(library, self._models, voice) if voice and name != SOMEONE else None
        with self._changing(wait, progress):
            if voice := self._voice(label):
                self._settle(voice, None if name == SOMEONE else library.people.find_or_add(name).id)
                if restore_sound:
                    restore_sound()
            elif name == SOMEONE:
                raise InputError(f"To take a name off one voice, give its label. 'scout people forget' erases {label}.")
            else:
                library.people.rename(self._known(label), name)
            name_voices(library, self._models.identity("voices"), library.voices.recording_ids())
            library.people.drop_unheard()
        return next((person for person in self.named() if person.name.casefold() == name.casefold()), None)

    def me(self, label: str, *, wait: bool = True, progress: bool = False) -> Person | None:
        """Marks a voice as the owner's own."""
        return self.name(label, OWNER, wait=wait, progress=progress)

    def forget(self, name: str, *, wait: bool = True, progress: bool = False) -> None:
        """Erases a person's name and voiceprint for good. What they said stays, as someone's."""
        with self._changing(wait, progress):
            erasing.erase_person(self._library, self._known(name))

    def _settle(self, voice: StoredVoice, person_id: int | None) -> None:
        """A name that was given wrongly comes off wherever it has spread, and spreads again from what is left."""
        voices = self._library.voices
        if voice.state == "settled" and voice.person_id and voice.person_id != person_id:
            for other in voices.of_person(voice.person_id):
                if other.state == "open":
                    voices.assign(other.id, None, "open")
        voices.assign(voice.id, person_id, "settled")

    @contextmanager
    def _changing(self, wait: bool, progress: bool) -> Iterator[None]:
        library = self._library
        with library.guarded():
            with library.transaction():
                yield
                library.note_change()
            if library.forgotten.needs_scrubbing():
                library.scrub()
            embed_changed_text(library, self._models, wait=wait, progress=progress)

    def _voice(self, label: str) -> StoredVoice | None:
        """None if the label is a name."""
        if (number := voice_in(label)) is None:
            return None
        if not (voice := self._library.voices.find(number)):
            raise InputError(f"There is no {voice_label(number)}. 'scout people' lists the voices.")
        return voice

    def _known(self, name: str) -> StoredPerson:
        people, name = self._library.people, as_stored(name[:200])
        spellings = (name, f"the {name}", name.casefold().removeprefix("the "))
        if not (person := next(filter(None, map(people.named, spellings)), None)):
            raise InputError(f"No voice has the name '{name}'. 'scout people' lists the names and labels.")
        return person

    def _person(self, person: StoredPerson) -> Person:
        stored, model = self._library.voices, self._models.identity("voices")
        voices = stored.of_person(person.id)
        return Person(
            name=person.name,
            is_owner=person.name == OWNER,
            recordings=len({voice.recording_id for voice in voices}),
            seconds=round(sum(stored.spoken_seconds(voice.id) for voice in voices), 1),
            has_voiceprint=any(stored.sound(voice.id, model) for voice in voices),
        )

    def _voices_in(self, recording: StoredRecording, wanted: str | None) -> list[Voice]:
        """Whoever spoke most comes first. A voice that got no words is left out."""
        library = self._library
        names = {person.id: person.name for person in library.people.all()}
        stored = [
            voice
            for voice in library.voices.in_recording(recording.id)
            if wanted in (None, names.get(voice.person_id or 0, SOMEONE).casefold())
        ]
        lines = list(library.texts.of_recording(recording, Span())) if stored else []
        voices = []
        for voice in stored:
            if own := [line for line in lines if line.voice == voice.id]:
                longest = max(own, key=lambda line: len(line.text))
                sample = Sample(
                    at=recording.local_time(longest.start),
                    text=longest.text,
                    path=recording.path,
                    recording_id=recording.follows or recording.id,
                    offset=round(longest.start - recording.start, 3),
                    seconds=round(min(longest.end - longest.start, SAMPLE_SECONDS), 3),
                )
                seconds, name = round(sum(line.end - line.start for line in own), 1), names.get(voice.person_id or 0)
                voices.append(Voice(voice_label(voice.id), name, voice.state == "settled", seconds, sample))
        return sorted(voices, key=lambda voice: -voice.seconds)


def embed_changed_text(library: Library, models: Models, *, wait: bool, progress: bool = False) -> None:
    """A changed line is found by its words at once, and by its meaning once it has a vector. The newest go first."""
    stop = time.monotonic() + BRIEF_SECONDS
    waiting = library.backlog.with_new_text() if models.is_ready("text") else []
    is_long = progress and len(waiting) > FEW_RECORDINGS
    with suppress(ModelError), progress_bar("Text vectors", len(waiting), shown=is_long) as bar:
        for key in reversed(waiting):
            for _ in embed_text(library, models, key):
                if not wait and time.monotonic() > stop:
                    return
            bar.update()
