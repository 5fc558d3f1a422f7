"""`scout index` and its worker process, on scripted models."""

import os
import signal
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import psutil
import pytest
from filelock import FileLock
from scripted import Eyes, ScriptedModels, write_video
from test_watching import FaultyModels, states, until, workers

from egoscout.config import WatchSettings
from egoscout.errors import ScoutError
from egoscout.outputs import work_folder
from egoscout.watch import one_run


class DoomedEyes(Eyes):
    def embed_pictures(self, pictures):
        os.kill(os.getpid(), signal.SIGKILL)


class OversizedModels(ScriptedModels):
    image = cached_property(lambda self: DoomedEyes())


@pytest.fixture
def settings(memory, monkeypatch):
    monkeypatch.setattr(one_run, "ATTEMPTS", 1)  # Each attempt costs a process.
    changes = {"library": str(memory.library.folder), "watch": WatchSettings(stall_seconds=3)}
    return memory.settings.model_copy(update=changes)


def test_a_crash_or_hang_costs_one_file_until_it_changes_or_is_named_alone(memory, settings, tmp_path, caplog):
    (folder := tmp_path / "in").mkdir()
    oldest, crashing, hanging, newest = (
        write_video(folder / f"VID_20240304_0{hour}0000.mp4", [(thing, 2)])
        for hour, thing in enumerate(("keys", "apple", "frog", "wall"))
    )
    (folder / "notes.txt").write_text("shopping")
    report = one_run.index_in_worker([folder], settings, FaultyModels, quick=True)
    assert (sorted(report.indexed), report.unchanged, workers()) == ([str(oldest), str(newest)], [], [])
    assert "crashed (Segmentation fault" in report.failed[str(crashing)] and "hung" in report.failed[str(hanging)]
    assert [sum(name in text for text in caplog.messages) for name in (hanging.name, "notes.txt")] == [1, 1]
    assert memory.index(folder, quick=True).failed == report.failed == memory.status().set_aside
    assert memory.index([crashing, hanging], quick=True).failed == report.failed
    assert memory.index(hanging, quick=True).indexed == [str(hanging)]
    os.utime(crashing, (0, 0))
    assert memory.index(folder, quick=True).indexed == [str(crashing)]
    assert (states(memory), memory.status().set_aside) == (["searchable"] * 4, {})


def test_no_file_is_blamed_for_a_model_that_dies_on_anything(memory, settings, tmp_path):
    clip = write_video(tmp_path / "VID_20240304_080000.mp4", [("keys", 2)])
    with pytest.raises(ScoutError, match=r"The image model was killed \(probably for lack of memory\)"):
        one_run.index_in_worker([clip], settings, OversizedModels)
    assert memory.status().set_aside == {}


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_command_leaves_no_worker_and_no_traceback(tmp_path, number, status):
    program = (
        "import signal, egoscout.cli; signal.signal(signal.SIGINT, signal.default_int_handler); egoscout.cli.main()"
    )
    # The worker waits for this lock, so it can only be ended from outside.
    (library := tmp_path / "library").mkdir()
    with FileLock(library / "write.lock"):
        line = [sys.executable, "-c", program, "index", "--library", library, tmp_path]
        with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, start_new_session=True) as command:
            parent = psutil.Process(command.pid)
            until(lambda: any("spawn_main" in " ".join(child.cmdline()) for child in parent.children()))
            if number == signal.SIGKILL:  # Python itself complains if the worker has not yet been told its job.
                until(lambda: any(child.num_threads() > 1 for child in parent.children()))
            assert "numpy" not in (Path(f"/proc/{command.pid}/maps").read_text() if sys.platform == "linux" else "")
            (os.killpg if number == signal.SIGINT else os.kill)(command.pid, number)
            # The pipe closes only when the worker has gone too.
            assert "Traceback" not in command.communicate(timeout=30)[1]
    assert command.returncode == status


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_command_that_is_told_to_stop_removes_its_work_folder(scout, tmp_path, monkeypatch, number):
    def stopped_midway(_):
        with work_folder(tmp_path):
            assert callable(signal.getsignal(number))
            signal.raise_signal(number)

    before = signal.signal(number, signal.SIG_DFL)
    monkeypatch.setattr("egoscout.media.sample.build_sample", stopped_midway)
    assert scout("sample", tmp_path)[0] == 128 + number
    assert (list(tmp_path.glob(".scout-*")), signal.signal(number, before)) == ([], signal.SIG_DFL)
