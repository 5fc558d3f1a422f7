"""The page's server, over real HTTP."""

import io
import json
import os
import re
import signal
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import av
import httpx
import pytest
from answers import SOURCE, STATE, give_fixed_answers
from scripted import CapableLooker, Reader, ScriptedModels, thing_in, write_timeline, write_tone, write_video
from served import KEY, SCRIPTED_SCOUT, client, environment, served

from egoscout import Answer
from egoscout.web import app, questions
from egoscout.web.address import Address, listen
from egoscout.web.headlines import headline_and_detail


@pytest.fixture
def api(memory):
    with served(memory, names=("laptop.local",)) as address, client(address.link) as opened:
        yield opened


@pytest.fixture
def morning(memory, day):
    """The id of the recording with the apple and the keys."""
    memory.index(day, quick=True)
    return memory.recordings()[0].id


def things_in(response):
    with av.open(io.BytesIO(response.raise_for_status().content)) as clip:
        return [thing_in(frame.to_ndarray(format="rgb24")) for frame in clip.decode(video=0)]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_every_route_needs_the_key(api):
    for name in ("GET /", "GET /api/openapi.json", "HEAD /api/status", "POST /api/ask", *app.HANDLERS):
        method, path = re.sub(r"{\w+}", "1", name).split()
        for key in ("", "wrong", "é", KEY[:-1]):
            assert api.request(method, path, params={"key": key}, headers={"Authorization": ""}).status_code == 401
    page = api.get("/", params={"key": KEY}, headers={"Authorization": ""})
    assert (page.status_code, page.headers["cache-control"], page.cookies) == (200, "no-store", httpx.Cookies())
    assert "default-src 'none'" in page.headers["content-security-policy"]


def test_other_hosts_and_origins_are_refused_even_with_the_key(api):
    def status(**headers):
        return api.get("/api/outline", headers=headers).status_code

    own = f"127.0.0.1:{api.base_url.port}"
    for host in ("example.test", "127.0.0.1.example.test", f"example.test@{own}", "192.0.2.1", ""):
        assert status(Host=host) == 403
    for origin in ("http://example.test", "null", "http://127.0.0.1:1", f"http://{own}.example.test"):
        assert status(Origin=origin) == 403
    assert status(Origin=f"http://{own}") == status(Host="localhost:9000") == status(Host="[::1]:9000") == 200
    assert status(Host="Laptop.local", Origin="https://laptop.local") == 200


def test_a_page_on_every_address_still_refuses_unknown_names():
    everywhere = Address("0.0.0.0", 8377, KEY)
    assert (everywhere.is_called("192.0.2.1"), everywhere.is_called("example.test")) == (True, False)
    assert (everywhere.is_loopback, Address("::1", 1, KEY).link) == (False, f"http://[::1]:1/?key={KEY}")


def test_media_is_served_by_id_alone(api, memory, morning, day):
    original = f"/api/recordings/{morning}/original"
    part = api.get(original, headers={"Range": "bytes=10-19"})
    assert (part.status_code, part.content) == (206, (day / "VID_20240304_080000.mp4").read_bytes()[10:20])
    memory.index(write_timeline(day / "diary.jsonl", [("2024-03-05 09:00", "I nap.")]))
    for path in ("/api/recordings/3/original", "/static/%2e%2e/app.py", "/static/index.html", "/api/recordings/99"):
        assert api.get(path).status_code == 404
    assert api.get(original, params={"path": str(day)}).status_code == 400
    # A camera reuses names, and the new file is not the recording.
    write_video(day / "VID_20240304_080000.mp4", [("frog", 2)])
    assert "offline" in api.get(original).text


def test_nothing_forgotten_plays(api, memory, morning):
    def get(what, **query):
        return api.get(f"/api/recordings/{morning}/{what}", params=query)

    assert things_in(get("clip", offset=56, seconds=6)) == ["wall"] * 20 + ["keys"] * 10
    memory.forget("2024-03-04 08:01:00", "2024-03-04 08:01:10")
    assert things_in(get("clip", offset=56, seconds=6)) == ["wall"] * 20
    refused = [get("original"), get("clip", offset=65, seconds=6), get("frame", offset=65), get("frame", offset=60)]
    assert [each.status_code for each in refused] == [404] * 4


def test_sound_is_converted_too(api, memory, tmp_path):
    memory.index(write_tone(tmp_path / "memo_20240304_090000.wav", 3))
    with av.open(io.BytesIO(api.get("/api/recordings/1/clip", params={"offset": 1, "seconds": 6}).content)) as clip:
        assert [stream.codec_context.name for stream in clip.streams] == ["aac"]
        assert clip.duration / 1e6 == pytest.approx(2, abs=0.1)


def test_bad_input_gets_one_line_and_a_4xx(api, morning):
    for status, said, method, path, body in (
        (400, "is empty", "GET", "/api/search?text=+", None),
        (400, "'text'", "GET", "/api/search", None),
        (400, "day or the month", "GET", "/api/search?text=keys&since=03/04/2024", None),
        (400, "limit", "GET", "/api/search?text=keys&limit=0", None),
        (400, "'memory'", "GET", "/api/search?text=keys&memory=1", None),
        (400, "not a readable photo", "POST", "/api/search", "keys"),
        (400, "'when'", "GET", "/api/days/2024-02-30", None),
        (400, "out of range", "GET", "/api/days/0001-01-01", None),
        (400, "'start'", "GET", "/api/lines?start=nan&end=1", None),
        (404, "no such recording", "GET", f"/api/recordings/{10**30}/frame?offset=0", None),
        (400, "'side'", "GET", "/api/recordings/1/frame?offset=0&side=99999", None),
        (400, "at most 30", "GET", "/api/recordings/1/clip?offset=0&seconds=600", None),
        (404, "erased", "GET", "/api/answers/unknown", None),
        (400, "is empty", "POST", "/api/ask", '{"question": " "}'),
        (400, "2,000", "POST", "/api/ask", json.dumps({"question": "keys " * 500})),
        (400, "'question'", "POST", "/api/ask", '{"question": 7}'),
        (400, "as a time", "POST", "/api/ask", '{"question": "Keys?", "at": "soon\\n\\ud83d"}'),
        (400, "JSON object", "POST", "/api/ask", "[" * 20000),
        (413, "32 kB", "POST", "/api/ask", " " * 40000),
        (413, "32 kB", "POST", "/api/forget", iter([b" " * 20000] * 2)),
        (400, "Swap", "POST", "/api/forget", '{"since": "today", "before": "yesterday", "erase": true}'),
        (400, "'since'", "POST", "/api/forget", '{"erase": true}'),
        (400, "'recording_ids'", "POST", "/api/forget", '{"recording_ids": ["first"]}'),
        (400, "'recordings'", "POST", "/api/forget", '{"since": "today", "recordings": [1], "erase": true}'),
        (400, "No forgotten range", "POST", "/api/lift", '{"since": "today"}'),
        (400, "No recording", "POST", "/api/recordings/99/time", '{"to": "2024-03-04 09:00"}'),
    ):
        response = api.request(method, path, content=body)
        assert (response.status_code, said in response.text, "\n" in response.text) == (status, True, False), path


def test_a_preview_erases_nothing(api, memory, morning):
    preview = api.post("/api/forget", json={"since": "2024-03-04 17:00"}).json()
    assert ([loss["whole"] for loss in preview["losses"]], len(memory.recordings())) == ([True], 2)
    api.post("/api/forget", json={"since": preview["since"], "before": preview["before"], "erase": True})
    assert len(memory.recordings()) == 1


def test_an_answer_is_sent_with_its_outcome_and_in_two_parts(api, memory, day, monkeypatch):
    give_fixed_answers(memory, day, monkeypatch)
    for question, outcome, headline, detail in (
        ("When is the dentist?", "answered", "Friday (moved from Thursday)", SOURCE),
        ("Is the hob on?", "answered", "Yes", f"{STATE} {SOURCE}"),
        ("What did I see?", "answered", "Keys; an apple; a frog", ""),
        ("What colour are my keys?", "shown", "This looks like the moment, but I cannot make out the answer.", SOURCE),
        ("Where is the violin?", "not_found", "I have no record of that.", ""),
    ):
        sent = api.post("/api/ask", json={"question": question}).json()["exchange"]
        assert (sent["outcome"], sent["headline"], sent["detail"]) == (outcome, headline, detail)
        assert api.get("/api/answers").json()[0]["outcome"] == outcome


@pytest.mark.parametrize(
    ("reply", "text", "parts"),
    [
        ("Dr. Li (C++)", 'Dr. Li (C++). "Ask (her)."', ("Dr. Li (C++)", '"Ask (her)."')),
        ("2", "2 (instead of 3 (as said)). Proof (a). B.", ("2 (instead of 3 (as said))", "Proof (a). B.")),
        ("in the bowl", "B: in the bowl. Proof. Confidence: low.", ("In the bowl", "B: in the bowl. Proof.")),
    ],
)
def test_no_word_of_an_answer_is_lost_in_parting_it(reply, text, parts):
    assert headline_and_detail(Answer(text=text, found=True, choice=None, evidence=[], steps=[], reply=reply)) == parts


def test_answers_saved_before_there_were_outcomes_open_whole(api, memory):
    at = "2024-03-04T08:01:05+00:00"
    moment = {"start": at, "end": at, "text": "keys", "score": 0.5, "path": "/day/a.mp4", "offset": 65.0}
    moment |= {"time_source": "name", "at": at, "recording_id": 1, "kind": "video"}
    step = {"turn": 1, "thought": "I search.", "tool": "rag", "arguments": {"keywords": "keys"}, "observation": ""}
    step |= {"move": "search", "reason": None, "start": None, "end": at, "looks": 0, "embedded_frames": 0}
    step |= {"seconds": 0.1, "ran_on": "device"}
    common = {"choice": None, "steps": [step], "notes": [], "looks": 1, "embedded_frames": 2, "looked_at": [65.0]}
    found = {"text": "In the bowl. That is in a.mp4 at 1:05. Confidence: high.", "found": True, "evidence": [moment]}
    found |= {"confidence": 0.9, "reply": "in the bowl", "candidates": []} | common
    absent = {"text": "I found nothing that answers this.", "found": False, "evidence": [], "confidence": 0.0}
    absent |= {"reply": "", "candidates": [moment]} | common
    asked = {"asked": at, "question": "Keys?", "understood": "Keys?", "at": None, "traces": []}
    saved = [
        asked | {"id": "a", "follows": None, "answer": found},
        asked | {"id": "b", "follows": "a", "answer": absent},
    ]
    (memory.library.folder / "answers.json").write_text(json.dumps(saved))

    opened = api.get("/api/answers/a").json()
    assert [(each["outcome"], each["headline"]) for each in opened] == [
        ("answered", "In the bowl"),
        ("not_found", "I found nothing that answers this."),
    ]
    for each, answer in zip(opened, (found, absent), strict=True):
        moments = {name: [old | {"box": None} for old in answer[name]] for name in ("evidence", "candidates")}
        assert {name: each[name] for name in answer} == answer | moments | {"steps": [step | {"leads": []}]}


def test_the_reader_is_loaded_at_the_start_and_named_if_it_is_not_prepared(memory, monkeypatch):
    was_used = threading.Event()
    monkeypatch.setattr(Reader, "weigh", lambda *_: was_used.set())
    with served(memory) as address, client(address.link) as api:
        assert was_used.wait(30)
        monkeypatch.setattr(ScriptedModels, "is_ready", lambda _, role: role != "reader")
        assert api.get("/api/outline").json()["unprepared"] == ["reader"]


def test_steps_stream_and_leaving_cancels(api, memory, morning, monkeypatch):
    may_look, look = threading.Event(), CapableLooker.look
    monkeypatch.setattr(CapableLooker, "look", lambda *given: may_look.wait(30) and look(*given))
    monkeypatch.setattr(questions, "MAX_WAITING", 1)
    with api.stream("POST", "/api/ask", json={"question": "Where was the apple?"}) as response:
        step = json.loads(next(lines := response.iter_lines()))["step"]
        assert (step["tool"], step["leads"][0]["at"][:18], step["leads"][0]["fits"]) == (
            "rag",
            "2024-03-04T08:00:2",
            True,
        )
        assert api.post("/api/ask", json={"question": "Where?"}).status_code == 429
        lines.close()

    def is_queued():
        with suppress(httpx.ReadTimeout):
            return api.post("/api/ask", json={"question": "Where is the frog?"}, timeout=0.3).status_code != 429
        return True

    # Its place is free while the vision model is still busy. The question that takes it is left as well.
    until(is_queued)
    api.get("/api/outline")
    may_look.set()
    until(lambda: api.post("/api/ask", json={"question": "Where are my keys?"}).is_success)
    assert [each.question for each in memory.answers()] == ["Where are my keys?"]


def test_a_model_that_fails_in_mid_question_is_reported(api, morning, monkeypatch):
    monkeypatch.setattr(CapableLooker, "look", lambda *_: 1 / 0)
    last = api.post("/api/ask", json={"question": "Where are my keys?"}).text.splitlines()[-1]
    assert json.loads(last) == {"error": "The question failed: division by zero. Ask it again."}


@contextmanager
def scout_ui(library, *arguments):
    command = [*SCRIPTED_SCOUT, "ui", "--no-browser", "--port", "0", *map(str, arguments)]
    settings = environment(library) | {"SCOUT_WATCH__SETTLE_SECONDS": "0"}
    with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def test_one_command_watches_serves_and_stops(tmp_path, day):
    with scout_ui(tmp_path / "library", day) as (process, link), client(link) as api:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?key=[\w-]{32}", link)
        until(lambda: api.get("/api/status").json()["recordings"] == {"indexed": 2})
        assert "In the bowl" in api.post("/api/ask", json={"question": "Where are my keys?"}).text
        with scout_ui(tmp_path / "library", day) as (second, other), client(other) as also:
            assert "Another watcher" in second.stderr.readline()
            assert also.get("/api/outline").json()["is_watched"]
        with api.stream("GET", "/api/recordings/1/original"):
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=30)
    assert (process.returncode, out, "Traceback" in err, "key" in err) == (0, "", False, False)


def test_a_certificate_and_a_lasting_key(tmp_path):
    pem, key = tmp_path / "page.pem", tmp_path / "key"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=page -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    key.write_text(f"\ufeff{KEY}\r\n")
    with scout_ui(tmp_path / "library", "--certificate", pem, "--key-file", key) as (_, link):
        assert link.startswith("https://") and link.endswith(KEY)
        with client(link, verify=ssl.create_default_context(cafile=pem)) as api:
            assert api.get("/api/outline").json()["is_empty"]


def test_bad_options_get_one_line(scout, tmp_path, monkeypatch):
    monkeypatch.setattr("egoscout.cli.serving.stop_on_signal", lambda: lambda: True)
    (short := tmp_path / "short").write_text("1234")
    with listen("localhost", 0) as taken:
        for said, *options in (
            ("already in use", "--port", taken.getsockname()[1]),
            ("an address of this machine", "--host", "my phone"),
            ("not a host name", "--name", "a b"),
            ("one PEM file", "--certificate", short),
            ("16 or more", "--key-file", short),
            ("is a file", short),
            ("--no-watch", "--no-watch", tmp_path),
        ):
            status, out, err = scout("ui", "--no-browser", *options)
            assert (status, out, said in err, len(err.splitlines())) == (1, "", True, 1)


def test_a_read_only_library_is_served_without_watching(scout, memory, tmp_path, monkeypatch):
    monkeypatch.setattr("egoscout.cli.serving.stop_on_signal", lambda: lambda: True)
    monkeypatch.setattr("egoscout.cli.serving._leave_busy_threads", lambda: None)
    monkeypatch.setattr("egoscout.store.library.os.access", lambda path, mode: mode != os.W_OK)
    (watched := tmp_path / "glasses").mkdir()
    status, out, err = scout("ui", "--no-browser", "--port", 0, "--library", memory.library.folder, watched)
    assert (status, "?key=" in out, "without watching" in err) == (0, True, True)


def test_a_key_file_is_made_once_and_kept_private(scout, tmp_path, monkeypatch):
    monkeypatch.setattr("egoscout.cli.serving.stop_on_signal", lambda: lambda: True)
    monkeypatch.setattr("egoscout.cli.serving._leave_busy_threads", lambda: None)
    links = [scout("ui", "--no-browser", "--port", 0, "--key-file", tmp_path / "key")[1] for _ in range(2)]
    assert {link.partition("key=")[2] for link in links} == {(tmp_path / "key").read_text()}
    assert (tmp_path / "key").stat().st_mode & 0o077 == 0
