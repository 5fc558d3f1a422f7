"""The pass that tells voices apart, and names those that the owner knows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from egoscout.hearing.fitted import fitted
from egoscout.hearing.glimpses import FRAMES_A_SECOND, WINDOW_FRAMES, glimpses_in
from egoscout.hearing.grouping import FoundVoice, find_voices
from egoscout.hearing.lines import REACH_SECONDS, attribute_again
from egoscout.hearing.naming import LEAST_SECONDS, name_voices, recognised
from egoscout.hearing.sound import sound_of
from egoscout.ingest.units import Unit, unit_spans
from egoscout.models.model_loader import Models
from egoscout.search.originals import original
from egoscout.store.library import Library
from egoscout.store.recordings import StoredRecording
from egoscout.store.voices import Sound, StoredVoice, Turn
from egoscout.time import Span

VOICE_UNIT_SECONDS = 300
SAMPLE_SECONDS = 30
TURNS_HEARD_AGAIN = 8


def tell_voices_apart(
    library: Library, models: Models, recording: StoredRecording, path: Path, resume: float
) -> Iterator[Unit]:
    for span in unit_spans(recording, resume, VOICE_UNIT_SECONDS):
        lines = library.spoken.starting_in(recording.id, Span(span.start - REACH_SECONDS, span.end))
        speech = [Span(line.start, line.end).shifted(-span.start) for line in lines if line.end > span.start]
        glimpses = glimpses_in(sound_of(library, recording, path, span), speech, models.voices) if speech else []
        found = find_voices(glimpses, fitted().voices)
        yield Unit(span.end, partial(_store, library, models.identity("voices"), recording.id, span, found))


def listen_again_to(library: Library, models: Models, voice: StoredVoice) -> Callable[[], None] | None:
    """For a voice that has turns but no sound. Returns what stores one, or None if there is nothing to do."""
    model, recording = models.identity("voices"), library.recordings.get(voice.recording_id)
    if library.voices.sound(voice.id, model) or not (path := original(library, recording)):
        return None
    longest = sorted(library.voices.turns_of(voice.id), key=lambda turn: -turn.length)[:TURNS_HEARD_AGAIN]
    heard = {turn: sound_of(library, recording, path, turn) for turn in longest if turn.length >= LEAST_SECONDS}
    sounds = {turn: Sound(models.voices.embed_voice(sound), turn.length) for turn, sound in heard.items()}

    def store() -> None:
        for turn, sound in sounds.items():
            library.voices.add_sample(replace(voice, state="settled"), turn, sound, model)

    return store


def samples_of(voice: FoundVoice) -> list[tuple[Span, Sound]]:
    """Its sound in each half minute, with all the time that this draws on."""
    samples = []
    for slot, group in groupby(voice.glimpses, lambda glimpse: glimpse.first // (SAMPLE_SECONDS * FRAMES_A_SECOND)):
        own = list(group)
        span = Span(own[0].first / FRAMES_A_SECOND, (own[-1].first + WINDOW_FRAMES) / FRAMES_A_SECOND)
        # Windows overlap, so its turns, and not its glimpses, say how long it spoke.
        counted = Span(slot * SAMPLE_SECONDS, (slot + 1) * SAMPLE_SECONDS)
        seconds = sum(max(turn.within(counted).length, 0) for turn in voice.turns)
        vector = Sound.pooled(Sound(glimpse.vector, glimpse.seconds + 0.01) for glimpse in own).vector
        samples.append((span, Sound(vector, max(seconds, 0.1))))
    return samples


def _store(library: Library, model: str, recording_id: int, span: Span, found: Sequence[FoundVoice]) -> None:
    voices = library.voices
    earlier_turns = voices.turns(recording_id, span)
    voices.erase(recording_id, span)
    turns = [[turn.shifted(span.start).within(span) for turn in voice.turns] for voice in found]
    samples = [samples_of(voice) for voice in found]
    known = {each.id: [sound] for each in voices.in_recording(recording_id) if (sound := voices.sound(each.id, model))}
    alike = recognised([Sound.pooled(sound for _, sound in own) for own in samples], known, fitted().voices)
    has_taught = False
    for own_turns, own_samples, sounds_like in zip(turns, samples, alike, strict=True):
        voice = voices.find(_who_had(own_turns, earlier_turns) or sounds_like or voices.add(recording_id))
        assert voice
        voices.add_turns(recording_id, voice.id, own_turns)
        for time, sound in own_samples:
            voices.add_sample(voice, time.shifted(span.start).within(span), sound, model)
        # With another model, a named voice has no sound until this pass has reached it.
        has_taught |= voice.state == "settled" and voice.person_id is not None and voice.id not in known
    name_voices(library, model, voices.recording_ids() if has_taught else [recording_id])
    attribute_again(library, recording_id, span)
    voices.drop_silent(recording_id)


def _who_had(turns: Sequence[Span], earlier: Sequence[Turn]) -> int | None:
    """The voice that had most of these turns when the pass last ran, so that it keeps its label and its name."""
    if not earlier:
        return None
    starts, ends = np.array([[turn.span.start, turn.span.end] for turn in earlier]).T
    shared = sum((np.minimum(ends, turn.end) - np.maximum(starts, turn.start)).clip(0) for turn in turns)
    seconds = Counter[int]()
    for turn, own in zip(earlier, np.atleast_1d(shared), strict=True):
        seconds[turn.voice] += own
    voice, most = seconds.most_common(1)[0]
    # A recording may have grown since.
    comparable = sum(max(turn.within(Span(end=ends.max())).length, 0) for turn in turns)
    return voice if most > comparable / 2 else None
