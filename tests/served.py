"""The page's real server on loopback. Run as a program, this is the `scout` command on scripted models."""

import os
import sys
import wave
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
from scripted import Ears, Pitches, ScriptedModels
from scripted_things import ModelsWithThings, Patches, write_room

from egoscout.heard import Word
from egoscout.models.interfaces import Utterance
from egoscout.web.address import LOOPBACK, Address, listen
from egoscout.web.serving import serving

KEY = "a-key-for-the-tests"
SCRIPTED_SCOUT = [sys.executable, str(Path(__file__).absolute())]


@contextmanager
def served(memory, names=()):
    """Yields the page's address."""
    with listen(LOOPBACK, 0) as listener:
        address = Address(LOOPBACK, listener.getsockname()[1], KEY, names)
        with serving(memory.reopened, listener, address):
            yield address


def client(link, **options):
    root, _, key = link.partition("/?key=")
    return httpx.Client(
        base_url=root, headers={"Authorization": f"Bearer {key}"}, timeout=30, trust_env=False, **options
    )


def record_talk(memory, folder, monkeypatch):
    """Two voices speak on 4 and 5 March, the low one first and longest. The third word of each line is doubtful."""
    hear = Ears.transcribe

    def transcribe(self, samples):
        return [doubting(each, ["\U0001f511", f" {each.text}", " maybe", " here."]) for each in hear(self, samples)]

    def doubting(said, texts):
        words = (
            Word(said.start + place / 4, said.start + (place + 1) / 4, text, 0.01 if text == " maybe" else 0.99)
            for place, text in enumerate(texts)
        )
        return Utterance(said.start, said.end, "".join(texts), words=tuple(words))

    monkeypatch.setattr(Ears, "transcribe", transcribe)
    monkeypatch.setattr(Pitches, "is_listening", True)
    turns = [(300, 12), (0, 2), (900, 8), (0, 2)]
    sound = np.concatenate([np.sin(2 * np.pi * pitch * np.arange(length * 16000) / 16000) for pitch, length in turns])
    for day in (4, 5):
        with wave.open(str(path := folder / f"REC_2024030{day}_090000.wav"), "w") as out:
            out.setparams((1, 2, 16000, 0, "NONE", ""))
            out.writeframes((2000 * day * sound).astype("<i2").tobytes())
        memory.index(path)


def film_rooms(memory, folder, monkeypatch):
    """The keys lie on the left on 6 March, and on the right on the 7th. The wallet is seen once, on the 6th."""
    monkeypatch.setattr(ScriptedModels, "things", Patches(), raising=False)
    days = {6: [("keys", "left", 10), ("wallet", "right", 10)], 7: [(None, "left", 10), ("keys", "right", 10)]}
    memory.index([write_room(folder / f"VID_2024030{day}_090000.mp4", days[day]) for day in days], quick=True)


def environment(library):
    return os.environ | {"SCOUT_LIBRARY": str(library)}


if __name__ == "__main__":
    import egoscout.memory
    from egoscout.cli import main

    egoscout.memory.Models = ModelsWithThings
    main()
