"""Recordings of scripted talk. A tone's pitch is its speaker, and its loudness picks the sentence."""

import wave
from itertools import groupby

import numpy as np

from egoscout.heard import Word
from egoscout.models.interfaces import Utterance

PITCHES = {"owner": 300, "nurse": 700, "son": 1100, "stranger": 1500}
SENTENCES = [
    INSULIN := "I injected my insulin.",
    CLINIC := "The clinic is on Friday.",
    KEYS := "I put the keys in the bowl.",
    WEATHER := "It is raining again.",
    SECRET := "The zanzibar code is ready.",
]
MONDAY = [("owner", WEATHER), ("nurse", CLINIC), ("owner", KEYS), ("nurse", WEATHER)]
TUESDAY = [("nurse", WEATHER), ("son", INSULIN), ("owner", SECRET)]
SECONDS = 3


def speakers(memory, *period):
    return [line.speaker for line in memory.transcript(*period)]


def label(memory, number):
    return memory.transcript()[number].voice


def write_talk(path, turns, *, pause=1):
    """`turns` are (speaker, sentence). Each takes three seconds, and a pause follows it."""
    times = np.arange(SECONDS * 16000) / 16000
    tones = [(4000 + 2000 * SENTENCES.index(said)) * np.sin(2 * np.pi * PITCHES[who] * times) for who, said in turns]
    with wave.open(str(path), "w") as out:
        out.setparams((1, 2, 16000, 0, "NONE", ""))
        out.writeframes(np.concatenate([np.pad(tone, (0, pause * 16000)) for tone in tones]).astype("<i2").tobytes())
    return path


class SentenceEars:
    """What follows without a pause is one line. It hears `mishearings` in place of their keys."""

    runs_on = "a script"

    def __init__(self):
        self.mishearings, self.unsure, self.calls = {}, {}, 0

    def transcribe(self, samples):
        self.calls += 1
        tenths = np.abs(samples[: len(samples) // 1600 * 1600]).reshape(-1, 1600).max(axis=1) * 32768
        lines, at, has_paused = [], 0, True
        for level, run in groupby(np.round((tenths - 4000) / 2000).astype(int).tolist()):
            seconds = len(list(run)) / 10
            if is_speech := level >= 0 and seconds > 1.5:
                lines += [[]] * has_paused
                lines[-1] = lines[-1] + self._words(SENTENCES[level], at, seconds)
            at, has_paused = round(at + seconds, 1), not is_speech
        return [Utterance.of(words) for words in lines]

    def _words(self, sentence, start, seconds):
        words = self.mishearings.get(sentence, sentence).split(" ")
        edges = np.linspace(start, start + seconds, len(words) + 1).round(2).tolist()
        return [
            Word(*edges[index : index + 2], f" {word}" * bool(word), self.unsure.get(word, 0.99))
            for index, word in enumerate(words)
        ]
