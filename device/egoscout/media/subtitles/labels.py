"""The "Name:" or "[Name]" before a row of subtitles, and whether the file gives reason to take it for a speaker."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

_LABEL = re.compile(
    r"[\[(](?P<bracketed>[^\[\]()]{1,60})[\])] ?(?P<colon>:?) ?"
    r"|(?P<bare>[^\s:\uff1a\[\"(][^:\uff1a!?\"]{0,59}?) ?(?::(?: |$|(?=[^\W\d]))|\uff1a ?)"
)
_ASIDE = re.compile(r" ?[(\[][^()\[\]]*[)\]]$")
_PARTICLE = re.compile(r"d[aeiou]s?|del|della|de[nr]|v[ao]n|la|le|al|el|bin|ter|y|and|of")
# These are spelled just as names are, so only their meaning sets them apart.
_HEADING = re.compile(
    r"(?i)(?:note|nb|ps|warning|caution|attention|important|remind|reminder|remember|to ?-?do|tip|hint|update|example"
    r"|step|part|chapter|scene|day|item|list|rule|title|subject|topic|summary|agenda|question|answer|problem|result"
    r"|ingredient|total|price|date|time|location|address|password|code|status|error|source|subtitle|translation"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day)s?"
    r"|today|tomorrow|at|by|from|until|first|second|third|next|then|finally|also|now|look|listen|yes|no|ok|okay|fyi"
)
_SOUND = re.compile(
    r"(?i)music|applause|laughter|silence|noise|static|inaudible|unintelligible|indistinct|crosstalk|blank_audio|pause"
    r"|(?:laugh|chuckl|giggl|sigh|cough|gasp|groan|grunt|scream|shout|whisper|sob+|sniff|cheer|clear|knock|beep|bark"
    r"|slam+|ring|sing|play|open|clos|speak)(?:e|e?s|ing)?"
)


@dataclass(frozen=True, slots=True)
class Label:
    name: str
    rest: str
    """The row without its label."""
    has_colon: bool

    @property
    def person(self) -> str:
        """The name without an aside, as in "JOHN (on phone)", and in one letter case."""
        return _ASIDE.sub("", self.name).casefold()

    @property
    def is_capitalised(self) -> bool:
        first, *others = _ASIDE.sub("", self.name).split()
        return not first.islower() and all(not word.islower() or _PARTICLE.fullmatch(word) for word in others)


def label_of(text: str) -> Label | None:
    """What could be a speaker's name at the start of a row."""
    if not (found := _LABEL.match(text)):
        return None
    name = (found["bracketed"] or found["bare"]).strip()
    label = Label(name, text[found.end() :], has_colon=bool(found["bare"] or found["colon"]))
    words = re.findall(r"[^\s,.]+", label.person)
    if not 1 <= len(words) <= 5 or not name[0].isalpha() or re.search(r"\d:|\w{5}\. ", name):
        return None
    if _HEADING.fullmatch(words[0]) or _HEADING.fullmatch(words[-1]) or _HEADING.fullmatch(label.person):
        return None
    return None if not label.has_colon and any(map(_SOUND.fullmatch, words)) else label


@dataclass(frozen=True, slots=True)
class Use:
    """One place where a label stands before some words."""

    label: Label
    words: str
    cue: int
    mark: str
    """The dash or >> before the label, if any."""


def speakers_among(uses: Sequence[Use], cue_count: int) -> set[str]:
    """The `person` of each label that names a speaker."""
    # Before a number, as in "Width: 30", a label is no sign of a speaker.
    named = [use for use in uses if use.label.is_capitalised and not use.words[0].isdigit()]
    before_sentences = [use for use in named if not use.words[0].islower()]
    speakers = {use.label.person for use in named if _is_conventional(use)}
    speakers |= _recurring(before_sentences)
    if _share(named, cue_count) >= 0.5 and len(named) > 1:
        speakers |= {use.label.person for use in named}
    elif _share(before_sentences, cue_count) >= (0.2 if len(before_sentences) > 1 else 0.5):
        speakers |= {use.label.person for use in before_sentences}
    # A meeting's transcript labels every cue, with whatever people typed as their names.
    with_colons = [use for use in uses if use.label.has_colon]
    with_words = [use for use in with_colons if not use.words[0].isdigit()]
    if _share(with_colons, cue_count) >= 0.9 and (speakers or _recurring(with_words)):
        speakers |= {use.label.person for use in with_colons if len(use.label.person.split()) <= 2}
        speakers |= _recurring(with_colons)
    return speakers


def _is_conventional(use: Use) -> bool:
    """As captioners write a speaker: ">> Name:", "- Name:", "NAME:" or "Speaker 2:"."""
    name = _ASIDE.sub("", use.label.name)
    is_marked = use.mark.startswith(">>") or (bool(use.mark) and not use.words[0].islower())
    # Where everything is in capitals, "I TOLD HIM:" is too.
    stands_out = name.isupper() and (not use.words.isupper() or len(name.split()) <= 2)
    return bool(re.fullmatch(r"(?i)speaker[ _]?\w{1,2}", name)) or (use.label.has_colon and (is_marked or stands_out))


def _recurring(uses: Sequence[Use]) -> set[str]:
    return {person for person, count in Counter(use.label.person for use in uses).items() if count > 1}


def _share(uses: Sequence[Use], cue_count: int) -> float:
    return len({use.cue for use in uses}) / max(cue_count, 1)
