"""Measures transcription and voices on the meetings, cross-validated, and fits the weights in hearing/fitted.json.

Usage: python benchmarks/fit_hearing.py MEETINGS WORK [--write | --only-words]

WORK keeps what the models made. Empty it after changing them, or name another with SCOUT_MODELS__SPEECH.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np
from meetings import speakers, words
from meetings.excerpts import Excerpt, folds_of, read_excerpt
from sklearn.metrics import roc_auc_score

from egoscout import hearing
from egoscout.config import load_settings
from egoscout.hearing.fitted import Fitted
from egoscout.models.model_loader import Models

Count = tuple[int, int]
"""So many out of so many, in one excerpt or for one speaker."""


def fit(excerpts: Sequence[Excerpt]) -> Fitted:
    return Fitted(words.fit_doubtful(excerpts), words.fit_heard(excerpts), speakers.fit_voices(excerpts))


def report(name: str, counts: Sequence[Count]) -> None:
    """With a 95% interval, from drawing whole excerpts or speakers again."""
    table = np.array([count for count in counts if count[1]])
    drawn = table[np.random.default_rng(0).integers(len(table), size=(5000, len(table)))].sum(axis=1)
    low, high = np.percentile(drawn[:, 0] / drawn[:, 1], [2.5, 97.5])
    some, of = table.sum(axis=0)
    print(f"{name}: {some / of:.1%} ({low:.0%} to {high:.0%}), {some} of {of}")


def cross_validate(excerpts: list[Excerpt]) -> None:
    counts: dict[str, list[Count]] = defaultdict(list)
    judged: dict[bool, list[tuple[bool, float]]] = defaultdict(list)
    for fold in folds_of(excerpts):
        fitted = fit([each for each in excerpts if each not in fold])
        for excerpt in fold:
            told = speakers.told_apart(excerpt, fitted.voices)
            counts["all words: given to the right speaker"].append(speakers.rightly_given(told.words))
            counts["transcribed words: given to the right speaker"].append(speakers.rightly_given(told.transcribed))
            marks = [
                (word.confidence < fitted.doubtful, who is None)
                for word, who in words.speakers_of_right_words(excerpt).items()
            ]
            both = marks.count((True, True))
            counts["doubtful words that are wrong"].append((both, both + marks.count((True, False))))
            counts["wrong words that are marked doubtful"].append((both, both + marks.count((False, True))))
        for twice in (False, True):
            for signs, is_right in words.signs_and_truths(fold, twice=twice):
                judged[twice].append((is_right, sum(fitted.heard[sign] * value for sign, value in signs.items())))
        for which in ("all", "transcribed"):
            named = speakers.named_elsewhere(fold, excerpts, fitted.voices, transcribed=which != "all")
            for trials in _by_speaker(named):
                there, absent = ([each for each in trials if bool(each.own[1]) == side] for side in (True, False))
                counts[f"{which} words: a named voice's that get the name"].append(_total(t.own for t in there))
                counts[f"{which} words: others' there that get it"].append(_total(t.others for t in there))
                counts[f"{which} words: get it where it does not speak"].append(_total(t.others for t in absent))
    for name, own in sorted(counts.items()):
        report(name, own)
    for twice, pairs in judged.items():
        area = roc_auc_score(*zip(*pairs, strict=True))
        print(f"telling right words from wrong, heard {'twice' if twice else 'once'}: AUC {area:.2f}")


def _by_speaker(trials: Iterable[speakers.Trial]) -> list[list[speakers.Trial]]:
    return [list(own) for _, own in groupby(sorted(trials, key=attrgetter("speaker")), attrgetter("speaker"))]


def _total(counts: Iterable[Count]) -> Count:
    some, of = np.sum([(0, 0), *counts], axis=0).tolist()
    return some, of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meetings", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--write", action="store_true", help="Replace the weights with those fitted on all excerpts.")
    parser.add_argument("--only-words", action="store_true", help="Measure only the word errors.")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    models, files = Models(load_settings()), sorted(given.meetings.glob("*.flac"))
    excerpts = [read_excerpt(file, models, given.work, only_words=given.only_words) for file in files]
    for excerpt in excerpts:
        written = len(words.plain_words(" ".join(line.text for line in excerpt.lines)))
        print("{}: {} errors in {} words, with {} written".format(excerpt.name, *words.errors_in(excerpt), written))
    report("word error rate", [words.errors_in(excerpt) for excerpt in excerpts])
    if not given.only_words:
        cross_validate(excerpts)
    if given.write:
        text = json.dumps(asdict(fit(excerpts)))
        (Path(hearing.__file__).parent / "fitted.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
