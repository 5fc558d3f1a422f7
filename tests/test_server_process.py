"""`scout-server` as a command, and as a process that can freeze and die."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from conftest import MODEL_CACHE, run_main
from PIL import Image, ImageDraw
from scripted import ScriptedModels, home_server

from egoscout import Memory
from egoscout.agent import turns
from egoscout.config import ModelSettings, Settings, load_settings
from egoscout.models.interfaces import Message
from egoscout.models.model_loader import Models
from egoscout.models.offload import pairing, server_state
from egoscout_server.certificate import own_certificate
from egoscout_server.cli import main
from egoscout_server.lineup import open_model

# The vision model sends its own process the signal, so it comes in mid-call.
SCRIPTED_SERVER = """
import functools, os, sys
import scripted
from egoscout_server import cli, serving

def opener(role, *rest):
    model = scripted.open_served(role, *rest)
    calls = iter(range(1000))
    model.before = lambda: next(calls) == 1 and os.kill(os.getpid(), int(os.environ["FATE"]))
    return model

serving.serve = functools.partial(serving.serve, opener=opener)
cli.main()
"""


@pytest.fixture
def scout_server(monkeypatch, capsys):
    return partial(run_main, main, monkeypatch, capsys)


@contextmanager
def doomed_server(fate, *options):
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    command = [sys.executable, "-c", SCRIPTED_SERVER, "--port", "0", "--vision", "large/vision", *options]
    environment = os.environ | {"FATE": str(int(fate)), "PYTHONPATH": path, "SCOUT_MODELS__GPU_LAYERS": "0"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            said = ""
            while "egoscout://" not in said and (line := process.stdout.readline()):
                said += line
            pairing.store(pairing.read_string(said))
            assert server_state(Settings(server={"silence_seconds": 30})).state == "ready"
            yield process, said
        finally:
            process.kill()


def test_a_server_killed_while_it_captions_leaves_every_recording_complete(memory, day):
    with doomed_server(signal.SIGKILL) as (process, said):
        memory.index(day)
        assert process.wait(10) == -signal.SIGKILL
    assert ("Running on the CPU" in said, "https://127.0.0.1:" in said, "this machine only" in said) == (True,) * 3
    settings = Settings(timezone="UTC", server={"offload": "never"})
    with Memory(memory.library.folder.with_name("alone"), settings, ScriptedModels(settings)) as alone:
        alone.index(day)
        lines = list(memory.timeline())
        assert [line.replace("Seen closely: ", "") for line in lines] == list(alone.timeline())
    assert sum("Seen closely" in line for line in lines) == 1
    assert ({each.state for each in memory.recordings()}, memory.models.image.embedded) == ({"indexed"}, 0)


def test_a_server_that_freezes_in_mid_question_is_given_up_on(memory, day, tmp_path):
    memory.index(day)
    own = own_certificate(tmp_path, ["localhost"])
    with doomed_server(signal.SIGSTOP, "--cert", own.path, "--key", own.key):
        assert pairing.stored().fingerprint == own.fingerprint()
        settings = load_settings()
        with Memory(memory.library.folder, settings, ScriptedModels(settings)) as paired:
            answer = paired.ask("Where are my keys?")
        assert answer.reply == "In the bowl"
        assert [(step.tool, step.ran_on) for step in answer.steps] == [
            ("rag", "device"),
            ("video_seg", "server"),
            ("video_seg", "device"),
            ("answer", "device"),
        ]
        assert "The home server did not answer" in answer.notes[0]
        assert (paired.models.server.answered > 0, paired.models.server.missed) == (True, 1)


def test_tokens_are_per_device_and_revocable(scout_server, tmp_path):
    with home_server(folder := tmp_path / "state") as server:
        laptop = scout_server("--state", folder, "pair", " My  Laptop")[1]
        assert "already" in scout_server("pair", "my laptop", "--state", folder)[2]
        listed = json.loads(scout_server("devices", "--json", "--state", folder)[1])
        assert [device["name"] for device in listed] == ["device 0", "my laptop"]
        assert server_state(Settings(server={"url": laptop})).state == "ready"
        assert scout_server("revoke", "MY LAPTOP", "--state", folder)[0] == 0
        states = [server_state(Settings(server={"url": each})).state for each in (laptop, server.pairing.string)]
        assert states == ["wrong_token", "ready"]
        server.state.devices.path.write_text("{")
        assert server_state(Settings(server={"url": server.pairing.string})).state == "wrong_token"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--port", "taken"], "--port"),
        (["--host", ""], "--host is empty"),
        (["--port", "0", "--cert", "junk"], "not a certificate"),
        (["--port", "0", "--vision", "./absent.gguf"], "does not exist"),
        (["--port", "0", "--url", "http://gpu"], "TLS"),
        (["--queue", "0"], "--queue"),
        (["pair", "a\x1b[2Jb"], "device's name"),
        (["--port", "9000", "pair", "laptop"], "--url"),
        (["revoke", "nobody"], "no device"),
    ],
)
def test_a_mistake_is_one_line(scout_server, tmp_path, arguments, said):
    (tmp_path / "junk").write_text("junk")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, err = scout_server(*(taken.getsockname()[1] if word == "taken" else word for word in arguments))
    assert (status > 0, said in err, len(err.splitlines())) == (True, True, 1)


def test_the_unit_runs_the_server_with_the_options_given(scout_server):
    unit = scout_server("--host", "0.0.0.0", "--print-unit", "--vision", 'my "50%" $model.gguf')[1]
    assert '"-m" "egoscout_server" "--host" "0.0.0.0" "--vision" "my \\"50%%\\" $$model.gguf"\n' in unit


@pytest.mark.real
def test_real_models_give_through_the_server_what_they_give_here(tmp_path):
    # One thread, because llama.cpp's threads stall each other when other tests share the cores.
    own = ModelSettings(cache=MODEL_CACHE, threads=1, policy="HuggingFaceTB/SmolLM2-135M-Instruct")
    sources = {"vision": own.vision, "policy": own.policy, "speech": "none", "text": "none"}
    card = Image.new("RGB", (384, 288), "red")
    ImageDraw.Draw(card).text((60, 90), "EXIT", "white", font_size=96)
    with home_server(tmp_path, sources=sources, opener=open_model, settings=Settings(models=own)) as server:
        models = Models(Settings(models=own, server={"url": server.pairing.string, "offload": "always"}))
        pictures, asked = [np.asarray(card)], "What word is written here?"
        assert np.array_equal(models.for_backlog.embed_pictures(pictures), server.image.embed_pictures(pictures))
        assert "exit" in models.for_questions.look(pictures, asked, 8).lower()
        grammar, messages = turns.grammar([turns.Call("rag")], [1]), [Message("user", "Where are my keys?")]
        written = models.for_questions.server_policy().generate(messages, 8, grammar)
        for model, engine in ((server.policy, server.policy.engine), (server.vision, server.vision._engine)):
            held = len(engine.snapshot())
            model.forget()
            assert len(engine.snapshot()) < 1000 < held
        assert (written[:7], written) == ("<think>", server.policy.generate(messages, 8, grammar))
