"""The page's routes as an interface for scripts."""

import ast
import json
import re
from pathlib import Path

import jsonschema
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from scripted import ScriptedModels, thing_in, write_timeline, write_tone, write_video
from scripted_things import photo_of
from served import KEY, client, film_rooms, record_talk, served

import egoscout
from egoscout.media.pictures import from_thumbnail

KEYS = {"since": "2024-03-04 08:00:04", "before": "2024-03-04 08:00:08"}


@pytest.fixture
def api(memory):
    with served(memory) as address, client(address.link) as opened:
        yield opened


@pytest.fixture
def footage(memory, tmp_path, monkeypatch):
    """Recording 1 shows an apple from 08:00:00, and keys from 08:00:04."""
    monkeypatch.setattr(ScriptedModels, "has_large_reader", True)
    memory.index(write_video(tmp_path / "VID_20240304_080000.mp4", [("apple", 4), ("keys", 8)]), quick=True)


def film(memory, *names):
    for name, thing in zip(names, ("frog", "wall", "apple"), strict=False):
        memory.index(write_video(Path(name), [(thing, 2)]), quick=True)


def starts(memory):
    return [f"{each.start:%d %H:%M}" for each in memory.recordings()]


def checker(description):
    """Holds a reply to the description, and further to having exactly the fields that are described."""
    shapes = description["components"]["schemas"]
    closed = {n: s | {"required": list(s["properties"]), "additionalProperties": False} for n, s in shapes.items()}

    def check(method, path, status, media_type, content):
        replies = description["paths"][path][method.lower()]["responses"]
        described = (replies.get(str(status)) or replies[f"{status // 100}XX"])["content"]
        media_type = media_type.partition(";")[0]
        schema = (described.get(media_type) or described[media_type.partition("/")[0] + "/*"])["schema"]
        if "json" in media_type:
            validator = jsonschema.Draft202012Validator(schema | {"components": {"schemas": closed}})
            for line in content.splitlines():
                validator.validate(json.loads(line))

    return check


def test_replies_match_the_description(api, memory, footage, tmp_path, monkeypatch):
    memory.index(write_timeline(tmp_path / "diary.jsonl", [("2024-03-04 12:00", "Lunch is ready.", "Maria")]))
    line = memory.correct(memory.transcript()[0].id, speaker="Maria")
    film_rooms(memory, tmp_path, monkeypatch)
    seen = memory.things.add("wallet", photo_of("wallet")).last_seen
    sighting = {"name": "wallet", "recording_id": seen.recording_id, "offset": seen.offset}
    description = api.get("/api/openapi.json").json()
    check, called = checker(description), set()
    places = {"recording_id": 1, "when": "2024-03-04", "exchange_id": memory.converse("Where are my keys?").id}
    for method, path, sent in (
        ("GET", "/api/search", {"params": {"text": "lunch"}}),
        ("POST", "/api/search", {"content": memory.frame_at(1, 6).content}),
        ("POST", "/api/ask", {"json": {"question": "Where is the apple?"}}),
        ("POST", "/api/hear", {"content": write_tone(tmp_path / "said.wav", 2).read_bytes()}),
        ("POST", "/api/speak", {"json": {"text": "In the bowl."}}),
        ("GET", "/api/lines", {"params": {"start": 1709553000, "end": 1709555000}}),
        *(("GET", f"/api/{name}", {}) for name in ("transcript", "voices", "people")),
        ("GET", "/api/things", {}),
        *(("GET", f"/api/things/{part}", {"params": {"name": "wallet"}}) for part in ("sightings", "picture")),
        ("POST", "/api/things/not-this", {"json": sighting}),
        ("POST", "/api/things", {"json": sighting | {"box": seen.box}}),
        ("POST", "/api/things/photo", {"params": {"name": "wallet"}, "content": photo_of("wallet")}),
        ("DELETE", "/api/things", {"params": {"name": "wallet"}}),
        ("POST", "/api/correct", {"json": {"id": line.id, "text": "Lunch is late."}}),
        ("POST", "/api/people", {"json": {"label": "Maria", "name": "Mary"}}),
        *(("GET", f"/api/{name}", {}) for name in ("calendar", "days/{when}", "outline", "status", "server")),
        *(("GET", f"/api/recordings/{{recording_id}}{part}", {}) for part in ("", "/original")),
        ("GET", "/api/recordings/{recording_id}/frame", {"params": {"offset": 1}}),
        ("GET", "/api/recordings/{recording_id}/clip", {"params": {"offset": 1, "seconds": 0.5}}),
        *((verb, f"/api/answers{one}", {}) for verb in ("GET", "DELETE") for one in ("/{exchange_id}", "")),
        ("DELETE", "/api/people", {"params": {"name": "Mary"}}),
        ("POST", "/api/recordings/{recording_id}/time", {"json": {"to": "08:00"}}),
        ("POST", "/api/forget", {"json": KEYS | {"erase": True}}),
        ("POST", "/api/lift", {"json": KEYS}),
    ):
        reply = api.request(method, path.format(**places), **sent)
        assert reply.status_code == 200 and reply.text != "[]", path
        check(method, path, 200, reply.headers["content-type"], reply.content)
        called.add((method.lower(), path))
    assert called == {(method, path) for path, methods in description["paths"].items() for method in methods}

    schema, statuses = schemathesis.openapi.from_dict(description), set()

    @settings(max_examples=20, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(schema.as_strategy())
    def send(case):
        case.query = (case.query or {}) | {"key": KEY}
        reply = case.call(str(api.base_url))
        statuses.add(reply.status_code)
        check(case.method, case.path, reply.status_code, reply.headers["content-type"][0], reply.content)

    send()
    assert {200, 400} <= statuses <= {200, 400, 404}


def test_the_description_has_no_page_that_loads_from_outside(api):
    assert [api.get(path).status_code for path in ("/docs", "/redoc", "/openapi.json")] == [404] * 3


def test_requests_are_read_and_times_are_spelt_as_scripts_expect(api, memory, footage):
    for media_type in ("", "text/plain", "application/x-www-form-urlencoded", "application/json"):
        body, query = json.dumps({"since": KEYS["since"]}), KEYS | {"since": "overridden", "key": KEY}
        reply = api.post("/api/forget", params=query, content=body, headers={"Content-Type": media_type}).json()
        assert (reply["since"], reply["before"]) == ("2024-03-04T08:00:04+00:00", "2024-03-04T08:00:08+00:00")
    photo = api.post("/api/search", content=memory.frame_at(1, 6).content, headers={"Content-Type": "application/json"})
    assert photo.json()[0]["recording_id"] == 1
    for path in ("/", "/api/calendar", "/api/recordings/1/original"):
        head = api.head(path)
        assert (head.status_code, int(head.headers["content-length"])) == (200, len(api.get(path).content))


def test_deleting_takes_an_id_from_the_query_and_refuses_a_misspelt_one(api, memory, footage):
    first, second = (memory.converse(question).id for question in ("Where are my keys?", "Where is the apple?"))
    assert api.delete("/api/answers", params={"id": first}).status_code == 400
    api.delete("/api/answers", params={"exchange_id": first})
    assert [each.id for each in memory.answers()] == [second]


def test_offsets_in_a_time_lapse_are_the_files_own(api, memory, footage):
    with memory.library.transaction():
        memory.library.recordings.set_clock(1, 4, ())
    played = api.get("/api/recordings/1").json()
    assert (played["speed"], played["duration"], played["kept"]) == (4, 3, [{"start": 0, "end": 3}])
    assert thing_in(from_thumbnail(api.get("/api/recordings/1/frame?offset=2").content)) == "keys"


@pytest.mark.parametrize(("is_confirm_sent", "left"), [(True, ["04 21:30"]), (False, ["04 12:30"])])
def test_confirm_means_each_recordings_clock_and_the_aware_edges_mean_instants(api, memory, is_confirm_sent, left):
    film(memory, "VID_20240304_123000.mp4", "VID_20240304_213000.mp4")
    memory.retime(recording_id=1, to="2024-03-04 12:30+09:00")
    memory.retime(recording_id=2, to="2024-03-04 21:30+09:00")
    preview = api.post("/api/forget", json={"since": "2024-03-04 12:00", "before": "13:00"}).json()
    assert preview["confirm"] == {"since": "2024-03-04T12:00:00", "before": "2024-03-04T13:00:00"}
    assert [Path(loss["path"]).name for loss in preview["losses"]] == ["VID_20240304_123000.mp4"]
    assert "own clock" in preview["range"] and "VID_20240304_213000.mp4" in preview["warnings"][0]
    edges = preview["confirm"] if is_confirm_sent else {name: preview[name] for name in ("since", "before")}
    assert api.post("/api/forget", json=edges | {"erase": True}).json()["erased"]
    assert starts(memory) == left


def test_forgetting_by_id_spares_what_else_was_recorded_then(api, memory, footage):
    film(memory, "DJI_20240304080005_0001_D.mp4")
    memory.converse("Where is the frog?")
    assert api.post("/api/forget", json=KEYS | {"recording_ids": [], "erase": True}).status_code == 400
    assert len(api.post("/api/forget", json=KEYS | {"recording_ids": [1]}).json()["losses"]) == 1
    preview = api.post("/api/forget", json={"recording_ids": [2]}).json()
    assert (preview["answers"], preview["confirm"]) == (1, {"since": None, "before": None})
    api.post("/api/forget", json=preview["confirm"] | {"recording_ids": [2], "erase": True})
    assert ([each.id for each in memory.recordings()], memory.playback(1).is_whole) == ([1], True)


def test_a_lifted_range_lets_new_footage_in(api, memory):
    memory.forget("2024-03-04 12:00", "2024-03-04 14:00")
    assert api.post("/api/lift", json={"since": "2024-03-04 12:00", "before": "13:00"}).status_code == 200
    film(memory, "VID_20240304_123000.mp4", "VID_20240304_133000.mp4")
    assert starts(memory) == ["04 12:30"]


def test_a_whole_camera_is_shifted_once_however_often_it_is_asked(api, memory, footage):
    film(memory, "VID_20240305_090000.mp4", "DJI_20240304120000_0001_D.mp4", "holiday 2024-03-06 10.00.00.mp4")
    for _ in range(2):
        moved = api.post("/api/recordings/2/time", json={"to": "09:45", "whole_camera": True}).json()
        assert [each["id"] for each in moved] == [2, 1]
        assert starts(memory) == ["04 08:45", "04 12:00", "05 09:45", "06 10:00"]
    nameless = api.post("/api/recordings/4/time", json={"to": "11:00", "whole_camera": True})
    assert (nameless.status_code, "names no camera" in nameless.text) == (400, True)


def test_the_transcript_is_read_and_corrected_and_bad_input_gets_one_line(api, memory, tmp_path, monkeypatch):
    record_talk(memory, tmp_path, monkeypatch)
    label = api.get("/api/voices", params={"limit": 2}).json()[1]["label"]
    assert api.post("/api/people", json={"label": label, "name": "a/b?"}).json()["recordings"] == 2
    first, _ = api.get("/api/transcript", params={"since": "2024-03-05", "speaker": "a/b?", "limit": 2}).json()
    assert (first["start"], first["speaker"], first["voice"]) == ("2024-03-05T09:00:14+00:00", "a/b?", label)
    for refused in (
        api.get("/api/transcript?limit=0"),
        api.get("/api/transcript?since=never"),
        api.get("/api/voices?limit=1001"),
        api.post("/api/correct", json={"id": first["id"]}),
        api.post("/api/correct", json={"id": "1-0-0", "text": "Stale"}),
        api.post("/api/people", json={"label": "Voice 99", "name": "Anna"}),
        api.post("/api/people", json={"label": label, "name": " "}),
        api.delete("/api/people", params={"name": "Anna"}),
        api.delete("/api/people"),
    ):
        assert (refused.status_code, "\n" in refused.text) == (400, False), refused.text
    # Half a surrogate pair is legal in JSON.
    for path, sent in (
        ("correct", {"id": first["id"], "text": "\ud83d"}),
        ("people", {"label": "\ud83d", "name": "\ud83d"}),
    ):
        assert api.post(f"/api/{path}", content=json.dumps(sent)).status_code in (200, 400)
    last = api.get("/api/transcript").json()[-1]
    assert api.post("/api/correct", json={"id": last["id"], "text": ""}).json() is None
    assert last not in api.get("/api/transcript").json()


def test_a_read_only_library_is_served_and_refuses_changes(api, footage, monkeypatch):
    # The tests may run as root, who can write anywhere.
    monkeypatch.setattr("egoscout.store.library.os.access", lambda path, mode: mode == 4)
    assert api.get("/api/outline").json()["is_read_only"]
    assert '"outcome": "answered"' in api.post("/api/ask", json={"question": "Where are my keys?"}).text
    for path in ("status", "days/2024-03-04", "search?text=keys", "recordings/1/clip?offset=0&seconds=0.5"):
        assert api.get(f"/api/{path}").status_code == 200
    assert api.post("/api/forget", json=KEYS).json()["losses"]
    for refused in (
        api.post("/api/forget", json=KEYS | {"erase": True}),
        api.post("/api/lift", json=KEYS),
        api.post("/api/recordings/1/time", json={"to": "09:00"}),
        api.delete("/api/answers"),
        api.post("/api/correct", json={"id": "1-0-0", "text": "Hello"}),
        api.post("/api/people", json={"label": "Maria", "name": "Mary"}),
    ):
        assert (refused.status_code, "can only be read" in refused.text) == (503, True)


def test_the_page_and_mcp_never_touch_the_library_behind_memory():
    files = [file for part in ("web", "mcp") for file in (Path(egoscout.__file__).parent / part).rglob("*.py")]
    used = {node.attr for file in files for node in ast.walk(ast.parse(file.read_bytes())) if hasattr(node, "attr")}
    assert ("frame_at" in used, "library" in used) == (True, False)


def test_the_manual_lists_every_route(api):
    manual = (Path(__file__).parent.parent / "docs" / "api.md").read_text()
    paths = api.get("/api/openapi.json").json()["paths"]
    described = {
        f"{method.upper()} {re.sub(r'{[a-z_]+_id}', '{id}', path)}" for path in paths for method in paths[path]
    }
    assert set(re.findall(r"^\| `([A-Z]+ /api/\S+)`", manual, re.M)) == described
