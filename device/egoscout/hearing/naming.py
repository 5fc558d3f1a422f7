"""Recognising the people whom the owner has named. No other voices are ever compared across recordings."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from egoscout.arrays import shares
from egoscout.hearing.fitted import Naming, fitted
from egoscout.store.library import Library
from egoscout.store.voices import Sound

# Less speech than the first says nothing of who it is, and more than the second says no more.
LEAST_SECONDS, ENOUGH_SECONDS = 1.0, 20.0
MOST_PRINTS = 8

Voiceprints = Mapping[int, Sequence[Sound]]
"""By person, the sound of each voice that is known to be theirs."""


def features(voice: Sound, known: Sound, best_cosine: float) -> list[float]:
    """`best_cosine` is that of the likest voice in the same recording: a person is seldom two of them."""
    cosine = float(voice.vector @ known.vector)
    brevity = sum(1 / np.sqrt(np.clip(each.seconds, LEAST_SECONDS, ENOUGH_SECONDS)) for each in (voice, known))
    return [cosine, float(brevity), max(best_cosine - cosine, 0)]


def odds_of_being(known: Sound, voices: Sequence[Sound], weights: Naming) -> list[float]:
    """For each of one recording's voices."""
    best = max((float(voice.vector @ known.vector) for voice in voices), default=0)
    by_feature = [weights.cosine, weights.brevity, weights.behind]
    return [weights.bias + float(np.dot(by_feature, features(voice, known, best))) for voice in voices]


def recognised(voices: Sequence[Sound], prints: Voiceprints, weights: Naming) -> list[int | None]:
    """Whose each of one recording's voices is. One that is like two people's is nobody's."""
    odds = [np.max([odds_of_being(known, voices, weights) for known in own], axis=0) for own in prints.values()]
    people: list[int | None] = []
    for index, voice in enumerate(voices):
        *chances, _ = shares([*(each[index] for each in odds), 0])
        is_sure = voice.seconds >= LEAST_SECONDS and max(chances, default=0) >= weights.enough
        people.append(list(prints)[int(np.argmax(chances))] if is_sure else None)
    return people


def voiceprints(library: Library, model: str) -> Voiceprints:
    """From the voices that the owner named. Once those have left the library, the recognised ones stand in."""
    prints = {}
    for person in library.people.all():
        voices = library.voices.of_person(person.id)
        for state in ("settled", "open"):
            own = [voice for voice in voices if voice.state == state]
            sounds = (sound for voice in reversed(own) if (sound := library.voices.sound(voice.id, model)))
            if latest := [sound for sound, _ in zip(sounds, range(MOST_PRINTS), strict=False)]:
                prints[person.id] = latest
                break
    return prints


def name_voices(library: Library, model: str, recording_ids: Iterable[int]) -> None:
    """Gives or takes the name of each voice that the owner has not settled. Call it in a transaction."""
    prints = voiceprints(library, model)
    for recording_id in recording_ids:
        stored = library.voices.in_recording(recording_id)
        sounds = {voice: sound for voice in stored if (sound := library.voices.sound(voice.id, model))}
        for voice, person in zip(sounds, recognised(list(sounds.values()), prints, fitted().naming), strict=True):
            if voice.state == "open" and voice.person_id != person:
                library.voices.assign(voice.id, person, "open")
        library.spoken.rename(voice.id for voice in stored)
