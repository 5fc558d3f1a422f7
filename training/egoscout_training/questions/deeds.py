"""Reading a caption such as "I put the keys in the bowl" or "rinsing mug" as a verb, a thing and a place."""

import re
from dataclasses import dataclass

from egoscout.search.words import content_words, stem

_VERBS = """
    add adjust boil bring carry charge check chop clean close cook crack cut drain drink drop dry eat empty feed fill
    fix flip fold fry get grab grate hang heat hold knead lather leave lift lock mix move open pack peel pick place
    plug pour press put read remove rinse roll scoop scrape scrub season serve set shake slice soak spray spread
    sprinkle squeeze stir store sweep switch take taste throw turn unlock unpack unwrap use wash water wear weigh wipe
    wrap write
""".split()  # noqa: SIM905
_IRREGULAR = {
    "ate": "eat", "brought": "bring", "drank": "drink", "dried": "dry", "fed": "feed", "fried": "fry", "got": "get",
    "held": "hold", "hung": "hang", "left": "leave", "shook": "shake", "swept": "sweep", "threw": "throw",
    "took": "take", "wore": "wear", "wrote": "write", "added": "add", "adding": "add",
}  # fmt: skip
_BY_STEM = {stem(verb): verb for verb in _VERBS}
_PLACING = frozenset({"put", "place", "leave", "hang", "store", "set", "drop"})
_NOUN = r"(?:(?:the|a|an|my|some) )?([a-z]+(?: [a-z]+){0,2}?)"
_DEED = re.compile(
    r"(?:i(?:'m| am| was)? )?(?:(?:still|continue|keep|then) )?([a-z]+)(?: (up|down|on|off|out|back|away))? "
    rf"{_NOUN}(?: (into|in|onto|on|under|with|from|to) {_NOUN})?"
)
_NOT_NOUNS = frozenset({"up", "down", "off", "out", "back", "away", "onto", "over", "around", "under", "inside"})


@dataclass(frozen=True)
class Deed:
    verb: str
    particle: str
    thing: str
    preposition: str
    place: str

    @property
    def action(self) -> str:
        return f"{self.verb} {self.particle or 'down' * (self.verb in ('put', 'set') and not self.place)}".strip()

    @property
    def phrase(self) -> str:
        """A placing makes no sense without its place; any other deed is asked about without it."""
        return f"{self.action} the {self.thing}" + f" {self.preposition} the {self.place}" * (
            self.is_placing and bool(self.place)
        )

    @property
    def is_placing(self) -> bool:
        return self.verb in _PLACING


def read_deed(caption: str) -> Deed | None:
    if not (parts := _DEED.fullmatch(caption.lower().rstrip(". "))):
        return None
    word, particle, thing, preposition, place = parts.groups("")
    nouns = f"{thing} {place}".split()
    verb = _IRREGULAR.get(word) or _BY_STEM.get(stem(word))
    if not verb or content_words(" ".join(nouns)) != nouns or _NOT_NOUNS.intersection(nouns):
        return None
    return Deed(verb, particle, thing, preposition.removesuffix("to") or preposition, place)
