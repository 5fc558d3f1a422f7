"""The server as any HTTP client sees it, and its parts."""

import base64
import io
import json
import socket
import ssl
import threading
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from loopback import serving
from PIL import Image
from scripted import home_server, open_served

from egoscout.agent import turns
from egoscout.config import ModelSettings, Settings
from egoscout.errors import ModelError
from egoscout.models import hardware
from egoscout.models.offload import wire
from egoscout.models.offload.packing import pack_picture
from egoscout_server import lanes
from egoscout_server.defaults import TIERS
from egoscout_server.hardware import Hardware
from egoscout_server.lanes import Job, Lane
from egoscout_server.lineup import Wishes, load_lineup, open_model
from egoscout_server.refusals import RefusedError

WALL = pack_picture(np.full((16, 16, 3), 120, np.uint8))
LOOK = {"pictures": [WALL], "prompt": "What is this?", "max_tokens": 5}
TURN = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 5}


@contextmanager
def connected(folder, **options):
    with home_server(folder, **options) as server:
        server.trust = ssl.create_default_context(cafile=server.certificate.path)
        headers = {"Authorization": f"Bearer {server.pairing.token}"}
        with httpx.Client(base_url=server.pairing.url, headers=headers, verify=server.trust, trust_env=False) as client:
            server.client = client
            yield server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with connected(tmp_path_factory.mktemp("server"), rate=100_000) as running:
        yield running


def blank(width, height, kind="PNG"):
    Image.new("1", (width, height)).save(encoded := io.BytesIO(), kind)
    return base64.b64encode(encoded.getvalue()).decode()


def first_line_of_reply(server, head):
    """Sends a request's head, and none of its body."""
    with (
        socket.create_connection((server.pairing.host, server.pairing.port), 10) as plain,
        server.trust.wrap_socket(plain, server_hostname="localhost") as secure,
    ):
        secure.sendall(f"POST /v1/look HTTP/1.1\r\nHost: localhost\r\n{head}\r\n\r\n".encode())
        return secure.recv(4096).partition(b"\r\n")[0].decode()


@pytest.mark.parametrize("offered", ["", "Bearer", "Bearer wrong", "Basic {token}", "{token}"])
def test_only_health_and_the_description_need_no_token(server, offered):
    headers = {"Authorization": offered.format(token=server.pairing.token)}
    paths = server.client.get("/openapi.json", headers=headers).json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    routes += [("get", "/docs"), ("post", "/health/../v1/look"), ("post", "/v1/look/")]
    reached = {
        path for method, path in routes if server.client.request(method, path, headers=headers).status_code != 401
    }
    assert reached == {"/health"}
    assert {path for path, methods in paths.items() for each in methods.values() if "security" not in each} == reached


def test_the_token_and_the_size_are_checked_before_the_body_is_read(server):
    assert "401" in first_line_of_reply(server, "Content-Length: 1000")
    head = f"Authorization: Bearer {server.pairing.token}\r\nContent-Length: {wire.MAX_BODY_BYTES + 1}"
    assert "413" in first_line_of_reply(server, head)


def test_plain_http_is_not_spoken(server):
    with pytest.raises(httpx.TransportError):
        server.client.get(server.pairing.url.replace("https", "http") + "/health")


@pytest.mark.parametrize(
    ("pictures", "status", "said"),
    [
        ([WALL] * 65, 422, "64"),
        ([blank(4097, 8)], 413, "4,096"),
        ([blank(4000, 4000)] * 2, 413, "pixels in all"),
        ([blank(4, 100)], 422, "under 8"),
        ([blank(16, 16, "GIF")], 422, "JPEG or PNG"),
        ([WALL[:-12]], 422, "whole"),
        (["file:///picture.jpg"], 422, "base64"),
    ],
)
def test_pictures_past_a_limit_reach_no_model(server, pictures, status, said):
    calls = len(server.vision.counts)
    reply = server.client.post("/v1/look", json=LOOK | {"pictures": pictures})
    assert (reply.status_code, said in reply.json()["detail"], len(server.vision.counts)) == (status, True, calls)


def test_a_url_or_a_path_is_never_opened(server, tmp_path):
    fetched = []
    (path := tmp_path / "wall.jpg").write_bytes(base64.b64decode(WALL))
    with serving(lambda *_: fetched.append(1) or (200, {}, path.read_bytes())) as url:
        bodies = (LOOK | change for change in ({"pictures": [url]}, {"pictures": [str(path)]}, {"model": url}))
        assert [server.client.post("/v1/look", json=body).status_code for body in bodies] == [422] * 3
    assert fetched == []


@pytest.mark.parametrize(
    ("route", "content", "status"),
    [
        ("look", lambda: b"[" * 100_000, 422),
        ("look", lambda: b"[" + b"0," * 300_000 + b"0]", 413),
        ("look", lambda: (b" " * (1 << 20) for _ in range(17)), 413),
        ("look", lambda: json.dumps(LOOK | {"prompt": "\ud800"}), 422),
        ("look", lambda: json.dumps(LOOK | {"max_tokens": float("nan")}), 422),
        ("transcribe", lambda: b"odd", 422),
        ("transcribe", lambda: bytes(2 * 16000 * 481), 413),
        ("generate", lambda: json.dumps(TURN | {"messages": [{"role": "user", "content": "a" * 64_000}] * 5}), 413),
        ("generate", lambda: json.dumps(TURN | {"grammar": "root ::= root"}), 422),
    ],
)
def test_a_bad_body_is_refused(server, route, content, status):
    reply = server.client.post(f"/v1/{route}", content=content(), headers={"Content-Type": "application/json"})
    assert (reply.status_code, set(reply.json())) == (status, {"code", "detail"})


def test_the_agents_own_grammar_is_let_through(server):
    grammar = turns.grammar([turns.Call("rag"), turns.Call("video_seg", {"moment": "#1", "part": "after"})], [1, 2])
    assert server.client.post("/v1/generate", json=TURN | {"grammar": grammar}).json()["result"]
    assert server.policy.grammars[-1] == grammar


def test_nothing_that_was_sent_is_repeated_logged_or_written(server, caplog, monkeypatch):
    def failing(pictures, prompt, max_tokens):
        raise ValueError(prompt)

    kept = {path: path.read_bytes() for path in server.state.folder.iterdir()}
    monkeypatch.setattr(server.vision, "look", failing)
    caplog.set_level("DEBUG", "egoscout_server")
    bodies = (LOOK | change for change in ({"prompt": "secret"}, {"secret": 1}, {"max_tokens": "secret"}))
    replies = [server.client.post("/v1/look", json=body) for body in bodies]
    assert replies[0].json()["problem"] == {"code": "failed", "detail": "ValueError"}
    replies += [server.client.get("/secret"), server.client.get("/metrics")]
    assert 'scout_calls_total{outcome="failed",route="look"} 1.0' in replies[-1].text
    assert "ValueError" in caplog.text
    assert "secret" not in caplog.text + "".join(reply.text for reply in replies)
    assert {path: path.read_bytes() for path in server.state.folder.iterdir()} == kept
    assert not any(server.pairing.token.encode() in content for content in kept.values())
    assert not any(path.stat().st_mode & 0o077 for path in kept)


def test_generated_requests_get_no_server_error(server):
    schema = schemathesis.openapi.from_dict(server.client.get("/openapi.json").json())
    statuses = set()

    @settings(max_examples=40, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(schema.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE) | schema.as_strategy())
    def send(case):
        headers = dict(server.client.headers)
        statuses.add(case.call(server.pairing.url, headers=headers, verify=str(server.certificate.path)).status_code)

    send()
    assert {200, 422} <= statuses <= {200, 401, 422}


def test_a_device_that_asks_too_often_is_told_when_to_retry_and_others_are_not(tmp_path):
    with connected(tmp_path, rate=1) as server:
        refused = next(reply for _ in range(100) if (reply := server.client.get("/hello")).is_error)
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        other = {"Authorization": f"Bearer {server.state.devices.add('other')}"}
        assert server.client.get("/hello", headers=other).is_success


def test_a_full_queue_is_busy_and_a_call_whose_device_left_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(lanes, "IDLE_SECONDS", 0.01)
    with connected(tmp_path, queue=1) as server:
        server.vision.before = (release := threading.Event()).wait
        with server.client.stream("POST", "/v1/look", json=LOOK) as running:
            beats = running.iter_raw()
            assert next(beats).isspace()
            with server.client.stream("POST", "/v1/look", json=LOOK):
                busy = server.client.post("/v1/look", json=LOOK)
            assert (busy.status_code, busy.json()["code"], busy.headers["Retry-After"]) == (503, "busy", "1")
            assert any('outcome="abandoned"' in server.client.get("/metrics").text for _ in range(100))
            assert not server.vision.forgotten.is_set()
            release.set()
            assert json.loads(b"".join(beats))["result"] == "Seen closely: Nowhere."
        assert server.vision.forgotten.wait(10)
        assert server.vision.counts == [1]


def test_questions_go_first_and_backlog_cannot_take_their_places():
    lane, order, began, release = Lane(1, 4), [], threading.Event(), threading.Event()

    def submit(name, priority):
        lane.submit(job := Job("look", priority, lambda: order.append(name)))
        return job

    lane.submit(Job("look", "backlog", lambda: began.set() or release.wait()))
    began.wait()
    jobs = [submit("b1", "backlog"), submit("b2", "backlog")]
    with pytest.raises(RefusedError, match="busy"):
        submit("b3", "backlog")
    jobs += [submit("q1", "question"), submit("q2", "question")]
    with pytest.raises(RefusedError, match="busy"):
        submit("q3", "question")
    release.set()
    for job in jobs:
        job.done.result(10)
    assert order == ["q1", "q2", "b1", "b2"]


def test_a_question_that_would_wait_long_is_refused_at_once(monkeypatch):
    clock, began, release = [1.0], threading.Event(), threading.Event()
    monkeypatch.setattr(lanes, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    (lane := Lane(1, 4)).submit(first := Job("transcribe", "backlog", lambda: clock.insert(0, 46.0)))
    first.done.result(10)
    lane.submit(Job("transcribe", "backlog", lambda: began.set() or release.wait()))
    began.wait()
    with pytest.raises(RefusedError, match="45 s"):
        lane.submit(Job("look", "question", list))
    release.set()


def test_an_engine_is_given_several_calls_at_once(tmp_path):
    together = threading.Barrier(2, timeout=10)

    def respond(request, body):
        if body:
            together.wait()
        return 200, {}, json.dumps({"data": [{"id": "big"}], "choices": [{"message": {"content": "A wall."}}]}).encode()

    def opener(role, *rest):
        return (open_model if role in ("vision", "policy") else open_served)(role, *rest)

    with serving(respond) as url, connected(tmp_path, sources={"vision": url, "policy": url}, opener=opener) as server:
        offers = server.client.get("/hello").json()["offers"]
        assert (offers["vision"]["model"], offers["vision"]["frames"], offers["policy"]["style"]) == ("big", 20, "full")
        with server.client.stream("POST", "/v1/generate", json=TURN) as turn:
            assert server.client.post("/v1/look", json=LOOK).json()["result"] == "A wall."
            assert json.loads(turn.read())["result"] == "A wall."


@pytest.mark.parametrize(("gigabytes", "tier"), [(0, 3), (7.8, 2), (15.9, 1), (23.6, 0)])
def test_defaults_follow_gpu_memory(gigabytes, tier):
    offer = load_lineup(Settings(), Hardware("a card", gigabytes), Wishes(), open_served)["vision"].offer
    assert (offer.model, offer.frames) == (TIERS[tier].vision, TIERS[tier].frames)


def test_a_default_that_fails_gives_way_but_a_named_model_does_not(caplog):
    def opener(role, settings, frames):
        if settings.models.vision in (TIERS[0].vision, "mine/vision"):
            raise ModelError("It does not fit.")
        return open_served(role, settings, frames)

    lineup = load_lineup(Settings(), Hardware("a card", 24), Wishes({"speech": "None"}), opener)
    assert (lineup["vision"].offer.model, "speech" in lineup, "does not fit" in caplog.text) == (
        TIERS[1].vision,
        False,
        True,
    )
    with pytest.raises(ModelError):
        load_lineup(Settings(models=ModelSettings(vision="mine/vision")), Hardware("a card", 24), Wishes(), opener)


def test_cards_add_up_but_count_only_if_llama_cpp_can_use_them(tmp_path, monkeypatch):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'RTX A, 24576'; echo 'RTX B, 8192'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(hardware.platform, "machine", lambda: "x86_64")
    monkeypatch.setattr("llama_cpp.llama_supports_gpu_offload", lambda: True)
    assert hardware.find_hardware(ModelSettings()) == Hardware("RTX A and RTX B, with 32 GB", 32)
    monkeypatch.setattr("llama_cpp.llama_supports_gpu_offload", lambda: False)
    assert hardware.find_hardware(ModelSettings()) == Hardware(
        "the CPU, because llama.cpp was not built for the RTX A and RTX B"
    )
