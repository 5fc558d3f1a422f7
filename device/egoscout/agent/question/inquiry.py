"""What a question asks for, as far as its wording says."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from egoscout.agent.question.states import State, state_in
from egoscout.agent.question.values import DAY, Value
from egoscout.search.query import Order, read_order
from egoscout.search.when import When, read_when
from egoscout.search.words import terms
from egoscout.time import Span

Kind = Literal[
    "request", "summary", "promises", "visitors", "agenda", "sayings", "count", "company", "yes_no", "when", "who",
    "where", "what",
]  # fmt: skip
"""`when` asks when something happened. "When is my appointment?" asks for a time that was named, and is a `what`."""
Side = Literal["before", "after"]

_OPENING = r"(?:^|[,.?:] ?)"
_AUXILIARY = r"(?:did|do|does|have|has|had|is|are|am|was|were|will|would|can|could|should)(?:n't)?"
_ASKING_WORD = r"\b(?:what|which|when|where|who|whom|whose|why|how)\b"
_WHEN = rf"{_OPENING}(?:when\b(?! i | we )|(?:at |on |in )?(?:what|which) (?:time|day|date|month|year)\b|how long ago)"
_SAYING = r"(?:say|said|tell|told|ask|mention|recommend|suggest|advise|promise|offer|agree)"

_KINDS: tuple[tuple[Kind, str], ...] = (
    (
        "request",
        r"^(?:(?:please|can you|could you|will you),? )*(?:remind me (?:to|at|in|on|tomorrow)\b|"
        r"(?:set|add|call|phone|text|email|send|book|order|buy|play|cancel|delete|turn|switch|wake) "
        r"(?:a|an|the|my|me|on|off|some)\b)",
    ),
    ("count", rf"\bhow (?:often|many times|frequently) (?:{_AUXILIARY} (?:i|we) usually|did|have|had|was|were)\b"),
    ("company", r"\bwho (?:else )?(?:was|were|is) (?:i |we )?(?:there|with|present|nearby|around)\b"),
    ("when", rf"{_WHEN}.*?\b(?:did|was|were|have i|had|has|usually|normally|typically)\b"),
    ("who", r"\b(?:who|whom|whose)\b"),
    ("where", rf"{_OPENING}(?:where|wh(?:at|ich) (?:room|place))\b"),
)
_WANTED: tuple[tuple[str, frozenset[Value]], ...] = (
    (r"\bwhat time\b", frozenset({"clock"})),
    (r"\bwh(?:at|ich) (?:day|date|month|year)\b", frozenset({"day"})),
    (_WHEN, frozenset({"day", "clock"})),
    (r"\bhow (?:many|much|long|old|far|often)\b", frozenset({"number"})),
    (r"\bwh(?:at|ich)(?:'s| is| was)? (?:[\w']+ ){0,4}number\b", frozenset({"number"})),
    (r"\bwho(?:m|se)?\b|\b(?:name|called)\b", frozenset({"name"})),
)
# Words that ask for an account of some time, and name nothing in it.
_FILLER = frozenset(
    """
    video clip happen happened happens next immediately summarise summarize summary recap day week tell give go going
    went up far
    """.split()  # noqa: SIM905
)
_VISITING = r"visit\w*|c[ao]mes?|(?:drop|pop|stop|call)\w*|a?round|over|see|house|home|flat|door|any\w*"
_PLANNING = r"plan(?:s|ned|ning)?|schedul(?:es?|ed|ing)|supposed"
_ARRANGING = rf"{_PLANNING}|happening|coming|going|up|calendar|diary|agenda|appointments|booked|lined|due"
_PROMISING = r"\b(?:promis\w+|offer\w*|agree\w*|commit(?:s|ted|ments?)?|volunteer\w*)\b|\b(?:say|said|tell|told) .*'d\b"
_PLAN = rf"\b(?:{_PLANNING}|will|going to|should|(?:want|need|intend)(?:s|ed|ing)?|have to)\b|'d\b|'ll\b"
# Will is also a name and a paper, and what is put somewhere is no intention.
_OWNED = r"(?:the|my|his|her|our)"
_ONLY_LOOKS_LIKE_A_PLAN = (
    r"(?:(?<=[a-z] )Will|(?i:\b(?:did|was|has|had|with|to|from) will))\b(?! (?i:i|we)\b)|"
    rf"(?i:\b{_OWNED} will\b|\bwill's|(?<=\bwhere) (?:did|was|were) .*\b{_OWNED} (?:\w+ )?(?:plan|schedule)s?\b)"
)
_PAST = r"\b(did|was|were|had|have i|has|\w{3,}ed|came|went|left|put|took|said|saw|made|bought|gave|summar\w+|recap)\b"


@dataclass(frozen=True)
class Inquiry:
    """`topic` is the question without its time words. With `side`, it is the event next to which the answer lies."""

    question: str
    choices: tuple[str, ...]
    now: datetime
    when: When
    topic: str
    kind: Kind
    order: Order
    side: Side | None
    is_habit: bool
    is_bounded: bool
    """Whether only the named time can hold the answer."""
    context: str = ""
    """For a follow-up, a sentence that says what it goes on from."""

    @property
    def horizon(self) -> float:
        return self.now.timestamp()

    @property
    def scope(self) -> Span:
        return (self.when.span if self.is_bounded else Span()).within(Span(end=self.horizon))

    @property
    def wanted(self) -> frozenset[Value]:
        """The sorts of value that can answer it. Empty where any phrase can."""
        return next((values for pattern, values in _WANTED if self._has(pattern)), frozenset())

    @property
    def is_a_list(self) -> bool:
        return self.kind in ("summary", "promises", "visitors", "agenda", "sayings")

    @property
    def names(self) -> list[str]:
        return re.findall(r"(?<=\w )[A-Z][a-z]+", re.sub(DAY, "", self.topic, flags=re.IGNORECASE))

    @property
    def counted(self) -> str:
        """What a count is of, such as "cups of tea". Empty for "how many times"."""
        found = re.search(rf"(?i)\bhow many (?!times\b)(.+?)(?= {_AUXILIARY} |\W*$)", self.topic)
        return found[1] if found and self.kind == "count" else ""

    @property
    def is_about_the_wearer(self) -> bool:
        return self._has(r"\b(i|me|my|we|us|our)\b")

    @property
    def is_about_the_present(self) -> bool:
        """Whether it asks how things stand, so that a later word can change the answer."""
        return self.order == "last" or not self._has(r"\b(did|was|were|had)\b")

    @property
    def has_several_answers(self) -> bool:
        """As "Which books has Nora read?" and "Where have I been swimming?" do."""
        plural = r"^wh(?:at|ich) (?:\w+ ){0,3}\w+[^s\W]s (?:has|have|does|do|did|are|were)\b"
        return not self.wanted and self._has(rf"{plural}|^(?:what|where) (?:has|have) \w+ (?:been|\w+ed|done|made)\b")

    @property
    def is_about_a_colour(self) -> bool:
        return self._has(r"\bwh(?:at|ich)(?:'s| is| was)? (?:the )?colou?r\b")

    @property
    def is_about_a_promise(self) -> bool:
        return self._has(_PROMISING)

    @property
    def doer(self) -> str:
        """Whose deed or words it asks about: "i", another word in the subject's place, or nothing."""
        # In "Has Nora's card been posted?" Nora is an owner, and in "Has Nora been paid?" she does nothing either.
        subject = r"(?:the )?(?:(?:dr|mrs?|ms)\.? )?(?!(?:dr|mrs?|ms|the)\b)(\w+)\b(?!'s| been \w+(?:ed|en|d|t)\b)"
        found = re.search(rf"(?i)\b{_AUXILIARY} {subject}", self.topic)
        doer = found[1].lower() if found else ""
        return "i" if doer == "we" or (self.counted and not doer) or self._has(r"\bwas it (me|i)\b") else doer

    @property
    def is_about_words(self) -> bool:
        """Whether it asks what the doer said, so that nobody else's words will do."""
        return self.kind != "yes_no" and bool(self.doer) and self._has(rf"\b{re.escape(self.doer)} (?:\w+ )?{_SAYING}")

    @property
    def words(self) -> list[str]:
        """What to look for in a line. Nobody says "say" when they say something."""
        return [term for term in terms(self.topic) if not (self.is_about_words and re.match(_SAYING, term))]

    @property
    def state(self) -> State | None:
        """The state that a yes/no question names, as in "Did I lock the shed?"."""
        return state_in(self.topic) if self.kind == "yes_no" else None

    @property
    def is_about_a_state(self) -> bool:
        """Whether only the last change counts.

        "Did I turn off the hob?" wants to know that it is off. "Did I open the window?" stays true once it is shut.
        """
        if self.kind != "yes_no":
            return False
        if self._has(r"^\W*(\w+,? )?(is|are)\b"):
            return True
        is_a_deed = self._has(r"\b(did|have) (i|we)\b(?! (leave|left))")
        return self.state is not None and (self.state.is_at_rest or not is_a_deed)

    @property
    def as_yes_or_no(self) -> str:
        """ "When did I feed the cat?" as "Did I feed the cat?"."""
        found = re.search(rf"(?i)\b{_AUXILIARY} .*", self.topic)
        asked = (found[0] if found else "did I have" if self.counted else self.topic).rstrip("?!. ")
        return f"{asked[:1].upper()}{asked[1:]}{f' any {self.counted}' if self.counted else ''}?"

    def _has(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.question, re.IGNORECASE))


def read_inquiry(question: str, choices: tuple[str, ...], now: datetime, *, one_video: bool = False) -> Inquiry:
    question = _direct(question)
    lowered, when = question.lower(), read_when(question, now)
    is_plan = bool(re.search(_PLAN, re.sub(_ONLY_LOOKS_LIKE_A_PLAN, "", question).lower()))
    when = When(question) if one_video else when
    is_habit = bool(re.search(r"\b(usual(ly)?|normally|typically|always|most often|tend to|habit\w*)\b", lowered))
    kind, topic = _kind_of(lowered), re.sub(r" ([?,.])", r"\1", when.rest)
    if not (choices or one_video):
        kind = _kind_of_list(question, topic, when) or kind
    if is_plan and kind != "promises":
        # A plan for tonight was made at some other time, and "tonight" may be the very word that was said.
        when, topic = When(question), question
    side: Side | None = None
    if parts := re.match(r"(?i)(.*?)\b((?:right|just|immediately|straight) )?(after|before) (.*\w.*)", topic):
        asks_for_a_deed = re.search(r"(?i)\b(what|where)\b.*\b(do|doing|go|happen\w*)\b", parts[1])
        if asks_for_a_deed and terms(parts[4]) and (parts[2] or _FILLER.issuperset(terms(parts[1]))):
            topic, side, kind = parts[4], "after" if parts[3].lower() == "after" else "before", "what"
    if kind in ("what", "where") and not (side or is_plan) and _FILLER.issuperset(terms(topic)):
        kind = "summary"
        if not (when.phrase or is_habit or one_video or "week" in lowered):
            when = replace(read_when("today", now), rest=topic)
    names_one_time = when.span != Span() and read_when(when.rest, now).span == Span()
    return Inquiry(
        question=question,
        choices=choices,
        now=now,
        when=when,
        topic=topic or question,
        kind=kind,
        order=None if is_habit else read_order(topic),
        side=side,
        is_habit=is_habit,
        is_bounded=names_one_time
        and (kind in ("summary", "count") or bool(re.search(_PAST, lowered)))
        and kind != "agenda",
    )


def _direct(question: str) -> str:
    """Without the polite opening of "Can you tell me where I left my keys?", which would make it a yes/no question."""
    polite = r"(?:(?:please|can you|could you|do you),? )*(?:tell me|remind me|know|remember|recall),? "
    return re.sub(rf"(?i)^{polite}(?={_ASKING_WORD})", "", question.replace("\u2019", "'"))


def _kind_of_list(question: str, topic: str, when: When) -> Kind | None:
    """A question asks for a list when it names nothing but people and a time."""
    unnamed = re.sub(r"(?<=\w )[A-Z][a-z]+(?:'s)?", "", re.sub(DAY, "", topic, flags=re.IGNORECASE))
    words, lowered = set(terms(unnamed)), question.lower()

    def names_only(pattern: str) -> bool:
        return all(re.fullmatch(pattern, word) for word in words)

    if re.search(r"^wh(?:at|ich)\b|\bany promises\b", lowered) and re.search(_PROMISING, lowered):
        return "promises" if names_only(rf"(?:{_SAYING}|promis|commit|volunteer|ma[dk]e|people)\w*") else None
    if re.search(r"\b(?:who|any(?:one|body)|visitors)\b", lowered) and words and names_only(_VISITING):
        return "visitors"
    is_ahead = re.match(r"(?:what(?:'s| is| do| have| am| are)|(?:do|have) i|is there|anything)\b", lowered)
    if is_ahead and names_only(_ARRANGING) and re.search(DAY, lowered) and not re.search(r"\b(?:done|last)\b", lowered):
        return "agenda"
    if counted := re.match(
        r"how many (?!times\b)(?:[\w'-]+ ?){1,4}?(?:\b(?:did|have) (?:i|we) (\w+).*)?\W*$", topic.lower()
    ):
        is_bare = counted[1] is None and not re.search(rf"\b{_AUXILIARY}\b", topic.lower())
        is_used_up = counted[1] in ("have", "had", "drink", "drunk", "eat", "eaten", "take", "taken", "smoke", "smoked")
        return "count" if is_bare or is_used_up or (counted[1] and when.phrase) else None
    return None


def _kind_of(lowered: str) -> Kind:
    if re.match(_KINDS[0][1], lowered):
        return "request"
    if re.match(rf"(?:(?:and|so|but|ok|okay|well),? )*{_AUXILIARY} ", lowered) and " or " not in lowered:
        return "yes_no"
    return next((kind for kind, pattern in _KINDS if re.search(pattern, lowered)), "what")
