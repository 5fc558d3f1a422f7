"""A wearer in a shared house whose days are densely narrated, so that every question has many near matches."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import cache
from importlib.resources import files
from typing import Any

import tomli

from egoscout.evaluation.questions import Question
from egoscout.time import Span
from egoscout_training.households.household import Household

_HOUSEMATES, _ACTIVITIES, _DAYS_ASKED_ABOUT = 5, 5, 4
_ACTIVITY_HOURS = (9, 13, 17)
# An activity is filmed in stretches minutes apart, so that landing just anywhere in it does not count as a hit.
_STRETCHES, _LINES_A_STRETCH = 3, 23
_LINE_WEIGHTS = {
    "aside": 22, "small talk": 12, "used": 15, "handed": 13, "put": 14, "helped": 6, "suggested": 6, "paused": 4,
    "liked": 4, "planned": 4,
}  # fmt: skip
_ASKED_EACH_DAY = (
    "used", "used", "handed", "handed", "helped", "suggested", "put", "put", "paused", "paused", "liked", "planned",
)  # fmt: skip
_OCCASIONS = {"the first time": 0, "the last time": -1}
_LETTERS = "ABCD"


@dataclass(frozen=True)
class _Matter:
    """Something that comes up again and again, such as being handed the tape. `who` is set if it is one person's."""

    relation: str
    topic: tuple[str, ...]
    who: str | None = None


@dataclass(frozen=True)
class _Fact:
    """One occasion of a matter. `value` is the person, place, deed or taste that a question asks for."""

    matter: _Matter
    value: str
    at: datetime


def invent_narrated(seed: str, days: int, zone: tzinfo) -> Household:
    """Each evening brings twelve questions about matters that came up in the last few days."""
    chance = random.Random(f"narrated {seed}")
    # The milliseconds keep two households apart even where their dates overlap.
    shift = timedelta(days=chance.randrange(7 * 365), milliseconds=chance.randrange(1000))
    first_day = datetime(2018, 1, 1, tzinfo=zone) + shift
    names = chance.sample(_wording()["names"], _HOUSEMATES)
    activities = chance.sample(_wording()["activities"], _ACTIVITIES)
    lines: list[dict[str, Any]] = []
    questions: list[Question] = []
    history: dict[_Matter, list[_Fact]] = defaultdict(list)
    asked: set[_Fact] = set()
    for day in range(days):
        midnight = first_day + timedelta(days=day)
        for hour, activity in zip(_ACTIVITY_HOURS, chance.sample(activities, len(_ACTIVITY_HOURS)), strict=True):
            start = midnight + timedelta(hours=hour, seconds=chance.randrange(2 * 3600))
            for line, fact in _narrate(activity, names, start, chance):
                lines.append(line)
                if fact:
                    history[fact.matter].append(fact)
        asked_at = midnight.replace(hour=21, minute=chance.randrange(60), microsecond=0)
        letters = chance.sample(_LETTERS * 3, len(_ASKED_EACH_DAY))
        for relation, letter in zip(_ASKED_EACH_DAY, letters, strict=True):
            if question := _ask(relation, letter, history, asked, asked_at, chance):
                questions.append(question)
    return Household(lines, questions)


@cache
def _wording() -> dict[str, Any]:
    return tomli.loads((files("egoscout_training.households") / "wording" / "narrated.toml").read_text("utf-8"))


def _narrate(
    activity: dict[str, Any], names: Sequence[str], at: datetime, chance: random.Random
) -> Iterator[tuple[dict[str, Any], _Fact | None]]:
    yield _line(at - timedelta(seconds=3), at, activity["opening"], None), None
    for _ in range(_STRETCHES):
        for sort in chance.choices(list(_LINE_WEIGHTS), list(_LINE_WEIGHTS.values()), k=_LINES_A_STRETCH):
            end, who = at + timedelta(seconds=chance.randint(2, 4)), chance.choice(names)
            if sort in ("aside", "small talk"):
                template = chance.choice(_wording()["asides" if sort == "aside" else "small_talk"])
                text = template.format(who=who, thing=chance.choice(activity["things"])[0])
                yield _line(at, end, text, None if sort == "aside" else who), None
            else:
                fact, relation = _invent_fact(sort, activity, who, at, chance), _wording()["relations"][sort]
                text = chance.choice(relation["lines"]).format(subject=fact.matter.topic[0], value=fact.value)
                yield _line(at, end, text, who if relation.get("spoken") else None), fact
            at = end
        at += timedelta(seconds=chance.randint(240, 900))


def _invent_fact(relation: str, activity: dict[str, Any], who: str, at: datetime, chance: random.Random) -> _Fact:
    wording = _wording()
    if relation in ("liked", "planned"):
        theme = chance.choice(wording["likes" if relation == "liked" else "plans"])
        return _Fact(_Matter(relation, tuple(theme["topic"]), who), chance.choice(theme["values"]), at)
    topics, values = {
        "used": (activity["things"], [who]),
        "handed": (activity["things"], [who]),
        "put": (activity["things"], wording["places"]),
        "helped": (activity["tasks"], [who]),
        "suggested": (activity["ideas"], [who]),
        "paused": (wording["breaks"], wording["deeds"]),
    }[relation]
    return _Fact(_Matter(relation, tuple(chance.choice(topics))), chance.choice(values), at)


def _line(start: datetime, end: datetime, text: str, speaker: str | None) -> dict[str, Any]:
    kind = "speech" if speaker else "caption"
    return {"start": start.isoformat(), "end": end.isoformat(), "kind": kind, "text": text, "speaker": speaker}


def _ask(
    relation: str,
    letter: str,
    history: dict[_Matter, list[_Fact]],
    asked: set[_Fact],
    asked_at: datetime,
    chance: random.Random,
) -> Question | None:
    """A question whose right choice has the given letter. Its fact is added to `asked`, so as to be asked once."""
    related = [facts for matter, facts in history.items() if matter.relation == relation]
    recent = [facts for facts in related if (asked_at - facts[-1].at).days < _DAYS_ASKED_ABOUT]
    chance.shuffle(recent)
    # Matters that came up more than once go first, because their other occasions are the near matches.
    for facts in sorted(recent, key=lambda facts: len(facts) == 1):
        fact, time = _pick_occasion(facts, asked_at, chance)
        wrong = _wrong_choices(fact, facts, related, chance)
        if fact in asked or len(wrong) < len(_LETTERS) - 1:
            continue
        asked.add(fact)
        wrong.insert(_LETTERS.index(letter), fact.value)
        choices = tuple(choice[0].upper() + choice[1:] for choice in wrong)
        wording = _wording()["relations"][relation]
        subject = _refer_to(fact.matter, chance)
        text = chance.choice(wording["questions"]).format(subject=subject, time=time, who=fact.matter.who)
        evidence = Span(fact.at.timestamp(), fact.at.timestamp())
        return Question("", text, choices, asked_at, letter, (evidence,), wording["kind"])
    return None


def _pick_occasion(facts: Sequence[_Fact], asked_at: datetime, chance: random.Random) -> tuple[_Fact, str]:
    """One of the facts, and the words that single it out."""
    if facts[0].matter.relation == "put" and len(facts) > 1 and chance.random() < 0.3:
        return facts[-2], "the time before last"
    time, index = chance.choice(list(_OCCASIONS.items()))
    day, days_ago = chance.choice((("today", 0), ("yesterday", 1)))
    that_day = [fact for fact in facts if (asked_at.date() - fact.at.date()).days == days_ago]
    if len(that_day) > 1 and chance.random() < 0.5:
        return that_day[index], f"{time} {day}"
    return facts[index], time


def _wrong_choices(
    right: _Fact, facts: Sequence[_Fact], related: Sequence[Sequence[_Fact]], chance: random.Random
) -> list[str]:
    """Up to three, all from the timeline: first the matter's other occasions, then the same topic's, then any."""
    same_topic = [fact for each in related if each[0].matter.topic == right.matter.topic for fact in each[-8:]]
    # A taste in music is no believable answer about food.
    others = [] if right.matter.who else [fact for each in related for fact in each[-8:]]
    near = [*facts[:4], *facts[-8:]]
    values = (fact.value for group in (near, same_topic, others) for fact in chance.sample(group, len(group)))
    wrong = [value for value in dict.fromkeys(values) if value != right.value][: len(_LETTERS) - 1]
    return chance.sample(wrong, len(wrong))


def _refer_to(matter: _Matter, chance: random.Random) -> str:
    """Mostly by its own name, if that fits a question's grammar, and otherwise loosely."""
    name, *loose = matter.topic
    name_fits = matter.relation not in ("paused", "liked", "planned")
    return name if name_fits and chance.random() < 0.75 else chance.choice(loose)
