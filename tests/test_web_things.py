"""The routes for things, and the search that follows them."""

import io
import json
import threading
import time

import pytest
from PIL import Image
from scripted_things import Patches, box_at, photo_of, room
from served import client, film_rooms, served

from egoscout.errors import ModelError
from egoscout.memory import Memory
from egoscout.store.library import WATCHER_NOTE

FRAME = {"name": "car/house keys", "recording_id": 1, "offset": 2, "box": box_at("left")}


@pytest.fixture
def api(memory, tmp_path, monkeypatch):
    film_rooms(memory, tmp_path, monkeypatch)
    monkeypatch.setattr("egoscout.web.seeker.CHECK_SECONDS", 0.1)
    with served(memory) as address, client(address.link) as opened:
        yield opened


def once(api, holds):
    """The only thing, as soon as that holds of it."""
    deadline = time.monotonic() + 60
    while not holds(thing := api.get("/api/things").json()[0]):
        assert time.monotonic() < deadline, thing
        time.sleep(0.1)
    return thing


def searched(api):
    return once(api, lambda thing: not thing["is_searching"])


def test_the_search_waits_for_a_question_and_its_sighting_is_then_the_answer(api, monkeypatch):
    is_asked, may_answer, converse = threading.Event(), threading.Event(), Memory.converse

    def held(*given, **named):
        is_asked.set()
        may_answer.wait(60)
        return converse(*given, **named)

    def ask():
        lines = api.post("/api/ask", json={"question": "Where are my car/house keys?"}).text.splitlines()
        return json.loads(lines[-1])["exchange"]

    monkeypatch.setattr(Memory, "converse", held)
    (asking := threading.Thread(target=ask)).start()
    assert is_asked.wait(60)
    assert api.post("/api/things", json=FRAME).json()["unsearched_seconds"] == 40
    time.sleep(0.5)
    assert once(api, lambda thing: thing["is_searching"])["unsearched_seconds"] == 40
    may_answer.set()
    asking.join()
    thing = searched(api)
    assert (thing["unsearched_seconds"], thing["last_seen"]["recording_id"]) == (0, 2)

    told = ask()
    assert told["headline"].startswith("I last saw your car/house keys on Thursday 7 March 2024 at 09:00")
    assert told["detail"].startswith("That is in VID_20240307_090000.mp4 at 0:")
    assert told["spoken"].endswith("at 09:00. It may have been moved since. The page shows where.")
    assert "no answer" not in told["spoken"]


def test_a_question_is_answered_while_the_search_is_busy(api, monkeypatch):
    is_busy, may_go_on, embed = threading.Event(), threading.Event(), Patches.embed_patches

    def held(*given):
        is_busy.set()
        may_go_on.wait(60)
        return embed(*given)

    monkeypatch.setattr(Patches, "embed_patches", held)
    api.post("/api/things", json=FRAME)
    assert is_busy.wait(60)
    assert '"exchange"' in api.post("/api/ask", json={"question": "Where is the apple?"}).text
    may_go_on.set()
    assert searched(api)["last_seen"]


def test_a_photo_is_cut_upright(api):
    tags = Image.Exif()
    tags[274] = 6
    Image.fromarray(room("wallet")).rotate(90, expand=True).save(photo := io.BytesIO(), "JPEG", exif=tags)
    query = {"name": "wallet", "box": ",".join(map(str, box_at("left")))}
    assert api.post("/api/things/photo", params=query, content=photo.getvalue()).status_code == 200
    kept = Image.open(io.BytesIO(api.get("/api/things/picture?name=wallet").content))
    assert (kept.size, kept.getpixel((16, 16))[0] > 200) == ((32, 32), True)


def test_a_search_that_fails_says_why_and_is_tried_again(api, memory, monkeypatch, tmp_path):
    def fail(*_):
        raise ModelError("The model is missing.")

    monkeypatch.setattr("egoscout.web.seeker.AGAIN_SECONDS", 0.5)
    (tmp_path / "VID_20240307_090000.mp4").unlink()
    with monkeypatch.context() as broken:
        broken.setattr(Patches, "embed_patches", fail)
        memory.things.add("keys", photo_of("keys"), wait=False)
        assert once(api, lambda thing: thing["trouble"])["trouble"] == "The model is missing."
    thing = once(api, lambda thing: thing["unsearched_seconds"] == 20)
    assert (thing["last_seen"]["recording_id"], thing["trouble"], searched(api)["unsearched_seconds"]) == (1, None, 20)


def test_the_search_is_left_to_a_watcher_until_it_ends(api, memory):
    (note := memory.library.folder / WATCHER_NOTE).write_text("waiting for footage. On battery, so later passes wait")
    with memory.library.locks.announce("watching"):
        api.post("/api/things", json=FRAME)
        assert "On battery" in once(api, lambda thing: thing["trouble"])["trouble"]
        note.write_text("indexing")
        assert once(api, lambda thing: thing["is_searching"])["unsearched_seconds"] == 40
    assert searched(api)["unsearched_seconds"] == 0


def test_bad_input_gets_one_line(api):
    wrong = [{"box": box} for box in ([0, 0, 1], [0.5, 0, 0.4, 1], [0, 0, 2, 1], ["nan", 0, 1, 1], [0, 0, 1e-4, 1e-4])]
    wrong += [{"name": " "}, {"name": "w" * 81}, {"recording_id": 2**70}, {"offset": 99}, {"colour": "blue"}]
    refusals = [api.post("/api/things", json=FRAME | change) for change in wrong]
    refusals += [api.post(f"/api/things/photo?name=keys{box}", content=b"text") for box in ("", "&box=0,0,1,1")]
    refusals += [
        api.post(f"/api/things/photo?{query}", content=photo_of("keys"))
        for query in ("", "name=keys&box=", "name=keys&box=1,2", "name=keys&box=0,0,0.001,0.001", "name=keys&side=1")
    ]
    assert [(each.status_code, "\n" in each.text) for each in refusals] == [(400, False)] * len(refusals)
    assert api.get("/api/things").json() == []
    for method, path in (("GET", "/sightings"), ("GET", "/picture"), ("DELETE", "")):
        assert api.request(method, f"/api/things{path}?name=keys").status_code == 404
