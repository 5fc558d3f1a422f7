"""A device and the real server, both on scripted models."""

import json
import socket
import sqlite3
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest
from scripted import ScriptedModels, Writer, home_server, write_timeline, write_tone
from test_watching import states, until, watching

from egoscout import Memory
from egoscout.agent.turns import Call, Turn, render
from egoscout.config import Settings, load_settings
from egoscout.errors import ContextFullError, ModelError, ServerError
from egoscout.models.offload import home, pairing, server_state, wire
from egoscout.models.offload.link import Link

KEYS = "Where are my keys?"
HERE, THERE = "In the bowl", "Seen closely: In the bowl"
SEARCH = render(Turn("I search.", (Call("rag", {"keywords": "keys"}),)))
WATCH = render(Turn("I watch.", (Call("video_seg", {"moment": "#1"}),)))


@pytest.fixture
def server(tmp_path):
    with home_server(tmp_path / "server") as running:
        pairing.store(running.pairing)
        yield running


@pytest.fixture
def device(tmp_path):
    """Opens the library as a new command would."""
    with ExitStack() as stack:

        def opened(library="library", **server_settings):
            settings = Settings(timezone="UTC", server=server_settings)
            return stack.enter_context(Memory(tmp_path / library, settings, ScriptedModels(settings)))

        yield opened


@pytest.fixture
def filmed(device, day):
    device(offload="never").index(day)


@contextmanager
def unanswering(known, *, listens):
    """Moves the pairing to a port that refuses connections, or takes them and says nothing."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listens:
            held.listen()
        pairing.store(replace(known, port=held.getsockname()[1]))
        yield


def places(answer, tool="video_seg"):
    return {step.ran_on for step in answer.steps if step.tool == tool}


def rows(memory, query):
    with closing(sqlite3.connect(memory.library.path)) as db:
        return sorted(db.execute(query))


def makers(memory, kind):
    return {model for (model,) in rows(memory, f"SELECT model FROM lines WHERE kind = '{kind}'")}


def fail(error):
    def raising(*_):
        raise error

    return raising


def test_a_question_is_watched_on_the_server_with_several_frames(filmed, server, device):
    answer = (memory := device()).ask(KEYS)
    assert (answer.reply, places(answer), places(answer, "rag")) == (THERE, {"server"}, {"device"})
    assert min(server.vision.counts) > 1
    assert memory.models.vision.shown == []


def test_a_choice_is_made_there(filmed, server, device):
    answer = device().ask(KEYS, choices=["In the pond", "In the bowl"])
    assert (answer.choice, places(answer)) == ("B", {"server"})


def test_a_server_whose_model_fails_the_self_test_is_not_believed(filmed, server, device, monkeypatch):
    monkeypatch.setattr(server.vision, "look", lambda *_: "Yes.")
    answer = device().ask(KEYS)
    assert (answer.reply, "failed its self-test" in answer.notes[0]) == (HERE, True)


def test_a_backlog_is_embedded_captioned_and_heard_there_and_gives_the_same_vectors(server, device, day):
    write_tone(day / "REC_20240304_090000.wav", 3)
    write_timeline(day / "notes.jsonl", [("2024-03-04T10:00:00Z", "I feed the cat.")])
    (there := device()).index(day)
    (here := device("alone", offload="never")).index(day)
    assert (there.models.image.embedded, there.models.vision.shown) == (0, [])
    assert server.image.embedded == here.models.image.embedded > 0
    assert (makers(there, "scene"), makers(there, "speech")) == ({"large/vision"}, {"large/speech"})
    for query in (
        "SELECT * FROM vectors WHERE space GLOB 'image:*'",
        "SELECT start, text FROM lines WHERE kind = 'speech'",
    ):
        assert rows(there, query) == rows(here, query) != []
    assert there.search("feed the cat")[0].text == "I feed the cat."
    # The server's going away is no reason to do anything again.
    assert device(offload="never").index(day).indexed == []


def test_the_watcher_offloads_too(server, memory, day):
    with watching(memory, day):
        until(lambda: states(memory) == ["indexed"] * 2)
    assert (makers(memory, "scene"), server.image.embedded > 0) == ({"large/vision"}, True)


def test_vectors_of_another_model_are_never_stored(tmp_path, device, day, caplog):
    with home_server(tmp_path / "server", sources={"image": "other/siglip"}) as server:
        pairing.store(server.pairing)
        (memory := device()).index(day)
        assert (server.image.embedded, makers(memory, "scene")) == (0, {"large/vision"})
        assert "other/siglip" in caplog.text
        with pytest.raises(ServerError, match="same model on both"):
            device("second", embedding="always").index(day)


def test_a_model_swapped_after_the_greeting_is_caught_by_its_reply(server, device):
    models = device().models
    assert models.server.state().state == "ready"
    server.lineup["image"].offer.model = "other/siglip"
    models.for_backlog.embed_pictures([np.zeros((16, 16, 3), np.uint8)])
    assert (server.image.embedded, models.image.embedded) == (1, 1)


@pytest.mark.parametrize("wrong", [np.full((1, 5), np.nan), np.zeros((1, 5)), np.eye(5)])
def test_unusable_vectors_are_made_again_here(server, device, monkeypatch, wrong):
    monkeypatch.setattr(server.image, "embed_pictures", lambda _: wrong)
    vectors = device().models.for_backlog.embed_pictures([np.full((16, 16, 3), 120, np.uint8)])
    assert vectors.tolist() == [[0, 0, 0, 1, 0]]


def test_a_failure_in_mid_batch_repeats_only_what_was_lost(server, device, monkeypatch):
    calls = iter([server.image.embed_pictures, fail(ModelError("Out of memory."))])
    monkeypatch.setattr(server.image, "embed_pictures", lambda pictures: next(calls)(pictures))
    models = device().models
    assert len(models.for_backlog.embed_pictures([np.zeros((16, 16, 3), np.uint8)] * 20)) == 20
    assert (server.image.embedded, models.image.embedded) == (4, 16)


def test_nothing_from_a_forgotten_range_is_sent(server, device, day, monkeypatch):
    write_tone(day / "REC_20240304_080055.wav", 20)
    (day / "VID_20240304_180000.mp4").unlink()
    heard, embedded = [], []
    monkeypatch.setattr(server.speech, "transcribe", lambda samples: heard.append(samples) or [])
    embed = server.image.embed_pictures
    monkeypatch.setattr(server.image, "embed_pictures", lambda p: embedded.extend(embed(p)) or embed(p))
    (memory := device()).forget("2024-03-04 08:01:00", "2024-03-04 08:01:10")
    memory.index(day)
    memory.ask(KEYS)
    memory.ask("What was on the wall at 08:01?", at="2024-03-04 09:00")
    assert "apple" in server.vision.shown
    assert "keys" not in server.vision.shown
    assert np.sum(embedded, axis=0).astype(bool).tolist() == [True, False, False, True, False]
    assert [bool(second.any()) for second in heard[0].reshape(20, -1)] == [True] * 5 + [False] * 10 + [True] * 5


def test_forgetting_needs_no_server_even_where_embedding_always_does(server, device, tmp_path):
    lines = [(f"2024-03-04T10:00:{at}0Z", text) for at, text in enumerate(["I sit.", "I hide a key.", "I stand."])]
    device(offload="never").index(write_timeline(tmp_path / "notes.jsonl", lines))
    with unanswering(server.pairing, listens=False):
        (memory := device(embedding="always")).forget("2024-03-04 10:00:05", "2024-03-04 10:00:15")
    assert memory.library.backlog.with_new_text()
    assert "I hide a key." not in [moment.text for moment in device(offload="never").search("hide a key")]


def test_each_kind_of_work_has_its_own_choice(server, device, day):
    (memory := device(offload="never", captions=" Always")).index(day)
    assert (server.image.embedded, makers(memory, "scene")) == (0, {"large/vision"})
    assert places(memory.ask(KEYS)) == {"device"}


def test_never_makes_no_connection(filmed, server, device, monkeypatch):
    asked = []
    monkeypatch.setattr(Link, "_exchange", lambda *arguments: asked.append(arguments))
    memory = device(offload="never")
    assert (memory.ask(KEYS).reply, server_state(memory.settings).state, asked) == (HERE, "unused", [])


def test_a_running_process_stops_sending_once_it_is_unpaired(filmed, server, device):
    assert (memory := device()).ask(KEYS).reply == THERE
    pairing.pairing_file().unlink()
    assert memory.ask(KEYS).reply == HERE


def test_always_fails_rather_than_run_here_and_loses_nothing(server, device, day):
    with unanswering(server.pairing, listens=False), pytest.raises(ServerError, match=r"out of reach.*only there"):
        device(captions="always").index(day)
    assert {recording.state for recording in device().recordings()} == {"searchable"}
    pairing.store(server.pairing)
    (memory := device(captions="always")).index(day)
    assert ({each.state for each in memory.recordings()}, server.image.embedded) == ({"indexed"}, 0)


@pytest.mark.parametrize(("listens", "state"), [(False, "off"), (True, "silent")])
def test_an_absent_server_is_waited_for_once(filmed, server, device, monkeypatch, listens, state):
    waits, join = [], threading.Thread.join
    with unanswering(server.pairing, listens=listens):
        first = device(silence_seconds=0.5).ask(KEYS)
        with monkeypatch.context() as patched:
            patched.setattr(home, "PROBE_EVERY_SECONDS", 0)
            patched.setattr(
                threading.Thread, "join", lambda self, seconds: waits.append(seconds) or join(self, seconds)
            )
            second = device(silence_seconds=0.5).ask(KEYS)
        assert (first.reply, second.reply, places(second), second.notes) == (HERE, HERE, {"device"}, [])
        assert max(waits, default=0) <= (0 if listens else home.GRACE_SECONDS)
        assert server_state(device(silence_seconds=0.5).settings).state == state


def test_a_server_that_comes_back_is_used_again(filmed, tmp_path, device, monkeypatch):
    monkeypatch.setattr(home, "PROBE_EVERY_SECONDS", 0)
    monkeypatch.setattr(home, "GRACE_SECONDS", 30)
    with home_server(tmp_path / "server") as server:
        pairing.store(server.pairing)
        assert (memory := device()).ask(KEYS).reply == THERE
    assert memory.ask(KEYS).reply == HERE
    with home_server(tmp_path / "server", port=server.pairing.port):
        assert memory.ask(KEYS).reply == THERE


def test_a_call_longer_than_the_silence_limit_is_waited_for(server, device):
    server.vision.before = lambda: time.sleep(1.5)
    assert device(silence_seconds=1).models.for_questions.look([], "What?", 5) == "Seen closely: Nowhere."


def test_a_slow_server_is_left_alone(filmed, server, device):
    server.vision.before = (release := threading.Event()).wait
    answer = (memory := device(question_seconds=0.1)).ask(KEYS)
    release.set()
    assert (answer.reply, places(answer)) == (HERE, {"device"})
    assert (device().ask(KEYS).reply, server_state(memory.settings).state) == (HERE, "slow")


def test_a_busy_server_gives_way_on_auto_and_is_waited_for_on_always(server, device, monkeypatch):
    from egoscout_server.lanes import Lane
    from egoscout_server.refusals import RefusedError

    outcomes = iter([fail(RefusedError("busy", "Busy.", 1))] * 2 + [Lane.submit])
    monkeypatch.setattr(Lane, "submit", lambda *arguments: next(outcomes)(*arguments))
    wall = [np.full((16, 16, 3), 120, np.uint8)]
    looker = device().models.for_questions
    assert [looker.look(wall, "What?", 5) for _ in range(2)] == ["Nowhere."] * 2
    assert device(looking="always").models.for_questions.look(wall, "What?", 5) == "Seen closely: Nowhere."


def test_a_call_that_waits_too_long_is_handed_back_and_the_server_is_not_blamed(server, device, monkeypatch):
    began, release = threading.Event(), threading.Event()
    server.vision.before = lambda: began.set() or release.wait()
    (other := threading.Thread(target=device().models.for_questions.look, args=([], "What?", 5))).start()
    began.wait()
    monkeypatch.setattr("egoscout_server.lanes.OVERDUE_FACTOR", 0)
    (memory := device()).models.for_backlog.embed_pictures([np.zeros((16, 16, 3), np.uint8)])
    release.set()
    other.join()
    assert (server.image.embedded, memory.models.image.embedded, server_state(memory.settings).state) == (0, 1, "ready")


def test_a_model_that_fails_there_runs_here(filmed, server, device, caplog):
    server.vision.before = fail(ModelError("The GPU is out of memory."))
    assert device().ask(KEYS).reply == HERE
    assert "could not run its vision model: The GPU is out of memory" in caplog.text


@pytest.mark.parametrize(
    ("change", "state", "said"),
    [
        ({"token": "0" * 32}, "wrong_token", "token"),
        ({"fingerprint": "0" * 64}, "changed_certificate", "changed certificate"),
        ({}, "other_version", "another version"),
    ],
)
def test_what_only_the_owner_can_mend_is_reported_every_time(filmed, server, device, monkeypatch, change, state, said):
    pairing.store(replace(server.pairing, **change))
    if not change:
        monkeypatch.setattr(wire, "PROTOCOL", 2)
    for _ in range(2):
        answer = device().ask(KEYS)
        assert (answer.reply, said in answer.notes[0]) == (HERE, True)
    assert (server_state(load_settings()).state, server.vision.shown) == (state, [])


def test_the_token_is_not_shown_to_a_changed_certificate(server, monkeypatch):
    shown = []
    monkeypatch.setattr(server.state.devices, "holder", shown.append)
    with pytest.raises(ServerError, match="changed certificate"):
        Link(replace(server.pairing, fingerprint="0" * 64), 5).hello()
    assert shown == []


def test_a_url_and_a_token_are_enough_with_a_trusted_certificate(tmp_path, monkeypatch):
    with home_server(tmp_path / "server") as server:
        monkeypatch.setenv("SCOUT_SERVER__URL", f" {server.pairing.url.upper()}/ ")
        monkeypatch.setenv("SCOUT_SERVER__TOKEN", f"'Bearer {server.pairing.token}'\n")
        monkeypatch.setenv("HTTPS_PROXY", "not even a URL")
        assert server_state(load_settings()).state == "untrusted_certificate"
        monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate.path))
        assert server_state(load_settings()).models["vision"] == "large/vision"


def test_the_servers_large_policy_writes_the_turns_and_the_answer(filmed, server, device):
    server.lineup["policy"].offer.style = "full"
    server.policy.turns = [SEARCH, ContextFullError("Full."), render(Turn("Done.", answer="By the door. #1"))]
    server.policy.turns.insert(1, WATCH)
    answer = device().ask(KEYS, policy="model")
    assert (answer.reply, {step.ran_on for step in answer.steps}) == ("By the door", {"server"})
    assert "overview" in server.policy.prompts[0][0].content
    assert len(server.policy.prompts[-1]) < len(server.policy.prompts[-2])


def test_the_planner_finishes_for_a_lost_policy_and_repeats_nothing(filmed, server, device):
    server.lineup["policy"].offer.style = "full"
    server.policy.turns = [SEARCH, ModelError("Gone.")]
    (memory := device(looking="never")).models.writer = Writer("unused")
    answer = memory.ask(KEYS, policy="model")
    assert [step.ran_on for step in answer.steps] == ["server"] + ["device"] * (len(answer.steps) - 1)
    assert [step.arguments for step in answer.steps].count({"keywords": "keys"}) == 1
    assert (answer.reply, memory.models.writer.prompts) == (HERE, [])


def test_a_like_policy_here_carries_the_conversation_on(filmed, server, device):
    server.policy.turns = [SEARCH, ModelError("Gone.")]
    (memory := device()).models.writer = Writer(WATCH, render(Turn("Done.", answer="#1")))
    assert memory.ask(KEYS, policy="model").found
    assert memory.models.writer.prompts[0] == server.policy.prompts[1]
    assert memory.models.writer.grammars[0] == server.policy.grammars[1] is not None


def test_the_server_can_write_a_judging_policys_turns(filmed, server, device):
    server.lineup["policy"].offer.style = "judging"
    server.policy.turns = ["No lead: decline"]
    answer = device().ask(KEYS, policy="model")
    assert (answer.outcome, answer.steps[-1].ran_on) == ("not_found", "server")
    assert '"read #1"' in server.policy.grammars[0]


def test_a_policy_named_by_its_file_stays_here(filmed, server, device):
    (memory := device()).models.writer = Writer(SEARCH, render(Turn("Done.", answer="#1")))
    assert memory.ask(KEYS, policy="mine.gguf").found
    assert server.policy.prompts == []


def test_old_days_are_described_again_once_and_a_stop_loses_nothing(scout, day, server, tmp_path, monkeypatch):
    write_tone(day / "REC_20240304_090000.wav", 3)
    monkeypatch.setenv("SCOUT_LIBRARY", str(tmp_path / "library"))
    with monkeypatch.context() as patched:
        patched.setenv("SCOUT_SERVER__OFFLOAD", "never")
        scout("index", day)
        assert "'never'" in scout("redescribe")[2]
    with Memory.open() as memory:
        before = rows(memory, "SELECT recording_id, start, kind FROM lines")
        assert scout("redescribe", "--since", "2024-03-04 17:00")[1].startswith("Files: 1 indexed")
        server.vision.before = fail(ModelError("Gone."))
        assert scout("redescribe")[0] == 1
        assert rows(memory, "SELECT recording_id, start, kind FROM lines") == before
        assert len(makers(memory, "scene")) == 2
        server.vision.before = lambda: None
        assert len(json.loads(scout("redescribe", "--json")[1])["indexed"]) == 2
        assert (makers(memory, "scene"), makers(memory, "speech")) == ({"large/vision"}, {"large/speech"})
        assert rows(memory, "SELECT recording_id, start, kind FROM lines") == before
        assert rows(memory, "SELECT * FROM keys WHERE model IS NULL") == []
        assert len(server.vision.counts) == len([row for row in before if row[2] == "scene"])
        assert scout("redescribe")[1].startswith("Files: 0 indexed")


def test_the_command_line_says_where_each_step_ran(scout, day, server):
    scout("index", day)
    _, out, err = scout("ask", KEYS)
    assert "Steps: rag > video_seg (server) > " in out
    assert ("on the device)" in err, "on the server)" in err) == (True, True)
