"""Stand-in models that know only colours and shared words, and footage that they can read."""

import json
import math
import re
import threading
import wave
import zlib
from contextlib import contextmanager
from fractions import Fraction
from functools import cached_property
from itertools import groupby
from types import SimpleNamespace

import av
import numpy as np

from egoscout.arrays import unit
from egoscout.config import Settings
from egoscout.hearing.fitted import fitted
from egoscout.models.interfaces import LargeReader, Reply, Utterance
from egoscout.models.large_readers import LargeReaders
from egoscout.models.model_loader import Models
from egoscout.models.reader_table import ENDPOINT_SIGHT
from egoscout.search.words import stems, subjects

THINGS = {"apple": (200, 30, 30), "frog": (30, 200, 30), "keys": (30, 30, 200), "wall": (120, 120, 120)}
PLACES = {"apple": "On the plate.", "frog": "In the pond.", "keys": "In the bowl.", "wall": "Nowhere."}


def thing_in(picture):
    colour = picture.reshape(-1, 3).mean(axis=0)
    return min(THINGS, key=lambda thing: np.abs(colour - THINGS[thing]).sum())


def write_video(path, scenes, *, rate=5, keyframe_every=20, codec="libx264", metadata=None, options=None, muxing=None):
    """`scenes` are (thing, seconds). A bar crosses each frame, so no frame is blank."""
    with av.open(str(path), "w", options=muxing or {}) as out:
        out.metadata.update(metadata or {})
        stream = out.add_stream(codec, rate, {"g": str(keyframe_every), "sc_threshold": "0", **(options or {})})
        stream.codec_context.width, stream.codec_context.height = 96, 64
        for number, thing in enumerate(thing for thing, seconds in scenes for _ in range(seconds * rate)):
            pixels = np.full((64, 96, 3), THINGS[thing], np.uint8)
            pixels[:, number % 88 : number % 88 + 8] = 255
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = number, Fraction(1, rate)
            out.mux(stream.encode(frame))
        out.mux(stream.encode(None))
    return path


def write_tone(path, seconds):
    with wave.open(str(path), "w") as out:
        out.setparams((1, 2, 16000, 0, "NONE", ""))
        out.writeframes((8000 * np.sin(np.arange(seconds * 16000) / 5)).astype("<i2").tobytes())
    return path


def write_timeline(path, lines):
    """`lines` are (start, text), or (start, text, speaker) for speech."""
    records = (
        {
            "start": start,
            "end": start,
            "text": text,
            "kind": "speech" if who else "caption",
            "speaker": next(iter(who), None),
        }
        for start, text, *who in lines
    )
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


class Eyes:
    """Cosines fall where SigLIP's do: about 0.16 for a match and 0.03 otherwise."""

    runs_on = "a script"

    def __init__(self):
        self.embedded = 0

    def embed_pictures(self, pictures):
        self.embedded += len(pictures)
        return np.array([[thing == thing_in(picture) for thing in THINGS] + [0] for picture in pictures], np.float32)

    def embed_texts(self, texts):
        return unit(
            np.array(
                [[0.16 if thing in text.lower() else 0.03 for thing in THINGS] + [1] for text in texts], np.float32
            )
        )


class Words:
    runs_on = "a script"

    def embed_texts(self, texts):
        vectors = np.full((len(texts), 512), 1e-3, np.float32)
        for row, text in zip(vectors, texts, strict=True):
            row[[zlib.crc32(word.encode()) % 512 for word in stems(text)]] = 1
        return unit(vectors)

    def relevance(self, query, passages):
        wanted = stems(query)
        return np.array([16 * len(wanted & stems(text)) / max(len(wanted), 1) - 11 for text in passages], np.float32)


class Reader:
    """Replies with the words of the best sentence that the question lacks, and says yes if it has all of them."""

    runs_on = "a script"
    context_characters = 1500

    def replies(self, prompt, count):
        sentence, question, rest = self._parts(prompt)
        if options := re.findall(r"^- (.*)", rest, re.MULTILINE):
            return [Reply(max(options, key=lambda option: len(stems(option) & stems(sentence))), -0.1)]
        new = [word.strip('.,:"') for word in sentence.split() if stems(word) - stems(question)]
        things = stems(" ".join(subjects(question))) or stems(question)
        if not (new and stems(sentence) & things):
            return [Reply("unanswerable", -0.1)]
        return [Reply(new[0] if question.startswith("Who") else new[-1], -0.1)]

    def weigh(self, prompt, openings):
        sentence, question, _ = self._parts(prompt)
        right = "yes" if stems(question) <= stems(sentence) else "it"
        return [-0.05 if opening == right else -4.0 for opening in openings]

    def _parts(self, prompt):
        exhibit, question, *rest = prompt.split("\n\n")
        question = question.partition(" (If")[0]
        sentence = max(re.split(r"(?<=[.!?]) ", exhibit), key=lambda each: len(stems(each) & stems(question)))
        return sentence, question, "".join(rest)


class Looker:
    runs_on = "a script"

    def __init__(self):
        self.shown = []

    def look(self, pictures, prompt, max_tokens):
        self.shown += map(thing_in, pictures)
        return PLACES[thing_in(pictures[0])]

    def weigh(self, pictures, prompt, replies):
        self.shown += map(thing_in, pictures)
        seen = thing_in(pictures[0]) if pictures else "wall"
        letter = re.search(rf"(\w)\. {PLACES[seen].rstrip('.')}", prompt)
        right = ("Yes" if seen in prompt else "No") if "Yes" in replies else letter and letter[1]
        return [0.0 if reply == right else -6.0 for reply in replies]

    def read(self, picture):
        return []


def frames_in(pictures, prompt):
    """Each frame of a comparison by its label, cut out of the pictures as a reader must find it."""
    labels = re.findall(r"^((\d+)[a-z]) \S+ \(frame\)$", prompt, re.MULTILINE)
    moments = [[label for label, _ in own] for _, own in groupby(labels, key=lambda pair: pair[1])]
    groups = moments if len(moments) == len(pictures) else [[label] for label, _ in labels]
    frames = {}
    for picture, own in zip(pictures, groups, strict=True):
        columns = len(own) if len(own) <= 3 else math.ceil(math.sqrt(len(own)))
        rows = np.array_split(picture, math.ceil(len(own) / columns))
        tiles = [tile for row in rows for tile in np.array_split(row[len(row) // 3 :], columns, axis=1)]
        frames |= zip(own, tiles, strict=False)
    return frames


def _second_of(label, prompt):
    minutes, seconds = re.search(rf"^{label} \d+:(\d+):(\d+)", prompt, re.MULTILINE).groups()
    return 60 * int(minutes) + int(seconds)


def judgement(proof="none", answer="", certainty=95, **more):
    return json.dumps({"seen": "A scene", "proof": proof, "answer": answer, "certainty": certainty, **more})


class CapableLooker(Looker):
    """A large reader. It knows the self-test's answers from its frames and lines, as it knows the THINGS."""

    def __init__(self):
        super().__init__()
        self.prompts = []

    def look(self, pictures, prompt, max_tokens):
        if "My question: " not in prompt:
            return super().look(pictures, prompt, max_tokens)
        self.prompts.append(prompt)
        question, frames = re.search("My question: (.*)", prompt)[1], frames_in(pictures, prompt)
        if "triangle" in question:
            greens = (label for label, frame in frames.items() if np.abs(frame - (0, 128, 0)).sum(axis=2).min() < 30)
            return judgement(next(greens), "Green")
        if "tuner" in question:
            return judgement(re.search(r"^(\w+) .*Saturday instead", prompt, re.MULTILINE)[1], "Saturday")
        things = {label: thing_in(frame) for label, frame in frames.items()}
        self.shown += things.values()
        if beside := re.match("And (before|after) that", question):
            shown = list(things)[:: -1 if beside[1] == "before" else 1]
            seconds = {label: _second_of(label, prompt) for label in shown}
            seen = [next(label for label in shown if abs(seconds[label] - seconds[shown[0]]) >= 7)]
        elif not (seen := [label for label, thing in things.items() if thing in question]):
            return self._from_words(prompt, question)
        place = self.wording(things[seen[-1]])
        letter = re.search(rf"^(\w)\. {PLACES[things[seen[-1]]].rstrip('.')}", prompt, re.MULTILINE)
        return judgement(seen[-1], letter[1] if letter else place)

    def wording(self, thing):
        return PLACES[thing]

    def _from_words(self, prompt, question):
        lines = re.findall(r"^(\d+[a-z]) \S+ (?!\(frame\))(.*)", prompt, re.MULTILINE)
        read = ((label, Reader().replies(f"{line}\n\n{question}", 1)[0].text) for label, line in reversed(lines))
        found = (judgement(label, reply) for label, reply in read if reply != "unanswerable")
        return next(found, judgement())


class Readers(LargeReaders):
    """The home server's reader is found and tested as ever. The device's own is the scripted vision model."""

    def __init__(self, models, settings):
        super().__init__(settings, lambda: models.for_questions, lambda: models.vision)
        self.models = models
        self.own = LargeReader("scripted/reader", ENDPOINT_SIGHT, lambda *call: models.vision.look(*call))

    def on_this_device(self, test, complain):
        return iter([self.own]) if self.models.has_large_reader else super().on_this_device(test, complain)


class Ears:
    """Hears one remark for each second that is not silent."""

    runs_on = "a script"

    def transcribe(self, samples):
        loud = (
            second for second in range(len(samples) // 16000) if np.abs(samples[second * 16000 :][:16000]).mean() > 0.02
        )
        return [Utterance(second, second + 1, f"remark{second}") for second in loud]


class Pitches:
    """Each pitch is a voice. It hears none unless `is_listening`, so that other tests' tones get no speakers."""

    runs_on = "a script"
    is_listening = False

    def activity(self, samples):
        pitches = [self._pitch(frame) for frame in samples.reshape(100, -1)]
        heard = [*filter(None, dict.fromkeys(pitches))][:3] if self.is_listening else []
        return np.array([[pitch == each for each in [*heard, -1, -1, -1][:3]] for pitch in pitches], np.float32)

    def embed_voice(self, samples):
        usual = fitted().voices.usual
        return unit(np.eye(len(usual), dtype=np.float32)[self._pitch(samples)] + usual)

    def _pitch(self, samples):
        """In hundreds of hertz, and 0 for silence."""
        return round(np.abs(np.fft.rfft(samples)).argmax() * 160 / len(samples)) * int(np.abs(samples).mean() > 0.02)


class Writer:
    """Writes the given turns in order, raising those that are errors, and keeps what it was sent."""

    runs_on = "a script"

    def __init__(self, *turns):
        self.turns, self.prompts, self.grammars = list(turns), [], []

    def generate(self, messages, max_tokens, grammar=None):
        self.prompts.append(list(messages))
        self.grammars.append(grammar)
        turn = self.turns.pop(0) if len(self.turns) > 1 else self.turns[0]
        if isinstance(turn, Exception):
            raise turn
        return turn


class ScriptedModels(Models):
    writer = None
    has_large_reader = False

    def is_ready(self, role):
        return True

    def unload(self, *roles):
        pass

    def generator(self, source):
        return self.writer

    image = cached_property(lambda self: Eyes())
    text = cached_property(lambda self: Words())
    reranker = cached_property(lambda self: Words())
    reader = cached_property(lambda self: Reader())
    speech = cached_property(lambda self: Ears())
    voices = cached_property(lambda self: Pitches())
    vision = cached_property(lambda self: CapableLooker())
    large_readers = cached_property(lambda self: Readers(self, self._settings))
    signs = cached_property(lambda self: Looker())


class LargerLooker(CapableLooker):
    """The server's. `before` runs at the start of each call but the self-test's."""

    def __init__(self):
        super().__init__()
        self.counts, self.before, self.forgotten = [], lambda: None, threading.Event()

    def look(self, pictures, prompt, max_tokens):
        if "My question: " not in prompt:
            return self.wording(self._main_thing(pictures))
        if "It is now Wednesday 6 March 2024 at 20:00:00" not in prompt:
            self.before()
            self.counts.append(len(frames_in(pictures, prompt)))
        return super().look(pictures, prompt, max_tokens)

    def wording(self, thing):
        return "Seen closely: " + PLACES[thing]

    def weigh(self, pictures, prompt, replies):
        thing = self._main_thing(pictures)
        return Looker().weigh([np.full((1, 1, 3), THINGS[thing])], prompt, replies)

    def forget(self):
        self.forgotten.set()

    def _main_thing(self, pictures):
        self.before()
        self.counts.append(len(pictures))
        self.shown += (things := list(map(thing_in, pictures)))
        return next((thing for thing in things if thing != "wall"), "wall")


def open_served(role, settings, frames):
    policy = Writer("<think>I give up.</think><answer>not found</answer>")
    return {"vision": LargerLooker(), "policy": policy, "image": Eyes(), "text": Words(), "speech": Ears()}[role]


@contextmanager
def home_server(folder, *, port=0, sources=None, opener=open_served, settings=None, **limits):
    """The real server, over TLS on loopback, in a thread. It yields its pairing, its state and each role's model."""
    from egoscout_server import listening
    from egoscout_server.app import Limits, build_app
    from egoscout_server.hardware import Hardware
    from egoscout_server.lineup import Wishes, load_lineup
    from egoscout_server.state import State

    state = State(folder)
    named = {"vision": "large/vision", "policy": "large/policy", "speech": "large/speech"} | (sources or {})
    lineup = load_lineup(settings or Settings(), Hardware("a script"), Wishes(named), opener)
    with listening.bind("127.0.0.1", port) as listener:
        listener.listen()
        state.announce(listener.getsockname(), certificate := state.certificate("127.0.0.1"))
        server = listening.web_server(build_app(lineup, "a script", state.devices, Limits(**limits)), certificate)
        (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
        pairing = state.pair(f"device {len(state.devices.all())}")
        models = {role: served.model for role, served in lineup.items()}
        try:
            yield SimpleNamespace(pairing=pairing, state=state, certificate=certificate, lineup=lineup, **models)
        finally:
            server.should_exit = True
            thread.join()
