"""The endpoint client against a real llama.cpp server on loopback."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import closing, contextmanager

import httpx
import numpy as np
import pytest
from conftest import MODEL_CACHE

from egoscout.agent.policies.model import MALFORMED_IN_A_ROW
from egoscout.config import ModelSettings, Settings
from egoscout.errors import ContextFullError, ModelError
from egoscout.models import files
from egoscout.models.endpoint import Endpoint
from egoscout.models.interfaces import Message
from egoscout.models.model_loader import Models
from egoscout_training.journal import Journal
from egoscout_training.recipe import checked_recipe
from egoscout_training.synthesis import synthesise
from egoscout_training.teachers import ModelTeacher

SERVER = os.environ.get("LLAMA_SERVER") or shutil.which("llama-server")
pytestmark = [pytest.mark.real, pytest.mark.skipif(not SERVER, reason="llama-server is not on PATH or in LLAMA_SERVER")]

MODELS = Models(Settings(models=ModelSettings(cache=MODEL_CACHE, policy="HuggingFaceTB/SmolLM2-135M-Instruct")))


@contextmanager
def llama_server(*options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # A worker may be held to one core, where two threads spin in wait for each other.
    threads = os.environ.get("OMP_NUM_THREADS", "2")
    command = [SERVER, "--host", "127.0.0.1", "--port", str(port), "--parallel", "1", "--threads", threads, *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not is_up(port):
                time.sleep(0.2)
            assert server.poll() is None
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def is_up(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


@pytest.fixture(scope="module")
def url():
    with llama_server("--model", files.gguf_in(MODELS.prepare("policy")), "--ctx-size", "2048") as url:
        yield url


def test_it_answers(url):
    assert "Paris" in Endpoint(url, ModelSettings()).generate([Message("user", "What is the capital of France?")], 20)


def test_replies_are_weighed_by_their_likelihoods(url):
    weights = Endpoint(url, ModelSettings()).weigh([], "Is Paris in France?", ["Yes", "No"])
    assert max(weights) < 0 < np.exp(weights).sum() <= 1 and weights[0] != weights[1]


def test_a_reply_that_reaches_the_contexts_end_is_told_from_one_at_its_limit():
    model = files.gguf_in(MODELS.prepare("policy"))
    with llama_server("--model", model, "--ctx-size", "256", "--no-warmup", "--ignore-eos") as url:
        endpoint, story = Endpoint(url, ModelSettings()), [Message("user", "word " * 210)]
        assert endpoint.generate(story, 3)
        with pytest.raises(ContextFullError):
            endpoint.generate(story, 100)


def test_a_full_context_is_told_apart(url):
    with pytest.raises(ContextFullError):
        Endpoint(url, ModelSettings()).generate([Message("user", "word " * 3000)], 5)


def test_a_model_too_weak_for_the_format_ends_in_not_found(url, memory, day):
    memory.index(day, quick=True)
    memory.models.writer = Endpoint(url, ModelSettings())
    # The time of asking is in the prompt. It and the processor's rounding decide how so weak a model goes wrong.
    answer = memory.ask("Where did I leave my umbrella?", "2024-03-05 09:00", policy=url)
    assert not answer.found
    assert len(answer.steps) <= MALFORMED_IN_A_ROW


def test_a_time_out_names_its_setting(url):
    with pytest.raises(ModelError, match="timeout_seconds"):
        Endpoint(f"{url}#any", ModelSettings(timeout_seconds=0.02)).generate(
            [Message("user", "Tell a story. " * 300)], 80
        )


def test_the_vision_role_and_a_server_that_has_stopped(monkeypatch):
    # conda-forge's build has no AVX, and takes minutes over a picture unless BLAS does the multiplying.
    monkeypatch.setenv("MTMD_BACKEND_DEVICE", "BLAS")
    folder = MODELS.prepare("vision")
    weights = ["--model", folder / files.LANGUAGE_MODEL, "--mmproj", folder / files.PROJECTOR]
    with llama_server(*weights, "--no-warmup", "--flash-attn", "off") as url:
        endpoint = Endpoint(url, ModelSettings(timeout_seconds=600))
        said = endpoint.look([np.full((256, 256, 3), (220, 0, 0), np.uint8)], "What colour is this image?", 16)
    assert "red" in said.lower()
    with pytest.raises(ModelError, match="Cannot reach"):
        endpoint.look([], "Hello", 5)


def test_it_can_teach(url, world, keys_task, tmp_path, monkeypatch):
    """So small a teacher seldom succeeds, but each of its tries is sampled, judged and counted."""
    # It may ramble to the limit, which takes minutes on a build without AVX.
    monkeypatch.setattr("egoscout_training.teachers.FULL_TURN_TOKENS", 40)
    teacher = ModelTeacher(Endpoint(url, ModelSettings(), temperature=0.8))
    with closing(Journal(tmp_path / "journal.db")) as journal:
        counts = synthesise(world, teacher, [keys_task], checked_recipe({}, ["data.tries=2"]), journal).counts
    judged = sum(count for name, count in counts.items() if name.startswith(("stage 1 rejected", "stage 1: kept")))
    assert counts["stage 1: tries"] == judged > 0
