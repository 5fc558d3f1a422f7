"""The main job through the installed commands. scripts/test-installs.sh runs this in each environment that it makes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

import egoscout


def run(program, *arguments):
    line = [Path(sys.executable).with_name(program), *arguments]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def scout(*arguments):
    done = run("scout", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_it_is_not_the_checkout_that_runs():
    assert ROOT not in Path(egoscout.__file__).parents


def test_video_and_speech_are_indexed_searched_and_answered():
    assert run("scout", "sample", "sample").returncode == 0
    assert len(scout("index", "--quick", "sample")["indexed"]) == 2
    seen, heard = (scout("search", text)[0] for text in ("a red stop sign", "dentist"))
    assert seen["path"].endswith("080000.mp4") and seen["offset"] >= 12
    assert "Friday" in heard["text"]
    assert "blue bowl" in scout("ask", "Where did I leave my keys?")["reply"]


def test_real_footage_is_indexed_and_answered(shared):
    video = shared / "footage" / "recordings" / "VID_20240304_123840.mp4"
    assert scout("index", video)["indexed"] == [str(video)]
    answer = scout("ask", "Where did I heat the nachos?")
    assert answer["found"] and answer["evidence"][0]["path"] == str(video)


def test_a_model_is_converted(monkeypatch, tmp_path):
    monkeypatch.setenv("SCOUT_MODELS__CACHE", str(tmp_path / "models"))
    monkeypatch.setenv("SCOUT_MODELS__READER", "google/flan-t5-base")
    monkeypatch.setenv("SCOUT_MODELS__SPEECH", "openai/whisper-tiny")
    assert [row["role"] for row in scout("models", "prepare", "speech") if row["ready"]] == ["speech"]


@pytest.mark.parametrize("program", ["scout", "scout-export", "scout-server", "scout-train"])
def test_each_command_starts(program):
    assert run(program, "--help").returncode == 0


def test_training_names_what_it_lacks_in_one_line():
    done = run("scout-train", "run", "--recipe", "smoke", "--out", "run")
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "egoscout[training]" in line and "Python 3.11" in line
    assert not Path("run").exists()
