"""Speech on faster-whisper.

Whisper passes over speech that it finds hard, and at times repeats a phrase to the end of its window. So a loop is cut
short, and whatever has a voice but got no word is heard a second time, by itself.
"""

import copy
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.audio import pad_or_trim
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_suppressed_tokens, merge_punctuations

from egoscout.arrays import Floats
from egoscout.config import ModelSettings
from egoscout.errors import InputError
from egoscout.heard import SENTENCE_ENDS, Word, text_of
from egoscout.models.ctranslate import open_ctranslate
from egoscout.models.interfaces import Utterance
from egoscout.models.speech_windows import RATE, Window, is_clearly_speech, packed, voiced, without_words
from egoscout.threads import Threads
from egoscout.time import Span

BEAMS = 4
MOST_WORKERS = 8
# Led in by tidy prose or by nothing, Whisper tidies too: it leaves out asides, repeats and short replies.
_SPOKEN_STYLE = " Well, um, I, I mean, it's, uh, it's a, a bit like that. Yeah. Okay."
_HESITATION = re.compile(r" ?(?:[Uu][mh]|[Ee]rm|[Hh]mm)(?:,|\.\.\.)?")
# Faster than anyone speaks, in any script. It bounds what a loop can cost.
TOKENS_A_SECOND = 16
# Over a window. What Whisper makes of a noise stays below this.
LEAST_CONFIDENCE = 0.4
LOOP_TOKENS = 20
LEAST_GAP_SECONDS = 2.5
LONGEST_WORD_SECONDS = 1.0
SURE_LANGUAGE = 0.8
PAUSE_SECONDS, SHORTEST_LINE_SECONDS, LONGEST_LINE_SECONDS = 2.0, 3.0, 15.0
_OPENING_MARKS, _CLOSING_MARKS = "\"'\u201c\u00bf([{-", "\"'.,!?:\u201d)]}\u3001\u3002\uff0c\uff01\uff1f\uff1a"


class WhisperTranscriber:
    """`side_by_side`, it hears a window on each core, which gets more done than all cores on one window."""

    def __init__(
        self, folder: Path, settings: ModelSettings, language: str = "", *, side_by_side: bool = False
    ) -> None:
        self._workers = min(settings.thread_count, MOST_WORKERS) if side_by_side else 1
        threads = 1 if side_by_side else settings.thread_count
        load = partial(WhisperModel, str(folder), compute_type="int8", cpu_threads=threads, num_workers=self._workers)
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
        return self._whisper.run_beside_others(partial(self._transcribe, samples))

    def _transcribe(self, samples: Floats, model: Any) -> list[Utterance]:
        listener = _Listener(model, samples, self._language if len(self._languages) > 1 else "en", self._workers)
        words = listener.words_in(parts := voiced(samples))
        words += listener.words_in(without_words(parts, words, LEAST_GAP_SECONDS), is_second_try=True)
        gaps = without_words(parts, words, LEAST_GAP_SECONDS)
        lost = [Utterance(gap.start, gap.end, "") for gap in gaps if is_clearly_speech(samples, gap)]
        return sorted([*_lines(sorted(words, key=lambda word: word.start)), *lost], key=lambda line: line.start)


@dataclass(frozen=True)
class _Try:
    """A window's words, or where its language is unclear, what hears it in one. `languages` are in seconds."""

    languages: dict[str, float]
    words: list[Word]
    hear_in: Callable[[str], list[Word]] | None = None


class _Listener:
    """Hears the windows of one sound. Where a window's language is unclear, all of them together decide it."""

    def __init__(self, model: Any, samples: Floats, language: str | None, workers: int = 1) -> None:
        self._model, self._samples, self._language, self._workers = model, samples, language, workers
        self._heard_languages: Counter[str] = Counter()

    def words_in(self, parts: Sequence[Span], *, is_second_try: bool = False) -> list[Word]:
        workers = Threads(self._workers)
        tries = list(workers.map(partial(self._hear_if_clear, is_second_try), packed(parts)))
        for each in tries:
            self._heard_languages.update(each.languages)
        unclear = [each.hear_in for each in tries if each.hear_in]
        rest = workers.map(lambda hear_in: hear_in(self._heard_languages.most_common(1)[0][0]), unclear)
        return [word for words in (*(each.words for each in tries), *rest) for word in words]

    def _hear_if_clear(self, is_second_try: bool, window: Window) -> _Try:
        features = self._model.feature_extractor(window.sound(self._samples))[..., :-1]
        hear_in = partial(self._decode, window, encoded := self._model.encode(pad_or_trim(features)), is_second_try)
        if self._language:
            return _Try(languages={}, words=hear_in(self._language))
        chances = [(token[2:-2], chance) for token, chance in self._model.model.detect_language(encoded)[0]]
        languages = {language: chance * window.seconds for language, chance in chances}
        if chances[0][1] >= SURE_LANGUAGE:
            return _Try(languages=languages, words=hear_in(chances[0][0]))
        return _Try(languages=languages, words=[], hear_in=hear_in)

    def _decode(self, window: Window, encoded: Any, is_second_try: bool, language: str) -> list[Word]:
        model = self._model
        tokenizer = Tokenizer(model.hf_tokenizer, model.model.is_multilingual, task="transcribe", language=language)
        style = tokenizer.encode(_SPOKEN_STYLE) if language == "en" and not is_second_try else []
        prompt = model.get_prompt(tokenizer, style, without_timestamps=True)
        (result,) = model.model.generate(
            encoded,
            [prompt],
            beam_size=BEAMS,
            # It writes at most half of this.
            max_length=min(2 * (len(prompt) + round(TOKENS_A_SECOND * (window.seconds + 1))), model.max_length),
            suppress_tokens=get_suppressed_tokens(tokenizer, [-1]),
        )
        if not (tokens := before_any_loop([token for token in result.sequences_ids[0] if token < tokenizer.eot])):
            return []
        # The alignment is made without the lead-in, so words that only echo it get little confidence.
        frames = max(int(window.seconds * model.frames_per_second), 2)
        words = _timed_words(model.find_alignment(tokenizer, [tokens], encoded, frames)[0])
        if not words or np.mean([word.confidence for word in words]) < LEAST_CONFIDENCE:
            return []
        return list(map(window.placed, without_hesitations(words) if language == "en" else words))


def before_any_loop(tokens: list[int]) -> list[int]:
    """Of a loop, one round is kept. People repeat themselves too, and numbers their digits, but not for so long."""
    for repeat in re.finditer(r"(?s)(?=((.+?)\2{2,}))", "".join(map(chr, tokens))):
        if len(repeat[1]) >= LOOP_TOKENS:
            return tokens[: repeat.start() + len(repeat[2])]
    return tokens


def without_hesitations(words: Sequence[Word]) -> Iterator[Word]:
    """Where one opened a sentence, the next word takes its capital."""
    is_owed_a_capital = False
    for word in words:
        if _HESITATION.fullmatch(word.text):
            is_owed_a_capital |= not word.text.islower()
        else:
            yield replace(word, text=word.text[:2].upper() + word.text[2:]) if is_owed_a_capital else word
            is_owed_a_capital = False


def _timed_words(aligned: list[dict[str, Any]]) -> list[Word]:
    """The alignment stretches a word over the pause, or the unheard speech, that comes before it."""
    merge_punctuations(aligned, _OPENING_MARKS, _CLOSING_MARKS)
    words = []
    for each in aligned:
        if each["word"]:
            end = float(each["end"])
            start = max(float(each["start"]), end - LONGEST_WORD_SECONDS)
            words.append(Word(start, end, each["word"], round(float(each["probability"]), 2)))
    return words


def _hear_silence(model: Any) -> None:
    segments, _ = model.transcribe(np.zeros(RATE, np.float32), language="en", temperature=0.0, max_new_tokens=4)
    list(segments)  # Nothing is computed until they are read.


def _lines(words: Sequence[Word]) -> Iterator[Utterance]:
    """A line ends at a pause, or with a sentence once it is long enough to stand alone."""
    first = 0
    for index, word in enumerate(words):
        pause = words[index + 1].start - word.end if index + 1 < len(words) else np.inf
        seconds = word.end - words[first].start
        ends_a_sentence = word.text.endswith(SENTENCE_ENDS) and seconds + pause >= SHORTEST_LINE_SECONDS
        if pause > PAUSE_SECONDS or ends_a_sentence or seconds > LONGEST_LINE_SECONDS:
            if text_of(words[first : index + 1]):
                yield Utterance.of(words[first : index + 1])
            first = index + 1
