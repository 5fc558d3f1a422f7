"""A wearer who has only silent footage, so that every answer must be seen and none can be read."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import partial
from pathlib import Path

import av
import numpy as np

from egoscout.evaluation.questions import Question
from egoscout.time import Span
from egoscout_training.households.drawings import PLACES, THINGS, colours_of, draw_scene
from egoscout_training.households.household import Household

CLIP_SECONDS, FRAME_RATE, FRAME_PIXELS = 6, 2, 320
_SWAY_PIXELS = 12
_CLIPS_A_DAY, _OWNED_THINGS, _LOOK_ALIKES, _DAYS_ASKED_ABOUT = 10, 15, 6, 4
_OTHER_NAMES = {
    "table": ("desk", "tabletop"), "shelf": ("shelves", "bookshelf"), "sink": ("basin",), "sofa": ("couch", "settee"),
    "grass": ("lawn",), "tiled floor": ("floor", "tiles"), "windowsill": ("sill", "window"), "bed": ("duvet",),
    "mug": ("cup",), "key": ("keys",), "glasses": ("spectacles", "eyeglasses"), "phone": ("smartphone",),
    "ball": ("football",), "T-shirt": ("shirt",), "toy car": ("car",), "pan": ("saucepan", "skillet"),
}  # fmt: skip
# Each is near enough to be found by a search for the other, yet nobody would call one by the other's name.
_RELATIVES = {
    "mug": ("teapot", "wine glass"), "teapot": ("mug", "toaster"), "key": ("padlock", "wallet"), "padlock": ("key",),
    "scissors": ("stapler", "knife"), "book": ("newspaper",), "bottle": ("wine glass", "corkscrew"),
    "umbrella": ("raincoat",), "apple": ("banana", "pear"), "banana": ("apple", "lemon"), "clock": ("calendar",),
    "glasses": ("binoculars",), "phone": ("headphones", "laptop"), "headphones": ("phone", "microphone"),
    "ball": ("tennis racket",), "hat": ("scarf",), "T-shirt": ("sock", "trousers"), "sock": ("glove", "T-shirt"),
    "candle": ("matchbox",), "spoon": ("fork", "whisk"), "fork": ("spoon", "knife"), "pan": ("spatula", "toaster"),
    "pencil": ("ruler", "paintbrush"), "hammer": ("screwdriver", "saw"), "flower": ("cactus", "watering can"),
    "toy car": ("toy plane", "teddy bear"),
}  # fmt: skip

Belonging = tuple[str, str]
"""A thing and its colour."""


@dataclass(frozen=True)
class Clip:
    start: datetime
    place: str
    things: tuple[Belonging, ...]

    @property
    def span(self) -> Span:
        return Span(self.start.timestamp(), self.start.timestamp() + CLIP_SECONDS)


def invent_footage(seed: str, days: int, zone: tzinfo) -> Household:
    """Each evening brings up to eight questions about the last few days."""
    clips = invent_clips(seed, days, zone)
    chance = random.Random(f"footage questions {seed}")
    drawn = sorted({thing for clip in clips for thing, _ in clip.things})
    questions: list[Question] = []
    asked: set[tuple[str, tuple[Span, ...]]] = set()
    for day in range(1, days + 1):
        past = clips[: day * _CLIPS_A_DAY]
        asked_at = past[-1].start.replace(hour=21, minute=chance.randrange(60))
        for ask in (_colour, _colour, _place, _place, _day, _beside):
            recent = [(clip, each) for clip in past[-_DAYS_ASKED_ABOUT * _CLIPS_A_DAY :] for each in clip.things]
            for clip, belonging in chance.sample(recent, len(recent)):
                question = ask(clip, belonging, past, asked_at, chance)
                if question and (question.kind, question.evidence) not in asked:
                    asked.add((question.kind, question.evidence))
                    questions.append(question)
                    break
        questions += _absent(drawn, asked_at, chance)
    return Household([], questions, partial(_film, clips))


def invent_clips(seed: str, days: int, zone: tzinfo) -> list[Clip]:
    """The same few belongings turn up again and again, and some have a twin in another colour."""
    chance = random.Random(f"footage {seed}")
    first_day = datetime(2018, 1, 1, 8, tzinfo=zone) + timedelta(days=chance.randrange(7 * 365))
    belongings = [
        (thing, colour)
        for index, thing in enumerate(chance.sample(list(THINGS), _OWNED_THINGS))
        for colour in chance.sample(colours_of(thing), min(2 if index < _LOOK_ALIKES else 1, len(colours_of(thing))))
    ]
    clips = []
    for day in range(days):
        for slot in range(_CLIPS_A_DAY):
            start = first_day + timedelta(days=day, minutes=72 * slot, seconds=chance.randrange(3600))
            # A dict, so that twins never share a scene.
            things = dict(chance.sample(belongings, chance.choice((1, 1, 2, 2, 2, 3))))
            clips.append(Clip(start, chance.choice(list(PLACES)), tuple(things.items())))
    return clips


def _colour(
    clip: Clip, belonging: Belonging, past: Sequence[Clip], asked_at: datetime, chance: random.Random
) -> Question | None:
    thing, colour = belonging
    if len(colours_of(thing)) == 1:
        return None
    seen = [each for each in past if each.place == clip.place and thing in dict(each.things)]
    when, seen = _narrowed_to_day(seen, clip, asked_at, chance)
    if any(belonging not in each.things for each in seen):
        return None
    text = f"What colour {_was(thing)} the {thing} {_at(clip.place)}{when}?"
    return _question(text, asked_at, seen, "colour", (colour,))


def _beside(
    clip: Clip, belonging: Belonging, past: Sequence[Clip], asked_at: datetime, chance: random.Random
) -> Question | None:
    seen = [each for each in past if each.place == clip.place and belonging in each.things]
    when, seen = _narrowed_to_day(seen, clip, asked_at, chance)
    if len(clip.things) != 2 or len(seen) != 1:
        return None
    (neighbour,) = (thing for thing, _ in clip.things if thing != belonging[0])
    text = f"What was next to the {_described(belonging, past, chance)} {_at(clip.place)}{when}?"
    return _question(text, asked_at, seen, "beside", _names(neighbour))


def _place(
    clip: Clip, belonging: Belonging, past: Sequence[Clip], asked_at: datetime, chance: random.Random
) -> Question | None:
    if clip != _last_seen(belonging, past):
        return None
    text = f"Where did I {chance.choice(('leave', 'last see', 'last have'))} the {_described(belonging, past, chance)}?"
    return _question(text, asked_at, [clip], "place", _names(clip.place))


def _day(
    clip: Clip, belonging: Belonging, past: Sequence[Clip], asked_at: datetime, chance: random.Random
) -> Question | None:
    # Most things were last seen today, and always saying so must not pay.
    is_too_easy = clip.start.date() == asked_at.date() and len(past) > _CLIPS_A_DAY and chance.random() < 0.8
    if is_too_easy or clip != _last_seen(belonging, past):
        return None
    seen = [each for each in past[-_DAYS_ASKED_ABOUT * _CLIPS_A_DAY :] if belonging in each.things]
    that_day = [each for each in seen if each.start.date() == clip.start.date()]
    text = f"On which day did I last {chance.choice(('see', 'have'))} the {_described(belonging, past, chance)}?"
    return _question(text, asked_at, that_day, "day", (clip.start.date().isoformat(), f"{clip.start:%A}"))


def _absent(drawn: Sequence[str], asked_at: datetime, chance: random.Random) -> list[Question]:
    """Two questions, worded like the others so that the wording gives nothing away."""
    near_miss = chance.choice([other for thing in drawn for other in _RELATIVES[thing] if other not in drawn])
    undrawn = chance.choice([thing for thing in THINGS if thing not in drawn and thing != near_miss])
    questions = []
    for thing in (near_miss, undrawn):
        name = chance.choice((thing, f"{chance.choice(colours_of(thing))} {thing}"))
        where = _at(chance.choice(list(PLACES))) + chance.choice(("", " today"))
        texts = (
            f"What colour {_was(thing)} the {thing} {where}?",
            f"What was next to the {name} {where}?",
            f"Where did I {chance.choice(('leave', 'last see', 'last have'))} the {name}?",
            f"On which day did I last {chance.choice(('see', 'have'))} the {name}?",
        )
        questions.append(_question(chance.choices(texts, (2, 1, 2, 1))[0], asked_at, [], "absent", ()))
    return questions


def _question(text: str, asked_at: datetime, clips: Sequence[Clip], kind: str, answers: tuple[str, ...]) -> Question:
    return Question("", text, (), asked_at, None, tuple(clip.span for clip in clips), kind, answers)


def _narrowed_to_day(seen: list[Clip], clip: Clip, asked_at: datetime, chance: random.Random) -> tuple[str, list[Clip]]:
    """The words for the clip's day, and the sightings they leave. A lone sighting often needs no day."""
    if len(seen) == 1 and chance.random() < 0.6:
        return "", seen
    days_ago = (asked_at.date() - clip.start.date()).days
    when = {0: " today", 1: " yesterday"}.get(days_ago, f" on {clip.start:%A}")
    return when, [each for each in seen if each.start.date() == clip.start.date()]


def _last_seen(belonging: Belonging, past: Sequence[Clip]) -> Clip:
    return next(clip for clip in reversed(past) if belonging in clip.things)


def _described(belonging: Belonging, past: Sequence[Clip], chance: random.Random) -> str:
    """Always with its colour once a twin has been seen."""
    thing, colour = belonging
    has_twin = any(dict(clip.things).get(thing, colour) != colour for clip in past)
    return f"{colour} {thing}" if has_twin or chance.random() < 0.25 else thing


def _names(name: str) -> tuple[str, ...]:
    return (name, *_OTHER_NAMES.get(name, ()))


def _at(place: str) -> str:
    return f"{'in' if place == 'sink' else 'on'} the {place}"


def _was(thing: str) -> str:
    return "were" if thing.endswith("s") and thing not in ("cactus", "wine glass") else "was"


def _film(clips: Sequence[Clip], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for clip in clips:
        name = f"VID_{clip.start:%Y%m%d_%H%M%S}.mp4"
        chance = random.Random(name)
        scene = draw_scene(clip.place, clip.things, FRAME_PIXELS + _SWAY_PIXELS, chance)
        with av.open(str(folder / name), "w") as container:
            video = container.add_stream("mpeg4", FRAME_RATE, width=FRAME_PIXELS, height=FRAME_PIXELS, bit_rate=200_000)
            for _ in range(CLIP_SECONDS * FRAME_RATE):
                left, top = chance.randint(0, _SWAY_PIXELS), chance.randint(0, _SWAY_PIXELS)
                view = scene.crop((left, top, left + FRAME_PIXELS, top + FRAME_PIXELS))
                container.mux(video.encode(av.VideoFrame.from_ndarray(np.asarray(view), format="rgb24")))
            container.mux(video.encode())
