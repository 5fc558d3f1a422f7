"""Recognising the people whom the owner has named. No other voices are ever compared across recordings."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np

from egoscout.arrays import Floats, shares
from egoscout.hearing.fitted import VoiceWeights, fitted
from egoscout.store.library import Library
from egoscout.store.voices import Sound

# Less speech than this says nothing of who it is.
LEAST_SECONDS = 1.0
MOST_PRINTS = 8

Voiceprints = Mapping[int, Sequence[Sound]]
"""By person, the sound of each voice that is known to be theirs."""


def likeness_to(known: Sound, voices: Sequence[Sound], weights: VoiceWeights) -> Floats:
    """For each of one recording's voices. A person is seldom two, so each loses as much again as it is behind."""
    cosines = weights.distinctive([voice.vector for voice in voices]) @ weights.distinctive(known.vector)
    best = cosines.max(where=[voice.seconds >= LEAST_SECONDS for voice in voices], initial=-1)
    return np.asarray(cosines - np.maximum(best - cosines, 0))


def recognised(voices: Sequence[Sound], prints: Voiceprints, weights: VoiceWeights) -> list[int | None]:
    """Whose each of one recording's voices is. One that is like two people's is nobody's."""
    if not (voices and prints):
        return [None] * len(voices)
    likeness = np.array(
        [np.max([likeness_to(known, voices, weights) for known in own], axis=0) for own in prints.values()]
    )
    people: list[int | None] = []
    for voice, by_person in zip(voices, likeness.T, strict=True):
        chances = shares([*(weights.slope * by_person + weights.bias), 0])[:-1]
        is_sure = voice.seconds >= LEAST_SECONDS and chances.max() >= weights.enough
        people.append(list(prints)[chances.argmax()] if is_sure else None)
    return people


def voiceprints(library: Library, model: str) -> Voiceprints:
    """From the voices that the owner named. Once those have left the library, the recognised ones stand in."""
    prints = {}
    for person in library.people.all():
        voices = library.voices.of_person(person.id)
        for state in ("settled", "open"):
            own = [voice for voice in voices if voice.state == state]
            sounds = (sound for voice in reversed(own) if (sound := library.voices.sound(voice.id, model)))
            if latest := list(islice(sounds, MOST_PRINTS)):
                prints[person.id] = latest
                break
    return prints


def name_voices(library: Library, model: str, recording_ids: Iterable[int]) -> None:
    """Gives or takes the name of each voice that the owner has not settled. Call it in a transaction."""
    prints = voiceprints(library, model)
    for recording_id in recording_ids:
        stored = library.voices.in_recording(recording_id)
        sounds = {voice: sound for voice in stored if (sound := library.voices.sound(voice.id, model))}
        for voice, person in zip(sounds, recognised(list(sounds.values()), prints, fitted().voices), strict=True):
            if voice.state == "open" and voice.person_id != person:
                library.voices.assign(voice.id, person, "open")
        library.spoken.rename(voice.id for voice in stored)
