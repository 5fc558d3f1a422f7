"""Telling one storyline: its scenes as timeline lines, and the questions that they settle."""

import random
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from egoscout.evaluation.questions import Question
from egoscout.time import Span
from egoscout_training.households.home_calendar import Calendar
from egoscout_training.households.home_wording import capitalised, filled, read_wording
from egoscout_training.households.household import Household

_OPTIONAL_SCENE_SHARE = 0.75
_MARGIN = timedelta(minutes=1)


@dataclass
class Scene:
    start: datetime
    end: datetime
    lines: list[dict[str, Any]] = field(default_factory=list)
    proof: list[Span] = field(default_factory=list)


def tell_story(plot: dict[str, Any], fields: dict[str, str], calendar: Calendar, chance: random.Random) -> Household:
    names = [name.lstrip("?") for name in plot["scenes"] if name[0] != "?" or chance.random() < _OPTIONAL_SCENE_SHARE]
    starts = calendar.book(len(names))
    scenes = {name: play_scene(name, fields, start, chance) for name, start in zip(names, starts, strict=True)}
    questions = [_question(ask, scenes, fields, calendar, chance) for ask in plot["asks"]]
    return Household([line for scene in scenes.values() for line in scene.lines], questions)


def play_scene(name: str, fields: dict[str, str], start: datetime, chance: random.Random) -> Scene:
    scene = Scene(start, start)
    turns = filled(_template("scenes", name, chance), fields, chance).split(" / ")
    for turn in turns:
        speaker, _, text = turn.lstrip("*").rpartition(": ")
        scene.end = start + timedelta(seconds=2 + len(text.split()) // 4)
        scene.lines.append(
            {
                "start": start.isoformat(),
                "end": scene.end.isoformat(),
                "kind": "speech" if speaker else "caption",
                "text": capitalised(text),
                "speaker": speaker or None,
            }
        )
        if turn.startswith("*") or len(turns) == 1:
            scene.proof.append(Span(start.timestamp(), scene.end.timestamp()))
        start = scene.end + timedelta(seconds=chance.randint(1, 3))
    return scene


def _question(
    ask: dict[str, str], scenes: dict[str, Scene], fields: dict[str, str], calendar: Calendar, chance: random.Random
) -> Question:
    proof = scenes[ask["proof"]] if "proof" in ask else None
    fields = {**fields, "a": fields[ask.get("about", "a")]}
    if proof:
        others = [day for day in calendar.days if day.date() != proof.start.date()] or calendar.days
        fields |= {"day": f"{proof.start:%A}", "other_day": f"{chance.choice(others):%A}"}
    template = _template("questions", ask["wording"], chance)
    # A day can only be said to have passed without the deed once it is over.
    asked_at = calendar.end if "{other_day}" in template else _time_to_ask(ask.get("before"), scenes, calendar, chance)
    answers, wrong = (_phrases(filled(ask.get(key, ""), fields, chance)) for key in ("answers", "wrong"))
    text = capitalised(filled(template, fields, chance))
    return Question("", text, (), asked_at, None, tuple(proof.proof) if proof else (), ask["kind"], answers, wrong)


def _time_to_ask(before: str | None, scenes: dict[str, Scene], calendar: Calendar, chance: random.Random) -> datetime:
    """After every scene, or else in the gap just ahead of the scene named."""
    latest = scenes[before].start if before else calendar.end
    earliest = max(scene.end for scene in scenes.values() if scene.start < latest) + _MARGIN
    return (earliest + (latest - _MARGIN - earliest) * chance.random()).replace(microsecond=0)


def _template(section: str, name: str, chance: random.Random) -> str:
    templates: str = read_wording("sentences")[section][name]
    return chance.choice(templates.strip().splitlines())


def _phrases(listed: str) -> tuple[str, ...]:
    return tuple(listed.split(",")) if listed else ()
