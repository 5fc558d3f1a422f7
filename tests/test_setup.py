"""What scripts/setup.sh installs and builds. A stand-in for Python records what pip is asked to do."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from conftest import ROOT

RECORDER = """#!/usr/bin/env bash
case "$*" in
    "-m venv .venv") mkdir -p .venv/bin && cp "$0" .venv/bin/python ;;
    *"show --quiet torch" | *+cpu | *" uv") [ ! -e no-torch ] ;;
    *"--no-deps torch"*) echo "${@: -1}" >> installs ;;
    *--only-binary*) [ -e published ] ;;
    *"import llama_cpp"*) [ ! -e unloadable ] ;;
    *--cache-dir*) echo "$* | $CMAKE_ARGS" >> builds; [ ! -e broken ] ;;
    *--editable*) echo "${@: -1}" >> installs ;;
esac
"""


@pytest.fixture
def setup(tmp_path):
    """Runs the script in a copy of the checkout, and returns the builds that it asked for."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (python := tmp_path / "python").write_text(RECORDER)
    python.chmod(0o700)

    def run(*arguments, **variables):
        (builds := tmp_path / "builds").write_text("")
        own = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHON": str(python), "CXX": "true"}
        subprocess.run(
            ["scripts/setup.sh", *arguments], env=own | variables, check=True, capture_output=True, text=True
        )
        return builds.read_text().splitlines()

    return run


def cache_of(build):
    return build.partition("--cache-dir ")[2].partition(" llama-cpp-python")[0]


def change_the_build(checkout):
    with (checkout / "scripts" / "llama-lean.cmake").open("a") as file:
        file.write("set(GGML_OPENMP OFF)\n")


def test_a_changed_build_replaces_the_installed_one_and_cannot_take_its_wheel(setup, tmp_path):
    [first] = setup()
    assert setup() == []
    change_the_build(tmp_path)
    [second] = setup()
    assert "--force-reinstall" in second
    assert "" != cache_of(first) != cache_of(second)


def test_a_fresh_environment_takes_the_wheel_of_the_same_build(setup, tmp_path):
    [first] = setup()
    shutil.rmtree(tmp_path / ".venv")
    assert [cache_of(build) for build in setup()] == [cache_of(first)]


def test_options_are_kept_until_others_are_given(setup, tmp_path):
    [plain] = setup()
    [given] = setup(CMAKE_ARGS="-DGGML_VULKAN=on")
    assert given.endswith("-DGGML_VULKAN=on")
    assert cache_of(given) != cache_of(plain)
    assert setup() == []
    change_the_build(tmp_path)
    assert setup()[0].endswith("-DGGML_VULKAN=on")
    assert "VULKAN" not in setup(CMAKE_ARGS="")[0]


def test_a_failed_build_is_named_and_tried_again(setup, tmp_path):
    (tmp_path / "broken").touch()
    with pytest.raises(subprocess.CalledProcessError) as failure:
        setup()
    assert "Building llama.cpp failed" in failure.value.stderr
    (tmp_path / "broken").unlink()
    assert len(setup()) == 1


def test_a_ready_built_llama_cpp_spares_the_compiler_unless_it_does_not_suit(setup, tmp_path):
    if not (flags := Path("/proc/cpuinfo")).exists() or "avx2" not in flags.read_text():
        pytest.skip("the ready-built wheel for Linux needs AVX2")
    (tmp_path / "published").touch()
    assert setup(CXX="false") == []
    assert len(setup(CMAKE_ARGS="-DGGML_VULKAN=on")) == 1
    (tmp_path / "unloadable").touch()
    assert len(setup(CMAKE_ARGS="")) == 1


def test_a_minimal_setup_leaves_out_the_tools_until_they_are_asked_for(setup, tmp_path):
    for arguments in (["--minimal"], ["--minimal"], [], ["--minimal"], []):
        setup(*arguments)
    assert (tmp_path / "installs").read_text().split() == [".", ".[dev]"]


@pytest.mark.parametrize(("machine", "torch"), [("aarch64", ["torch>=2.8,<2.11"]), ("x86_64", [])])
def test_arm_takes_an_older_torch_where_the_cpu_build_is_out_of_reach(setup, tmp_path, machine, torch):
    (tmp_path / "no-torch").touch()
    for name, body in {"uname": f'[ "$1" = -m ] && echo {machine} || echo Linux', "nvidia-smi": "false"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o700)
    setup("--minimal", PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert (tmp_path / "installs").read_text().split() == [*torch, "."]


def test_the_time_left_follows_the_pace_of_this_machine():
    def minutes_left(seconds_so_far):
        script = f". {ROOT}/scripts/progress.sh; step models Converting."
        own = os.environ | {"FIRST_RUN_BEGAN": str(int(time.time()) - seconds_so_far)}
        said = subprocess.run(["bash", "-c", script], env=own, capture_output=True, text=True, check=True).stderr
        return int(said.removeprefix("Converting. About ").removesuffix(" min left.\n"))

    assert minutes_left(3000) == pytest.approx(10 * minutes_left(300), rel=0.25)
