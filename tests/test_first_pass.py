"""What the first pass saves, and that it costs the finished library nothing."""

import ctypes
import os
import subprocess
import sys
import threading
from functools import cached_property

import cv2
import numpy as np
import pytest
from conftest import ROOT
from scripted import THINGS, Ears, Eyes, ScriptedModels, write_video
from test_growing import starts, write_sound
from test_indexing import contents
from test_watching import until, watching

from egoscout import Memory
from egoscout.config import WatchSettings
from egoscout.errors import ModelError
from egoscout.ingest import frames
from egoscout.ingest.selection import distinct_views
from egoscout.media.video import sample_frames
from egoscout.store.vectors import image_space
from egoscout.time import Span
from egoscout.watch.one_run import index_in_worker


class GlancingEyes(Eyes):
    can_glance = True

    def __init__(self):
        super().__init__()
        self.glances = []

    def glance_at(self, pictures):
        self.glances.append(len(pictures))
        return np.array([[0] * len(THINGS) + [1]] * len(pictures), np.float32)


class QuickModels(ScriptedModels):
    has_light_speech = True
    image = cached_property(lambda self: GlancingEyes())
    speech_side_by_side = cached_property(lambda self: Ears())


@pytest.fixture
def quick(memory, tmp_path):
    with Memory(tmp_path / "quick", memory.settings, QuickModels(memory.settings)) as opened:
        yield opened


def frame_vectors(memory):
    return memory.library.vectors.within(image_space(memory.models.identity("image")), Span()).vectors


def desk(sway=0, exposure=0, seed=0):
    scene = cv2.resize(np.random.default_rng(0).integers(60, 190, (12, 12, 3), np.uint8), (400, 400), None, 0, 0, 2)
    noisy = scene[8 : 8 + 384, 8 + sway : 8 + sway + 384] + np.random.default_rng(seed).normal(
        exposure, 4, (384, 384, 3)
    )
    return noisy.clip(0, 255).astype(np.uint8)


def test_a_still_view_is_embedded_once_until_something_as_small_as_a_key_appears():
    with_key = desk(seed=3)
    with_key[200:210, 150:166] = 20
    distinct, shows = distinct_views([desk(), desk(sway=3, seed=1), desk(exposure=12, seed=2), with_key, with_key])
    assert (len(distinct), shows) == (2, [0, 0, 0, 1, 1])


def test_a_still_minute_has_a_vector_and_a_thumbnail_for_each_sample(memory, tmp_path, monkeypatch):
    monkeypatch.setattr("egoscout.media.pictures.is_same_view", lambda *_: True)
    memory.index(write_video(tmp_path / "VID_20240304_080000.mp4", [("keys", 120)]), quick=True)
    assert (memory.models.image.embedded, len(frame_vectors(memory))) == (2, 24)
    assert memory.library.thumbnails.count(1, Span()) == 24


def test_glances_are_redone_so_that_the_finished_library_is_the_same(memory, quick, day):
    quick.index(day, quick=True)
    assert frame_vectors(quick)[:, -1].all() and not quick.models.image.embedded
    for each in (memory, quick):
        each.index(day)
    assert not frame_vectors(quick)[:, -1].any()
    assert contents(quick.library.folder)[2:] == contents(memory.library.folder)[2:]
    assert len(frame_vectors(quick)) >= len(frame_vectors(memory))


def test_a_first_pass_that_is_run_again_leaves_no_glance_behind(quick, day):
    quick.index(day)
    index = quick.settings.index.model_copy(update={"first_pass_seconds": 4})
    with Memory(quick.library.folder, quick.settings.model_copy(update={"index": index}), quick.models) as again:
        again.index(day)
    assert not frame_vectors(quick)[:, -1].any()


class ModelsWithABadDecoder(ScriptedModels):
    """In a worker, the decoder crashes on one file and hangs on another, with Python's lock held."""

    def __init__(self, settings):
        def sample(path, *given, **options):
            if "crash" in path.name:
                ctypes.string_at(0)
            if "hang" in path.name:
                ctypes.PyDLL(None).sleep(1000)
            return sample_frames(path, *given, **options)

        super().__init__(settings)
        frames.sample_frames = sample


def test_a_watcher_blames_a_file_on_which_the_decoder_crashes_while_it_is_read_ahead(memory, tmp_path):
    (folder := tmp_path / "in").mkdir()
    write_video(folder / "VID_20240304_080000.mp4", [("keys", 2)])
    bad = write_video(folder / "VID_20240304_090000 crash.mp4", [("frog", 2)])
    with watching(memory, folder, models=ModelsWithABadDecoder):
        until(lambda: list(memory.status().set_aside) == [str(bad)] and memory.recordings()[0].state != "pending")


def test_a_decoder_that_hangs_ahead_of_its_turn_is_found_out(memory, tmp_path):
    (folder := tmp_path / "in").mkdir()
    bad = write_video(folder / "VID_20240304_080000 hang.mp4", [("frog", 2)])
    good = write_video(folder / "VID_20240304_090000.mp4", [("keys", 2)])
    changes = {"library": str(memory.library.folder), "watch": WatchSettings(stall_seconds=3)}
    report = index_in_worker([folder], memory.settings.model_copy(update=changes), ModelsWithABadDecoder, quick=True)
    assert (report.indexed, list(report.failed)) == ([str(good)], [str(bad)])


def test_a_thread_can_index_and_search_after_the_main_one_has_returned(day, tmp_path):
    program = """
import sys, threading
from pathlib import Path
from scripted import ScriptedModels
from egoscout import Memory
from egoscout.config import load_settings
def work():
    threading.main_thread().join()
    with Memory(Path("library"), load_settings(), ScriptedModels(load_settings())) as memory:
        memory.index(sys.argv[1], quick=True)
        print(len(memory.search("frog", limit=1)))
threading.Thread(target=work).start()
"""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    assert subprocess.run([sys.executable, "-c", program, day], env=environment, capture_output=True).stdout == b"1\n"


def test_there_is_no_glance_where_no_denser_pass_would_redo_it(quick, day):
    index = quick.settings.index.model_copy(update={"dense_frames_per_minute": 0})
    with Memory(quick.library.folder, quick.settings.model_copy(update={"index": index}), quick.models) as sparse:
        sparse.index(day, quick=True)
    assert quick.models.image.embedded and not quick.models.image.glances


def test_short_files_are_embedded_together(quick, tmp_path, monkeypatch):
    (folder := tmp_path / "clips").mkdir()
    for minute in range(10, 22):
        write_video(folder / f"VID_20240304_08{minute}00.mp4", [("keys", 1)], metadata={"title": str(minute) * minute})
    original, pause = GlancingEyes.glance_at, threading.Event()
    monkeypatch.setattr(GlancingEyes, "glance_at", lambda *given: pause.wait(0.5) or original(*given))
    assert len(quick.index(folder, quick=True).indexed) == 12
    assert sum(glances := quick.models.image.glances) == len(frame_vectors(quick)) == 12 and len(glances) < 6


def test_speech_is_heard_while_frames_are_embedded(quick, day, monkeypatch):
    write_sound(day / "20240303_080000.wav", 700, [10, 310, 650])
    has_heard, hear, glance = threading.Event(), Ears.transcribe, GlancingEyes.glance_at
    monkeypatch.setattr(Ears, "transcribe", lambda *given: has_heard.set() or hear(*given))
    monkeypatch.setattr(GlancingEyes, "glance_at", lambda *given: glance(*given) if has_heard.wait(30) else 1 / 0)
    quick.index(day, quick=True)
    assert starts(quick) == [10, 310, 650] and "speech" not in vars(quick.models)


def test_what_is_forgotten_after_it_was_heard_ahead_is_not_stored(quick, day, monkeypatch):
    write_sound(day / "20240303_080000.wav", 60, [10, 40])
    has_heard, hear, glance = threading.Event(), Ears.transcribe, GlancingEyes.glance_at

    def forget_first(*given):
        assert has_heard.wait(30)
        with quick.reopened() as owner:
            owner.forget("2024-03-03 08:00:05", "2024-03-03 08:00:15")
        return glance(*given)

    monkeypatch.setattr(Ears, "transcribe", lambda *given: (hear(*given), has_heard.set())[0])
    monkeypatch.setattr(GlancingEyes, "glance_at", forget_first)
    quick.index(day, quick=True)
    assert starts(quick) == [40]


def test_a_listeners_failure_is_raised_in_its_recordings_turn(quick, day, monkeypatch):
    def fail(*_):
        raise ModelError("The speech model is out of memory.")

    write_sound(day / "20240303_080000.wav", 20, [10])
    monkeypatch.setattr(Ears, "transcribe", fail)
    with pytest.raises(ModelError, match="out of memory"):
        quick.index(day, quick=True)
    assert [each.state for each in quick.recordings()] == ["pending", "searchable", "searchable"]
