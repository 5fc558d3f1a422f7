"""Which way a feature may count, where that is known beforehand. Its size is always fitted.

Many features overlap, so a free fit can trade one against another and learn that a missing word is a good sign. That
scores well on the fitted wearers and badly on a new one.
"""

SPEAKS_FOR = {
    # How well the line or the frame matches.
    "relevance", "relevance above zero", "behind the best line", "above the usual line", "meaning", "rank",
    "behind the best hit", "above the usual hit", "words in the line", "words in the exhibit", "words around",
    "words in the clause", "words in the sentence", "words in the source", "thing in the line",
    "rarest word in the exhibit", "has the wanted value", "names the state", "sets the state", "promise by the doer",
    "age, for the first time", "thing's likeness", "least likeness", "mean likeness", "question", "question's words",
    "behind the best frame", "above the usual frame", "moment", "presence", "stands out", "ahead of other days",
    # What the reader makes of it.
    "likelihood", "likelihood a word", "belief", "of the wanted sort", "says no",
    # That a later line changes it.
    "listed", "repairs", "same sort of value", "same voice and sort", "repairs with that sort",
    "repairs in the same voice", "negates soon in the same voice", "opens with no", "ends with a bare value",
    "names the old reply", "words of the old line", "like the old line", "a thing's place, and names it",
    # The final reply.
    "draft", "first draft", "replaced draft", "replacement", "agreement",
    # Choices.
    "acts", "speaks", "holds the time", "nearest time", "in view", "meaning near", "words near", "words further off",
    "the reader's pick", "found with the question",
    # Lists.
    "commits", "says so", "assents", "commits when asked", "for someone", "to someone", "seen", "seen arriving",
    "an arrival near", "has a time",
}  # fmt: skip

SPEAKS_AGAINST = {
    "words never recorded", "a thing not in the line", "thing missing around", "thing named only elsewhere",
    "thing never recorded", "named person absent", "broadcast", "promise by another", "age, for the last time",
    "at another hour", "state not named", "negation elsewhere", "refusal", "refusal's share", "repeats the question",
    "not in the exhibit", "of another sort", "no such value", "unrelated", "a state, and hours since",
    "later draft", "later line", "rival", "likelier moment", "a call near", "changed by that voice",
    "changed in like words", "another of its kind", "another day from that voice", "past tense",
    "a day beyond it fits",
}  # fmt: skip


def bounds_of(feature: str) -> tuple[float | None, float | None]:
    name = feature.removeprefix("source: ")
    return 0 if name in SPEAKS_FOR else None, 0 if name in SPEAKS_AGAINST else None
