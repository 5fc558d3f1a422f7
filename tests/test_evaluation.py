import json
import re
import shutil
from datetime import timezone
from pathlib import Path

import platformdirs
import pytest
from scripted import Eyes, Reader, ScriptedModels, Writer, write_timeline, write_video

from egoscout.agent.types import Answer, Step
from egoscout.config import load_settings
from egoscout.errors import InputError
from egoscout.evaluation import runner
from egoscout.evaluation.caching import CachedModels
from egoscout.evaluation.questions import Question, read_questions
from egoscout.evaluation.replies import grade, token_f1
from egoscout.evaluation.report import wilson
from egoscout.evaluation.scoring import REPLY_MEASURES, names_the_answer
from egoscout.memory import Memory
from egoscout.models.model_loader import Models
from egoscout.time import Span

CHOICES = ["In the pond", "In the bowl"]


@pytest.fixture
def questions(tmp_path):
    def question(text, answer, *evidence):
        spans = [[f"2024-03-04T{edge}" for edge in evidence]] if evidence else []
        return {
            "question": text,
            "choices": CHOICES,
            "answer": answer,
            "asked_at": "2024-03-05T00:00",
            "evidence": spans,
        }

    records = [
        question("Where were the keys?", "B", "08:01:00", "08:01:10"),
        question("Where was the frog?", "A", "18:00:20", "18:00:30"),
        question("Where was the frog?", "B", "08:00:00", "08:00:01"),  # Mislabelled, so every score must miss it.
        question("Where was the horse?", None),
    ]
    (path := tmp_path / "questions.jsonl").write_text("\n".join(map(json.dumps, records)))
    return path


def test_every_trial_is_scored(scout, day, questions):
    scout("index", day)
    trials = [f"--trial={name}" for name in ("search", "choices", "free-text", "too-early", "video", "even-frames")]
    figures = json.loads(scout("eval", questions, "--compare", *trials, "--json")[1])
    value = {(each["trial"], each["measure"]): round(each["value"], 2) for each in figures if each["kind"] == "all"}
    assert value["search", "recall@1"] == value["choices", "accuracy"] == value["free-text", "first citation"] == 0.67
    assert value["free-text", "accuracy"] == value["recovery-misled", "first citation"] == 0.67
    assert value["free-text", "declined"] == value["too-early", "declined"] == 1
    assert value["zoom-only-misled", "first citation"] < 0.5
    assert value["even-frames", "looks"] == 32
    assert ("recovery over rerank", "gain") in value
    assert "67% (21 to 94)" in scout("eval", questions)[1]


def test_a_stopped_run_resumes(memory, day, questions, monkeypatch):
    memory.index(day, quick=True)
    asked = []

    def trial(_, question):
        asked.append(question.id)
        if len(asked) == 3:
            raise KeyboardInterrupt
        return {"accuracy": 1}

    monkeypatch.setitem(runner.TRIALS, "choices", trial)
    with pytest.raises(KeyboardInterrupt):
        runner.evaluate(memory, read_questions(questions, timezone.utc), ["choices"])
    assert len(runner.evaluate(memory, read_questions(questions, timezone.utc), ["choices"])) == 4
    assert len(asked) == 5


@pytest.mark.parametrize(
    ("reply", "is_right"),
    [
        ("You put the keys into two bowls", True),
        ("In the pond", False),
        ("The bowl or the pond", False),
        ("The keys", False),
    ],
)
def test_free_text_must_name_the_right_choice_alone(reply, is_right):
    assert names_the_answer(Question("", "Where were the keys?", tuple(CHOICES), None, "B", (), ""), reply) == is_right


def test_points_get_more_room_than_intervals():
    point, interval = (Question("", "", (), None, None, (span,), "") for span in (Span(100, 100), Span(90, 100)))
    assert [point.is_hit(145), point.is_hit(146), interval.is_hit(115), interval.is_hit(116)] == [
        True,
        False,
        True,
        False,
    ]


def test_the_interval_is_wilsons():
    assert wilson(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)


def test_a_bad_question_names_its_line(questions):
    questions.write_text(questions.read_text().replace('"answer": "A"', '"answer": "Z"'))
    with pytest.raises(InputError, match=r"line 2.*'Z'"):
        read_questions(questions, timezone.utc)


def test_pasted_spaces_in_a_question_are_plain_ones(questions):
    clean = read_questions(questions, timezone.utc)
    questions.write_text(questions.read_text().replace("Where ", "Where\\u00a0 ").replace("In ", "In\\u00a0"))
    assert "\\u00a0" in questions.read_text()
    assert read_questions(questions, timezone.utc) == clean


def write_questions(path, *records):
    lines = (json.dumps({"question": "Where?", "asked_at": "2024-03-05T00:00"} | record) + "\n" for record in records)
    path.write_text("".join(lines))
    return path


def read_one(tmp_path, **fields):
    return read_questions(write_questions(tmp_path / "one.jsonl", fields), timezone.utc)[0]


def figures_in(out, trial="free-text", kind="all"):
    figures = (each for each in json.loads(out) if (each["trial"], each["kind"]) == (trial, kind))
    return {each["measure"]: (round(each["value"], 3), each["n"]) for each in figures}


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Friday", ("Friday",)),
        (0, ("0",)),
        ([2.0, 2.5, " two\u00a0 pills "], ("2", "2.5", "two pills")),
        (["YES", "Yes"], ("yes",)),
        ("No", ("no",)),
        ([], ()),
    ],
)
def test_answers_are_read_as_people_write_them(tmp_path, written, read):
    question = read_one(tmp_path, answers=written, wrong=written)
    assert question.answers == question.wrong == read


@pytest.mark.parametrize("field", ["answers", "wrong"])
@pytest.mark.parametrize("written", [True, {"a": 1}, {}, [["Friday"]], [None], [" "], float("nan")])
def test_other_shapes_of_answers_are_refused(tmp_path, field, written):
    with pytest.raises(InputError, match=f"line 1: Its '{field}' is not a list of phrases"):
        read_one(tmp_path, **{"answers": ["Friday"], field: written})


def test_a_question_cannot_have_an_answer_and_none(tmp_path):
    with pytest.raises(InputError, match="Remove one"):
        read_one(tmp_path, choices=CHOICES, answer="A", answers=[])


@pytest.mark.parametrize(
    ("answers", "reply", "graded"),
    [
        ([], "", "right"),
        ([], "No", "right"),
        ([], "A", "wrong"),
        (["no"], "", "right"),
        (["no"], "No\u2014Ann did", "right"),
        (["no"], "Nora did", "wrong"),
        (["yes"], "Yes, at nine", "right"),
        (["yes"], "Yesterday", "wrong"),
        (["yes"], "", "declined"),
        (["Friday"], "on friday.", "right"),
        (["Friday"], "Friday, not Thursday", "wrong"),
        (["Friday"], "", "declined"),
        (["one"], "someone", "wrong"),
        (["Ann\u2019s"], "at Ann's", "right"),
        (["2024-02-09"], "9 February", "right"),
        (["2024-02-09"], "19 February", "wrong"),
    ],
)
def test_a_reply_is_graded(tmp_path, answers, reply, graded):
    assert grade(read_one(tmp_path, answers=answers, wrong=["Thursday"]), reply) == graded


def test_f1_counts_stems_and_takes_the_best_answer():
    assert token_f1("The painting, and a lake", ["horses", "painted sunrises by lakes"]) == pytest.approx(2 / 3)
    assert token_f1("", ["lake"]) == 0


@pytest.fixture
def asked(monkeypatch):
    """Has a question written as "reply@confidence" get that reply, and lists those asked. No reply is `shown`."""
    texts = []

    def ask(_, text, at):
        texts.append(text)
        reply, confidence = text.split("@")
        step = Step(1, "", "answer", {}, "", "answer")
        return Answer(f"{reply}, I heard.", True, None, [], [step], float(confidence), reply)

    monkeypatch.setattr(Memory, "ask", ask)
    return texts


@pytest.fixture
def graded(scout, asked, tmp_path):
    scout("index", write_timeline(tmp_path / "lines.jsonl", [("2024-03-04 09:00", "I make tea.")]))
    return write_questions(
        tmp_path / "graded.jsonl",
        {"question": "Friday morning@0.8", "answers": ["Friday"]},
        {"question": "Thursday@0.5", "answers": ["Friday"], "wrong": ["Thursday"]},
        {"question": "@0", "answers": ["Friday"]},
        {"question": "Yes@1", "answers": ["No"], "id": "pills", "kind": "not-done"},
        {"question": "@0", "answers": ["no"], "kind": "not-done"},
        {"question": "@0", "answers": []},
        {"question": "No@0.2", "answers": []},
        {"question": "Ten@0.4", "answers": []},
    )


def test_replies_are_right_wrong_or_declined(scout, graded):
    out = scout("eval", graded, "--json")[1]
    assert {name: figures_in(out)[name] for name in REPLY_MEASURES} == {
        "right": (0.5, 8),
        "wrong": (0.375, 8),
        "declined": (0.125, 8),
        "F1": (0.133, 5),
        "unanswerable declined": (0.333, 3),
        "stated right": (0.4, 5),
        "wrong yes": (0.5, 2),
    }
    assert "F1" in figures_in(out, kind="not-done")
    assert re.search(r"free-text +right +wrong +declined +F1.*\nall \(8\) +50% \(22 to 78\)", scout("eval", graded)[1])


def test_calibration_compares_confidence_with_the_share_right(scout, graded):
    out = scout("eval", graded, "--json")[1]
    assert [figures_in(out, "calibration", band) for band in ("high", "medium", "low", "all")] == [
        {"confidence": (0.9, 2), "right": (0.5, 2)},
        {"confidence": (0.5, 1), "right": (0, 1)},
        {"confidence": (0.3, 2), "right": (0.5, 2)},
        {"confidence": (0.58, 5), "right": (0.4, 5), "calibration error": ((2 * 4 + 5 + 2 * 2) / 50, 5)},
    ]
    assert all(each["low"] <= each["value"] + 1e-9 <= each["high"] + 2e-9 for each in json.loads(out))
    assert re.search(r"calibration error\nall \(5\).* 34% .*\nhigh \(2\) +90%", scout("eval", graded)[1])


def test_declining_something_absent_is_not_pooled_with_declining_to_answer(scout, graded):
    write_questions(graded, {"question": "@0"})
    figures = figures_in(scout("eval", graded, "--json")[1])
    assert (figures["declined"], "right" in figures) == ((0, 1), False)  # A moment was shown.
    write_questions(graded, {"question": "@0"}, {"question": "@0", "answers": "tea"})
    figures = figures_in(scout("eval", graded, "--json")[1])
    assert (figures["absent declined"], figures["declined"]) == ((0, 1), (1, 1))


def test_wrong_replies_are_listed_from_kept_results(scout, graded, asked):
    scout("eval", graded)
    listed = json.loads(scout("eval", graded, "--wrong", "--json")[1])
    assert [(each["reply"], each["answers"]) for each in listed] == [
        ("Yes", ["no"]),
        ("Thursday", ["Friday"]),
        ("Ten", []),
    ]
    out = scout("eval", graded, "--wrong")[1]
    assert out.startswith("pills (not-done), asked Tue 2024-03-05 00:00\n  question: Yes@1\n  reply:    Yes")
    assert "accepted: Friday\n  but not:  Thursday\n  in full:  Thursday, I heard." in out
    assert len(asked) == 8


def test_a_wrong_reply_to_a_question_with_choices_is_listed(scout, graded):
    question = {"choices": CHOICES, "answer": "B"}
    write_questions(graded, question | {"question": "pond@1"}, question | {"question": "a bowl@1"})
    (mistake,) = json.loads(scout("eval", graded, "--wrong", "--json")[1])
    assert (mistake["reply"], mistake["answers"]) == ("pond", ["In the bowl"])


def test_results_are_not_reused_by_another_version_of_the_agent(scout, graded, asked, tmp_path, monkeypatch):
    shutil.copytree(runner.PACKAGE / "agent", tmp_path / "package" / "agent")
    monkeypatch.setattr(runner, "PACKAGE", tmp_path / "package")
    counts = []
    for weights in ("{}", "{}", '{"answer": {}}'):
        (runner.PACKAGE / "agent" / "answer" / "weights.json").write_text(weights)
        runner.agent_version.cache_clear()
        scout("eval", graded)
        counts.append(len(asked))
    assert counts == [8, 8, 16]


def test_cached_models_are_the_wrapped_ones(memory):
    memory.models.writer = Writer("")
    cached = CachedModels(memory.settings, memory.models)
    assert cached.reader is memory.models.reader
    assert cached.policy is memory.models.writer
    assert cached.large_readers is memory.models.large_readers


@pytest.fixture
def wearers(tmp_path):
    """Ann has a timeline, Bob a folder of them and Cy a recording. Their questions share an id. Di has none."""
    data = tmp_path / "data"
    for folder in ("ann", "bob/Timeline", "cy/recordings", "di/recordings"):
        (data / folder).mkdir(parents=True)
    write_timeline(data / "ann/timeline.jsonl", [("2024-03-04 08:00:02", "I put the keys in the bowl.")])
    write_timeline(data / "bob/Timeline/monday.jsonl", [("2024-03-04 08:00:02", "I put the keys in the pond.")])
    for name in ("cy", "di"):
        write_video(data / name / "recordings/VID_20240304_080000.mp4", [("keys", 10)])
    question = {"id": 1, "question": "Where did I put the keys?", "choices": CHOICES}
    question["evidence"] = [["2024-03-04T08:00:00", "2024-03-04T08:00:05"]]
    for name, answer, place in (("ann", "B", "bowl"), ("bob", "A", "pond"), ("cy", "B", "bowl")):
        write_questions(data / name / "questions.jsonl", question | {"answer": answer, "answers": place})
    return data


def kept_libraries():
    return sorted((platformdirs.user_cache_path("egoscout") / "evaluation").glob("*"))


def indexed_in(scout, library):
    recordings = json.loads(scout("recordings", "--json", "--library", library)[1])
    return {Path(each["path"]).name: each["state"] for each in recordings}


def test_each_wearer_is_scored_on_a_library_of_their_own(scout, wearers, monkeypatch):
    monkeypatch.setenv("SCOUT_INDEX__KEEP_DAYS", "1")
    for name in ("ann/actions.jsonl", "ann/notes.jsonl", "bob/Timeline/Actions.jsonl", "cy/recordings/questions.jsonl"):
        write_timeline(wearers / name, [("2024-03-04 09:00", "The answer is the bowl.")])
    before = sorted(wearers.rglob("*"))
    status, out, err = scout("eval", wearers, "--json", "--compare")
    assert status == 0
    assert figures_in(out, "search")["recall@1"] == (1, 3)
    assert figures_in(out)["right"][1] == figures_in(out, "recovery over rerank")["gain"][1] == 3
    assert sorted(wearers.rglob("*")) == before
    assert not load_settings().library_path.exists()
    assert all(str(library) in err for library in kept_libraries())
    assert [list(indexed_in(scout, library)) for library in kept_libraries()] == [
        ["timeline.jsonl"],
        ["monday.jsonl"],
        ["VID_20240304_080000.mp4"],
    ]


def test_models_load_once_for_all_wearers(scout, wearers, monkeypatch):
    shutil.copy(wearers / "cy/questions.jsonl", wearers / "di")
    monkeypatch.setattr(ScriptedModels, "unload", Models.unload)
    loaded = []
    for model in (Eyes, Reader):
        monkeypatch.setattr(model, "embedded", 0, raising=False)
        monkeypatch.setattr(model, "__init__", lambda self: loaded.append(type(self).__name__))
    assert scout("eval", wearers)[0] == 0
    assert sorted(loaded) == ["Eyes", "Reader"]


def test_only_the_first_pass_runs_unless_all_are_asked_for(scout, wearers):
    def states(*flags):
        scout("eval", wearers / "cy", "--trial=search", *flags)
        return sorted(state for library in kept_libraries() for state in indexed_in(scout, library).values())

    assert states() == ["searchable"]
    assert states("--all-passes") == states() == ["indexed", "searchable"]


def test_a_wearers_library_is_kept_until_its_files_change(scout, wearers, asked):
    write_questions(wearers / "bob/questions.jsonl", {"question": "Yes@1", "answers": "no"})
    write_timeline(extra := wearers / "bob/Timeline/tuesday.jsonl", [("2024-03-05 09:00", "I make tea.")])
    scout("eval", wearers / "bob")
    assert scout("eval", "data/ann/../bob", "--wrong")[1].startswith("bob line-1")
    assert len(asked) == 1
    extra.unlink()
    scout("eval", wearers / "bob")
    assert len(asked) == 2
    assert [list(indexed_in(scout, library)) for library in kept_libraries()] == [["monday.jsonl"]]


def test_a_folder_that_is_a_library_is_used_as_it_is(scout, wearers):
    scout("index", wearers / "bob/Timeline", "--library", wearers / "ann")
    assert figures_in(scout("eval", wearers, "--json")[1])["right"][1] == 3
    assert (wearers / "ann/evaluations.db").exists()
    assert list(indexed_in(scout, wearers / "ann")) == ["monday.jsonl"]
    assert len(kept_libraries()) == 2


def test_a_sample_is_drawn_from_all_wearers_together(scout, wearers):
    assert figures_in(scout("eval", wearers, "--sample=2", "--json")[1])["right"][1] == len(kept_libraries()) == 2


def test_a_file_that_cannot_be_indexed_is_named_and_sets_the_status(scout, wearers):
    (wearers / "cy/recordings/empty.mp4").touch()
    for _ in range(2):
        status, out, err = scout("eval", wearers / "cy", "--trial=search")
        assert (status, "recall@1" in out, "empty.mp4: it is empty" in err) == (3, True, True)
    (wearers / "ann/timeline.jsonl").write_text("not a timeline")
    status, out, err = scout("eval", wearers)
    assert (status, out) == (1, "")
    assert err.endswith("ann is empty. Mend the files named above.")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["data/di"], "There is no questions.jsonl"),
        (["data"], "ann has questions but nothing to ask them of"),
        (["data/bob/questions.jsonl", "--all-passes"], "--all-passes is for a folder"),
        (["data/bob", "--wrong", "--trial=search"], "Leave out --trial"),
    ],
)
def test_a_bad_folder_or_flag_gets_one_line(scout, wearers, arguments, said):
    (wearers / "ann/timeline.jsonl").unlink()
    status, out, err = scout("eval", *arguments)
    assert (status != 0, out, len(err.splitlines())) == (True, "", 1)
    assert said in err
