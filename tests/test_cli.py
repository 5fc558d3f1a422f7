import json
import subprocess
import sys
from datetime import datetime

import pytest
from answers import give_fixed_answers
from scripted import write_timeline


def test_help_loads_no_numerical_library():
    imported = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "egoscout", "--help"], capture_output=True, text=True
    )
    assert "Answer QUESTION" in imported.stdout
    assert not any(f" {name}\n" in imported.stderr for name in ("numpy", "pydantic", "av"))


def test_results_are_json_on_standard_output_and_steps_go_to_standard_error(scout, day):
    assert scout("index", day)[0] == 0
    _, out, err = scout("ask", "Where are my keys?", "--choice", "In the pond", "--choice", "In the bowl", "--json")
    answer = json.loads(out)
    assert (answer["found"], answer["choice"]) == (True, "B")
    assert datetime.fromisoformat(answer["evidence"][0]["start"]).utcoffset() is not None
    assert "video_seg" in err
    assert len(json.loads(scout("search", "frog", "--limit", 2, "--json")[1])) == 2
    assert json.loads(scout("recordings", "--json")[1])[0].keys() >= {"path", "start", "end", "time_source", "state"}
    assert "2 indexed" in scout("status")[1]


def test_each_outcome_heads_its_moments_in_its_own_way(scout, memory, day, monkeypatch):
    give_fixed_answers(memory, day, monkeypatch)
    for question, outcome, opening, heading, cited in (
        ("When is the dentist?", "answered", "Friday (moved from Thursday).", "Evidence:", 2),
        ("What did I see?", "answered", "Keys; an apple; a frog.", "Evidence:", 3),
        ("What colour are my keys?", "shown", "This looks like", "Moments to look at:", 3),
        ("Where is the violin?", "not_found", "I have no record", "Nearest moments, which do not answer it:", 2),
        ("Remind me to call Ann.", "not_found", "I cannot do that", "Steps: answer", 0),
    ):
        asked = ("ask", question, "--library", memory.library.folder)
        status, out, _ = scout(*asked)
        text, second, *rest = out.splitlines()
        assert (status, text.startswith(opening), second) == (0, True, heading)
        assert sum(".mp4 at " in line for line in rest) == cited
        assert json.loads(scout(*asked, "--json")[1])["outcome"] == outcome


def test_a_failed_file_is_named_and_sets_the_status(scout, day):
    (day / "empty.mp4").touch()
    status, out, err = scout("index", day)
    assert (status, out) == (3, "Files: 2 indexed, 1 failed.\n")
    assert "empty.mp4: it is empty" in err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["ask", "Where?"], "is empty. Run 'scout index"),
        (["index", "nowhere"], "no file or folder"),
        (["ask", "Where?", "--video", "nowhere.mp4"], "nowhere.mp4"),
        (["ask", "Where?", "--alpha", "0"], "--alpha"),
        (["status", "--config", "nowhere.toml"], "nowhere.toml"),
        (["eval", "nowhere.jsonl"], "nowhere.jsonl"),
        (["models", "prepare", "eyes"], "no role"),
    ],
)
def test_bad_input_gets_one_line(scout, arguments, said):
    status, out, err = scout(*arguments)
    assert (status != 0, out, len(err.splitlines())) == (True, "", 1)
    assert said in err


def test_text_from_footage_cannot_drive_the_terminal(scout, tmp_path):
    scout(
        "index",
        write_timeline(tmp_path / "a\x1b[2J.jsonl", [("2024-03-04 09:00", "I drop my keys \x1b]0;title\x07 here.")]),
    )
    _, out, err = scout("ask", "Where did I drop my keys?")
    assert "keys" in out
    assert not {"\x1b", "\x07"} & set(out + err)
