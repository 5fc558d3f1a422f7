"""Indexing, editing, forgetting and restoring in any order, against a simple model of what must and must not remain."""

import itertools
import shutil
import tempfile
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from scripted import ScriptedModels, write_timeline

from egoscout import Memory, restore
from egoscout.config import load_settings
from egoscout.errors import InputError

FIRST_DAY = datetime.fromisoformat("2024-03-04 08:00")
PATHS = st.sampled_from(["a/one.jsonl", "a/two.jsonl", "b/one.jsonl"])
PICKS = st.integers(0, 2)
# Each diary has a day of its own and a line each hour, and no correction moves one by as much as half an hour.
HOUR = timedelta(hours=1)


@dataclass
class Diary:
    """What a file holds. Each line is one word that occurs nowhere else."""

    day: int
    words: list[str]


@dataclass
class Kept:
    """What the library should know of a diary."""

    words: set[str] = field(default_factory=set)
    places: set[str] = field(default_factory=set)


class Life(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp(dir="."))
        self.settings = load_settings()
        self.models = ScriptedModels(self.settings)
        self.memory = Memory(self.root / "library", self.settings, self.models)
        self.days, self.serials, self.minutes = itertools.count(), itertools.count(), itertools.count()
        self.files, self.diaries = {}, {}
        self.kept, self.backed_up = {}, {}
        self.forgotten, self.ranges = set(), set()
        # Whether a path is still known for a diary that lost all of its words, or after a restore, is left open.
        self.ever_at, self.either = set(), set()

    def teardown(self):
        self.memory.close()
        shutil.rmtree(self.root)

    def word(self):
        return f"zq{next(self.serials):03}xv"

    def save(self, path):
        diary = self.files[path]
        (self.root / path).parent.mkdir(exist_ok=True)
        lines = [(str(FIRST_DAY + timedelta(diary.day) + n * HOUR), word) for n, word in enumerate(diary.words)]
        write_timeline(self.root / path, lines)

    def picked(self, pick):
        return sorted(self.files)[pick % len(self.files)]

    def is_in_a_range(self, diary, word):
        return (diary.day, diary.words.index(word)) in self.ranges

    def gone(self):
        ranged = {word for diary in self.diaries.values() for word in diary.words if self.is_in_a_range(diary, word)}
        return self.forgotten | ranged

    def drop_what_is_gone(self):
        self.kept = {day: kept for day, kept in self.kept.items() if kept.words - self.gone()}

    @initialize()
    def begin(self):
        self.overwrite("a/one.jsonl")
        self.overwrite("b/one.jsonl")
        self.index()
        self.back_up()

    @rule(path=PATHS)
    def overwrite(self, path):
        day = next(self.days)
        self.files[path] = self.diaries[day] = Diary(day, [self.word(), self.word()])
        self.save(path)

    @rule(pick=PICKS)
    def append(self, pick):
        if len(self.files[path := self.picked(pick)].words) < 6:
            self.files[path].words.append(self.word())
            self.save(path)

    @rule(pick=PICKS, to=PATHS)
    def move(self, pick, to):
        (self.root / to).parent.mkdir(exist_ok=True)
        (self.root / (path := self.picked(pick))).replace(self.root / to)
        self.files[to] = self.files.pop(path)

    @rule(pick=PICKS, to=PATHS)
    def move_append_and_index(self, pick, to):
        """Rare by chance, and only the content can tell what the file was."""
        self.move(pick, to)
        self.append(sorted(self.files).index(to))
        self.index()

    @rule()
    def index(self):
        self.memory.index([self.root / path for path in self.files])
        for path, diary in self.files.items():
            self.ever_at.add((path, diary.day))
            words = {word for word in diary.words if not self.is_in_a_range(diary, word)} - self.forgotten
            if words:
                kept = self.kept.setdefault(diary.day, Kept())
                kept.words |= words
                kept.places.add(path)

    @rule(path=PATHS)
    def retime(self, path):
        chosen = [kept for kept in self.kept.values() if path in kept.places and not kept.words & self.either]
        if chosen and next(self.minutes) < 10:
            self.memory.retime(self.root / path, by="+1m", erase_overlap=True)

    @rule(place=PATHS | st.sampled_from(["a", "b"]))
    def forget_a_place(self, place):
        def is_there(path):
            return path.startswith(place)

        try:
            self.memory.forget(recordings=self.root / place)
        except InputError:
            assert not any(any(map(is_there, kept.places)) for kept in self.kept.values())
            return
        for kept in self.kept.values():
            if any(map(is_there, kept.places)):
                self.forgotten |= kept.words
        for path, diary in self.files.items():
            if is_there(path):
                self.forgotten |= set(diary.words)
        self.either |= {word for path, day in self.ever_at if is_there(path) for word in self.diaries[day].words}
        self.drop_what_is_gone()

    @rule(day=st.integers(0, 3), hour=st.integers(0, 3))
    def forget_a_range(self, day, hour):
        middle = FIRST_DAY + timedelta(day) + hour * HOUR
        self.memory.forget(middle - HOUR / 3, middle + HOUR / 3)
        self.ranges.add((day, hour))
        if day in self.kept:
            self.forgotten |= self.kept[day].words & set(self.diaries[day].words[hour : hour + 1])
        self.drop_what_is_gone()

    @rule()
    def back_up(self):
        self.memory.backup(self.root / "backup", replace=True, force=True)
        self.backed_up = deepcopy(self.kept)

    @rule(is_lost=st.booleans())
    def restore(self, is_lost):
        self.memory.close()
        if is_lost:
            self.memory.library.path.write_bytes(b"damaged" * 999)
        restore(self.root / "backup", self.root / "library", settings=self.settings)
        self.memory = Memory(self.root / "library", self.settings, self.models)
        self.kept = deepcopy(self.backed_up)
        self.drop_what_is_gone()

    @invariant()
    def what_is_forgotten_is_gone_and_the_rest_is_there(self):
        gone, text = self.gone(), "".join(self.memory.timeline())
        stored = b"".join(path.read_bytes() for path in self.memory.library.folder.rglob("*") if path.is_file())
        assert [word for word in gone if word.encode() in stored] == []
        due = {word for kept in self.kept.values() for word in kept.words} - gone - self.either
        assert [word for word in due if word not in text] == []


Life.TestCase.settings = settings(
    max_examples=25, stateful_step_count=20, suppress_health_check=[HealthCheck.too_slow], phases=[Phase.generate]
)
TestLife = Life.TestCase
