"""Word errors, and how well a word's confidence and a second hearing foretell them."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein
from sklearn.linear_model import LogisticRegression

from egoscout.heard import Word
from egoscout.hearing.second_hearing import signs_of
from meetings.excerpts import Excerpt

FILLERS = {"ah", "eh", "er", "erm", "hm", "hmm", "huh", "mhm", "mm", "uh", "um"}
# A word is marked where fewer than this share of those with as little confidence are right.
RIGHT_AMONG_DOUBTFUL = 0.6


def plain_words(text: str) -> list[str]:
    """Lower case, without punctuation or fillers. Numbers and spellings stay as they are written."""
    found = (word.strip("'") for word in re.findall(r"[\w']+", text.lower().replace("_", "")))
    return [word for word in found if word and word not in FILLERS]


def errors_in(excerpt: Excerpt) -> tuple[int, int]:
    """Edits, and the number of true words."""
    truth = plain_words(" ".join(word.word for word in excerpt.truth))
    return int(Levenshtein.distance(truth, plain_words(" ".join(line.text for line in excerpt.lines)))), len(truth)


def speakers_of_right_words(excerpt: Excerpt) -> dict[Word, str | None]:
    """For each transcribed word, who said it, or None if it is wrong."""
    truth = [(plain, word.speaker) for word in excerpt.truth for plain in plain_words(word.word)]
    heard = [(plain, word) for line in excerpt.lines for word in line.words for plain in plain_words(word.text)]
    speakers: dict[Word, str | None] = dict.fromkeys(word for _, word in heard)
    for block in Levenshtein.opcodes([plain for plain, _ in truth], [plain for plain, _ in heard]):
        for step in range(block.dest_end - block.dest_start if block.tag == "equal" else 0):
            speakers[heard[block.dest_start + step][1]] = truth[block.src_start + step][1]
    return speakers


def signs_and_truths(excerpts: Sequence[Excerpt], *, twice: bool) -> Iterator[tuple[dict[str, float], bool]]:
    for excerpt in excerpts:
        speakers = speakers_of_right_words(excerpt)
        for line, again in zip(excerpt.lines, excerpt.again, strict=True):
            for word, signs in zip(line.words, signs_of(line.words, again if twice else None), strict=True):
                if word in speakers:
                    yield signs, speakers[word] is not None


def fit_heard(excerpts: Sequence[Excerpt]) -> dict[str, float]:
    """Each word counts once as heard twice and once as not, since an original may be offline."""
    signs, truths = zip(*signs_and_truths(excerpts, twice=True), *signs_and_truths(excerpts, twice=False), strict=True)
    model = LogisticRegression(C=10, fit_intercept=False).fit([list(each.values()) for each in signs], truths)
    return dict(zip(signs[0], model.coef_[0].round(3).tolist(), strict=True))


def fit_doubtful(excerpts: Sequence[Excerpt]) -> float:
    judged = [pair for excerpt in excerpts for pair in speakers_of_right_words(excerpt).items()]
    confidence, is_right = np.array([(word.confidence, speaker is not None) for word, speaker in judged]).T
    limits = np.arange(0.2, 0.9, 0.05).round(2).tolist()
    poor = [limit for limit in limits if is_right[confidence < limit].mean() <= RIGHT_AMONG_DOUBTFUL]
    return float(max(poor, default=limits[0]))
