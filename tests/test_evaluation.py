import json
from datetime import timezone

import pytest

from egoscout.errors import InputError
from egoscout.evaluation import runner
from egoscout.evaluation.questions import Question, read_questions
from egoscout.evaluation.report import wilson
from egoscout.evaluation.scoring import names_the_answer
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
