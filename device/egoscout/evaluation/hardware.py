"""Trying each model on drawn inputs whose right result is known, and timing it on this machine."""

import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from egoscout.agent.ask import Method
from egoscout.arrays import Floats, Picture
from egoscout.config import Settings, is_endpoint
from egoscout.errors import ScoutError
from egoscout.media.audio import SAMPLE_RATE, read_sound
from egoscout.models.files import ROLES
from egoscout.models.interfaces import Message
from egoscout.models.model_loader import Models

REPEATS = 3
SPEAKER = "espeak-ng"
SPOKEN_SECONDS = 3
COLOURS = ("red", "blue", "green")
QUESTION = "Where did I leave my keys?"
PASSAGES = ("I left my keys in the bowl by the door.", *(f"The bus number {n} was late again." for n in range(15)))


@dataclass(frozen=True)
class Verdict:
    """`result` is ok, wrong, broken, loaded or not prepared. `milliseconds` is the median for one `work`."""

    role: str
    result: str
    detail: str
    work: str = ""
    milliseconds: float | None = None


def _disc(colour: str, shift: int) -> Picture:
    picture = Image.new("RGB", (512, 512), "white")
    ImageDraw.Draw(picture).ellipse((80 + shift, 80, 420 + shift, 420), fill=colour)
    return np.asarray(picture)


def _image(model: Any, turn: int) -> bool:
    seen = model.embed_pictures([_disc(colour, turn) for colour in COLOURS])
    return bool((model.embed_texts([f"a {COLOURS[turn % 3]} circle"]) @ seen.T).argmax() == turn % 3)


def _text(model: Any, turn: int) -> bool:
    vectors = model.embed_texts([QUESTION, *PASSAGES[::-1][1:]])
    return bool((vectors[1:] @ vectors[0]).argmax() == len(vectors) - 2)


def _reranker(model: Any, turn: int) -> bool:
    return bool(model.relevance(QUESTION, PASSAGES[::-1]).argmax() == len(PASSAGES) - 1)


def _reader(model: Any, turn: int) -> bool:
    colour = COLOURS[turn % 3]
    prompt = f"The van is white. The bowl is {colour}.\n\nWhat colour is the bowl?"
    is_likeliest = np.argmax(model.weigh(prompt, COLOURS)) == turn % 3
    return bool(is_likeliest) and colour in model.replies(prompt, 1)[0].text.lower()


def _spoken(voice: str = "en") -> Floats:
    with tempfile.TemporaryDirectory() as folder:
        spoken = Path(folder) / "spoken.wav"
        subprocess.run([SPEAKER, "-v", voice, "-s", "140", "-w", spoken, QUESTION], capture_output=True, check=False)
        return read_sound(spoken, 0, SPOKEN_SECONDS)


def _speech(model: Any, turn: int) -> bool:
    return any("keys" in each.text.lower() for each in model.transcribe(_spoken()))


def _voices(model: Any, turn: int) -> bool:
    man, woman = _spoken(), _spoken("en+f4")
    first, second, other = (model.embed_voice(sound) for sound in (man, np.roll(man, 8000), woman))
    speaking = model.activity(np.pad(man, (0, 10 * SAMPLE_RATE - len(man)))).max(axis=1) > 0.5
    return bool(first @ second > first @ other and speaking.any() and not speaking[len(speaking) // 2 :].any())


def _things(model: Any, turn: int) -> bool:
    """The middle of a disc is more like that of the same disc, moved a little, than like the ground beside it."""
    first, moved = (model.embed_patches(_disc("red", shift)) for shift in (turn, turn + 1))
    middle = len(first) // 2, first.shape[1] // 2
    return bool(first[middle] @ moved[middle] > first[middle] @ moved[0, 0])


def _vision(model: Any, turn: int) -> bool:
    colour = COLOURS[turn % 3]
    return colour in model.look([_disc(colour, turn)], "What colour is the circle? Answer with one word.", 8).lower()


def _signs(model: Any, turn: int) -> bool:
    picture = Image.new("RGB", (640, 360), "white")
    ImageDraw.Draw(picture).text((60, 120), f"GATE {turn + 21}", fill="black", font=ImageFont.load_default(90))
    return str(turn + 21) in "".join(model.read(np.asarray(picture)))


def _policy(model: Any, turn: int) -> bool:
    """A model whose arithmetic overflows writes nothing, or one token again and again."""
    questions = (f"Question: {QUESTION}", f"Question: Who took bus {turn}?")
    replies = [model.generate([Message("user", question)], 40) for question in questions]
    return all(len(set(reply)) > 8 for reply in replies)


TRIALS: dict[str, tuple[Callable[[Any, int], bool], str]] = {
    "image": (_image, "3 frames and a query"),
    "text": (_text, "16 lines"),
    "reranker": (_reranker, "16 passages"),
    "reader": (_reader, "2 readings of a line"),
    "speech": (_speech, "a spoken sentence"),
    "voices": (_voices, "10 s of sound and 3 voices"),
    "things": (_things, "2 frames"),
    "vision": (_vision, "a look at a frame"),
    "signs": (_signs, "a frame"),
    "policy": (_policy, "2 turns"),
}


def verify(settings: Settings, models: Models | None = None) -> Iterator[Verdict]:
    """One model at a time, so that a small machine holds it."""
    if policy := Method.configured(settings).model:
        settings = settings.model_copy(update={"models": settings.models.model_copy(update={"policy": policy})})
    models = models or Models(settings)
    for role, (trial, work) in TRIALS.items():
        try:
            if role in ROLES and not models.is_ready(role):
                yield Verdict(role, "not prepared", f"'scout models prepare {role}' does it.")
            elif role in ("speech", "voices") and not shutil.which(SPEAKER):
                yield Verdict(role, "loaded", f"{getattr(models, role).runs_on}. Install {SPEAKER} to have it tried.")
            elif role not in ROLES or not is_endpoint(models.source(role)):
                yield _timed(role, getattr(models, role), trial, work)
        except ScoutError as error:
            yield Verdict(role, "broken", str(error))
        models.unload(*ROLES)


def _timed(role: str, model: Any, trial: Callable[[Any, int], bool], work: str) -> Verdict:
    rights, seconds = [trial(model, 0)], []
    for turn in range(1, 1 + REPEATS):
        began = time.perf_counter()
        rights.append(trial(model, turn))
        seconds.append(time.perf_counter() - began)
    return Verdict(
        role, "ok" if all(rights) else "wrong", model.runs_on, work, round(1000 * statistics.median(seconds), 1)
    )
