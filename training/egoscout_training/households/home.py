"""An invented wearer's life at home: deeds, belongings, appointments and talk, with the traps that they set."""

import random
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo

from egoscout.evaluation.questions import Question
from egoscout_training.households.home_calendar import Calendar
from egoscout_training.households.home_story import play_scene, tell_story
from egoscout_training.households.home_wording import draw_values, read_wording, subjects_of
from egoscout_training.households.household import Household

_FIRST_YEAR, _DAYS_TO_START_IN = 2021, 6 * 365
_CHAPTER_DAYS = 4
_ASIDES_A_DAY = 6
_CAST_SIZE = 9


def invent_home(seed: str, days: int, zone: tzinfo) -> Household:
    """Life goes in chapters of a few days. A storyline ends within its chapter, and has its subject to itself."""
    chance = random.Random(f"home {seed}")
    first = datetime(_FIRST_YEAR, 1, 1, tzinfo=zone) + timedelta(days=chance.randrange(_DAYS_TO_START_IN))
    midnights = [first + timedelta(days=day) for day in range(days)]
    used: set[str] = set()
    stories = [
        story
        for day in range(0, days, _CHAPTER_DAYS)
        for story in _chapter(Calendar(midnights[day : day + _CHAPTER_DAYS], chance), used, chance)
    ]
    return Household(
        sorted((line for story in stories for line in story.lines), key=lambda line: line["start"]),
        sorted((question for story in stories for question in story.questions), key=lambda each: each.asked_at),
    )


def _chapter(calendar: Calendar, used: set[str], chance: random.Random) -> Iterator[Household]:
    """`used` holds the subjects of earlier chapters, and gains this one's."""
    days = len(calendar.days)
    cast = chance.sample(read_wording("subjects")["names"].split(), _CAST_SIZE)
    for name, family in read_wording("plots").items():
        subjects = subjects_of(name)
        subjects.sort(key=lambda subject: (str(subject) in used, chance.random()))
        plots = [plot for plot in family["plots"] if plot.get("days_needed", 1) <= days]
        for subject in subjects[: int(family["a_day"] * days + chance.random())]:
            fields = subject | dict(zip("abcd", chance.sample(cast, 4), strict=True))
            if pool := subject.get("values", family.get("values")):
                fields |= draw_values(pool, chance)
            story = tell_story(chance.choice(plots), fields, calendar, chance)
            if str(subject) in used:
                story = replace(story, questions=[_limited_to(calendar, each) for each in story.questions])
            used.add(str(subject))
            yield story
    for start in calendar.book(_ASIDES_A_DAY * days):
        yield Household(play_scene("aside", {"a": chance.choice(cast)}, start, chance).lines, [])


def _limited_to(calendar: Calendar, question: Question) -> Question:
    """A long life runs out of subjects, and what an earlier chapter said of one must not change the answer."""
    first, text = calendar.days[0], question.text
    return replace(question, text=f"Counting only from {first.day} {first:%B} on, {text[0].lower()}{text[1:]}")
