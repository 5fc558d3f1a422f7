import os
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import kitchen
import pytest
import talk
from hypothesis import settings as hypothesis_settings
from scripted import Pitches, ScriptedModels, write_video

from egoscout import Memory
from egoscout.cli import main
from egoscout.config import Settings, load_settings
from egoscout.models.cache import SMALL_READER
from egoscout.models.reader_record import Record
from egoscout.models.reader_table import Machine
from egoscout_training.cli import main as train_main

hypothesis_settings.register_profile("seeded", derandomize=True, max_examples=100, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
# Real models are prepared once and shared with the developer's own use, so a warm run downloads nothing.
MODEL_CACHE = os.environ.get("SCOUT_MODELS__CACHE") or str(Settings().models.cache_path)
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))

if (WORKER := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
    # Models size their thread pools by the cores that they may use, and pools that share a core crawl.
    CORES = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, CORES[int(WORKER[2:]) :: int(os.environ["PYTEST_XDIST_WORKER_COUNT"])] or CORES)
    os.environ["OMP_NUM_THREADS"] = str(len(os.sched_getaffinity(0)))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("SCOUT_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SCOUT_MODELS__CACHE", MODEL_CACHE)
    monkeypatch.setenv("SCOUT_TIMEZONE", "UTC")
    monkeypatch.chdir(tmp_path)
    # What a scripted reader did in one test must count in no other, nor reach the developer's own record.
    monkeypatch.setattr("egoscout.models.large_readers.Record", lambda _: Record(tmp_path))
    # On a fast machine, 'auto' would fetch gigabytes.
    monkeypatch.setattr("egoscout.models.large_readers.measure_machine", lambda *_: Machine("this machine", 0))
    monkeypatch.setenv("SCOUT_MODELS__READER", SMALL_READER)


@pytest.fixture
def shared():
    if not (data := ROOT.parent / "shared" / "data").is_dir():
        pytest.skip("the real data in ../shared is absent")
    return data


@pytest.fixture
def memory(tmp_path):
    settings = load_settings()
    with Memory(tmp_path / "library", settings, ScriptedModels(settings)) as opened:
        yield opened


@pytest.fixture
def day(tmp_path, monkeypatch):
    """The apple is in view from 08:00:20, the keys from 08:01:00, and the frog from 18:00:20.

    The scripted models have a large reader for it.
    """
    monkeypatch.setattr(ScriptedModels, "has_large_reader", True)
    (folder := tmp_path / "day").mkdir()
    write_video(
        folder / "VID_20240304_080000.mp4", [("wall", 20), ("apple", 10), ("wall", 30), ("keys", 10), ("wall", 10)]
    )
    write_video(folder / "VID_20240304_180000.mp4", [("wall", 20), ("frog", 10), ("wall", 10)])
    return folder


@pytest.fixture
def ears(monkeypatch):
    """Has the scripted models hear the sentences and the speakers of `talk.write_talk`."""
    monkeypatch.setattr(Pitches, "is_listening", True)
    monkeypatch.setattr(ScriptedModels, "speech", own := talk.SentenceEars())
    return own


@pytest.fixture
def talks(tmp_path, ears):
    (folder := tmp_path / "talks").mkdir()
    talk.write_talk(folder / "20240304_080000.wav", talk.MONDAY)
    talk.write_talk(folder / "20240305_080000.wav", talk.TUESDAY)
    return folder


@pytest.fixture
def heard(memory, talks):
    memory.index(talks)
    return memory


@pytest.fixture
def scout(monkeypatch, capsys):
    """Runs the command line on scripted models, and returns its status, output and errors."""

    def index_here(paths, settings, _, **options):
        """A worker takes seconds to start, and has tests of its own."""
        with Memory.open(settings=settings) as memory:
            return memory.index(paths, **options)

    monkeypatch.setattr("egoscout.watch.one_run.index_in_worker", index_here)
    monkeypatch.setattr("egoscout.memory.Models", ScriptedModels)
    return partial(run_main, main, monkeypatch, capsys)


def run_main(main, monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", ["scout", *map(str, arguments)])
    with pytest.raises(SystemExit) as stop:
        main()
    out, err = capsys.readouterr()
    code = stop.value.code
    return (1, out, err + code) if isinstance(code, str) else (code or 0, out, err)


@pytest.fixture
def world():
    """The training environment, on scripted models."""
    with closing(kitchen.environment()) as environment:
        yield environment


@pytest.fixture
def keys_task(world, tmp_path):
    return kitchen.keys_task(world, tmp_path)


@pytest.fixture
def scout_train(monkeypatch, capsys):
    monkeypatch.setattr("egoscout_training.environment.Models", ScriptedModels)
    monkeypatch.setattr("egoscout.memory.Models", ScriptedModels)
    return partial(run_main, train_main, monkeypatch, capsys)


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory):
    from tiny import write_model

    return write_model(tmp_path_factory.mktemp("tiny-llama"))
