"""Speech on faster-whisper."""

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from faster_whisper import WhisperModel

from egoscout.arrays import Floats
from egoscout.config import ModelSettings
from egoscout.errors import InputError
from egoscout.models.ctranslate import open_ctranslate
from egoscout.models.interfaces import Utterance

PAUSE_SECONDS = 2.0
# Whisper's own sign of a loop: text that compresses this well repeats itself.
LOOP_COMPRESSION = 2.4


class WhisperTranscriber:
    def __init__(self, folder: Path, settings: ModelSettings, language: str = "") -> None:
        load = partial(WhisperModel, str(folder), compute_type="int8", cpu_threads=settings.thread_count)
        self._whisper = open_ctranslate(folder, settings, load, _hear_silence)
        self._languages = self._whisper.model.supported_languages
        self._language = self._checked(language)

    def _checked(self, language: str) -> str | None:
        if language and language.lower() not in self._languages:
            raise InputError(f"The speech model has no language '{language}'. Set index.language to a code like 'en'.")
        return language.lower() or None

    def speaking(self, language: str) -> "WhisperTranscriber":
        """The same loaded model, for another language."""
        other = copy.copy(self)
        other._language = self._checked(language)
        return other

    @property
    def runs_on(self) -> str:
        loaded = self._whisper.model.model
        return f"CTranslate2, {loaded.device}, {loaded.compute_type}"

    def hear_silence(self) -> None:
        """Runs the model itself. `transcribe` would find no voice, and stop before it."""
        self._whisper.run(_hear_silence)

    def transcribe(self, samples: Floats) -> list[Utterance]:
        return self._whisper.run(partial(self._transcribe, samples))

    def _transcribe(self, samples: Floats, model: Any) -> list[Utterance]:
        # Without voice detection Whisper invents sentences; with it, only word times can be trusted.
        segments, _ = model.transcribe(
            samples,
            language=self._language,
            multilingual=self._language is None and len(self._languages) > 1,
            vad_filter=True,
            word_timestamps=True,
            condition_on_previous_text=False,
            beam_size=1,
            temperature=0.0,
        )
        spoken = (segment for segment in segments if segment.compression_ratio < LOOP_COMPRESSION)
        return [utterance for segment in spoken for utterance in _split_at_pauses(segment.words)]


def _hear_silence(model: Any) -> None:
    segments, _ = model.transcribe(np.zeros(16000, np.float32), language="en", temperature=0.0, max_new_tokens=4)
    list(segments)  # Nothing is computed until they are read.


def _split_at_pauses(words: Sequence[Any]) -> Iterator[Utterance]:
    """Voice detection cuts silence out, so one segment may join remarks made minutes apart."""
    first = 0
    for index, word in enumerate(words):
        if index + 1 == len(words) or words[index + 1].start - word.end > PAUSE_SECONDS:
            if text := "".join(part.word for part in words[first : index + 1]).strip():
                yield Utterance(float(words[first].start), float(word.end), text)
            first = index + 1
