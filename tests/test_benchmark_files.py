"""Each benchmark's own format. The records here are invented; the real samples are read where they are present."""

import json
from datetime import datetime, timezone

import pyarrow.parquet
import pytest
from scripted import write_video

from egoscout.errors import InputError
from egoscout.evaluation.questions import read_questions
from egoscout_training.questions.benchmarks import VIDEO_START, read_benchmark

UTC, ASKED, PLACES = timezone.utc, "Where are the keys?", ["In the pond", "In the bowl"]
WEEK = {
    "ID": 1,
    "question": ASKED,
    "choice_a": PLACES[0],
    "choice_b": PLACES[1],
    "answer": "B",
    "query_time": {"date": "DAY2", "time": "11210210"},
}
CG = {
    "qid": 1,
    "video_uid": "v1",
    "question": ASKED,
    "choices": PLACES,
    "right_answer": "B",
    "clue_intervals": [[20, 30]],
    "duration": 1801,
}
MME = {
    "videoID": "v1",
    "duration": "long",
    "question_id": "1-1",
    "question": ASKED,
    "options": ["A. In the pond", "B. In the bowl"],
    "answer": "B",
}
HOUR = {
    "qid": "q",
    "task": "t",
    "question": ASKED,
    "answer_1": PLACES[0],
    "answer_2": PLACES[1],
    "correct_answer_label": "B",
}
FILES = {
    "egolifeqa": [WEEK],
    "ego-r1": [
        {
            "ID": 1,
            "question": f"{ASKED} <timestamp>DAY2_11210210</timestamp> \nA. In the pond\nB. In the bowl",
            "ground_truth": "B",
        }
    ],
    "cg-bench": [CG, CG | {"qid": 2, "duration": 1800}],
    "video-mme": [MME, MME | {"duration": "short"}],
    "hourvideo": {
        "v1": {"video_metadata": {}, "benchmark_dataset": [HOUR, HOUR | {"answer_1": "a/1.png", "answer_2": "a/2.png"}]}
    },
    "lvbench": {
        "key": "v1",
        "qa": [
            {
                "uid": "5",
                "question": f"{ASKED}\n(A) In the pond\n(B) In the bowl",
                "answer": "B",
                "time_reference": "00:20-00:30",
            }
        ],
    },
    "longvideobench": [
        {"id": "v1_0", "video_path": "v1.mp4", "question": ASKED, "candidates": PLACES, "correct_choice": 1}
    ],
    "video-holmes": [
        {
            "video ID": "v1",
            "Question ID": 1,
            "Question": ASKED,
            "Options": dict(zip("AB", PLACES, strict=True)),
            "Answer": "B",
        }
    ],
}


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (path := tmp_path / "questions.json").write_text(content if isinstance(content, str) else json.dumps(content))
        return read_benchmark(name, path, UTC, **options)

    return read


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_question(read, name):
    (entry,) = read(name, FILES[name])
    assert (entry.question.text, list(entry.question.choices), entry.question.answer) == (ASKED, PLACES, "B")
    if name.startswith("ego"):
        assert entry.question.asked_at == datetime(2024, 1, 2, 11, 21, 2, 500_000, UTC)
    else:
        assert entry.video == "v1"
    if name in ("cg-bench", "lvbench"):
        assert [(span.start - VIDEO_START.timestamp(), span.length) for span in entry.question.evidence] == [(20, 10)]


def test_parquet_json_lines_and_a_windows_editor_read_alike(read, tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(FILES["video-mme"]), tmp_path / "test.parquet")
    lines = "\ufeff" + "\r\n\r\n".join(
        json.dumps({key.upper(): value for key, value in row.items()}) for row in FILES["video-mme"]
    )
    from_table = read_benchmark("video-mme", tmp_path / "test.parquet", UTC, everything=True)
    assert len(from_table) == 2 and from_table == read("video-mme", lines, everything=True)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ({"date": "Day1", "time": "10000010"}, [(36000.5, 0)]),
        ({"date": "DAY1", "time": 9000000}, [(32400, 0)]),
        ({"date": "DAY1", "time": "10000000DAY2_10000000"}, [(36000, 0), (122400, 0)]),
        ({"date": "DAY1", "time_list": ["10000000", "09000000"]}, [(36000, 0), (32400, 0)]),
        ({"date": "DAY1", "time": "10000000-10003000"}, [(36000, 30)]),
    ],
)
def test_egolife_times(read, target, expected):
    (entry,) = read("egolifeqa", [WEEK | {"target_time": target}])
    assert [(span.start - VIDEO_START.timestamp(), span.length) for span in entry.question.evidence] == expected


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("junk", [None, 3, "x", [], [[]], {}, {"a": 1}, float("nan")])
def test_a_wrong_value_in_any_field_is_read_or_named(read, name, junk):
    """Any other error would reach the user as a traceback."""
    record = {"hourvideo": HOUR | {"video_uid": "v1"}, "lvbench": FILES["lvbench"]["qa"][0] | {"key": "v1"}}.get(name)
    for key in (record := record or FILES[name][0]):
        try:
            assert read(name, [record | {key: junk}], everything=True)[0].question.answer
        except InputError as error:
            assert "record 1" in str(error)


def test_the_real_egolife_file_gives_the_published_questions(shared):
    entries = read_benchmark("egolifeqa", shared / "formats" / "EgoLifeQA_A1_JAKE.odd_ids.json", UTC)
    for entry, known in zip(entries, read_questions(shared / "egolife" / "questions.jsonl", UTC), strict=True):
        own = entry.question
        assert (own.text, own.choices, own.answer) == (known.text, known.choices, known.answer)
        assert own.asked_at.replace(microsecond=0) == known.asked_at
        assert sorted(int(span.start) for span in own.evidence) == sorted(span.start for span in known.evidence)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("ego-r1", "ego_r1_bench.A1_JAKE.json"),
        ("cg-bench", "cg_bench.sample.json"),
        ("lvbench", "lvbench.reconstructed.jsonl"),
        ("longvideobench", "longvideobench.sample.json"),
        ("video-holmes", "video_holmes.sample.json"),
    ],
)
def test_the_real_samples_are_read_whole(shared, name, file):
    entries = read_benchmark(name, path := shared / "formats" / file, UTC, everything=True)
    assert len(entries) == (1 if name == "lvbench" else len(json.loads(path.read_text())))
    assert all(len(entry.question.choices) >= 4 for entry in entries)


def test_one_command_indexes_and_scores(scout_train, tmp_path):
    (tmp_path / "cg.json").write_text(json.dumps(FILES["cg-bench"]))
    (videos := tmp_path / "videos").mkdir()
    command = ["bench", "cg-bench", "cg.json", "--videos", videos, "--out", "scores", "--json"]
    status, _, err = scout_train(*command)
    assert status == 1 and "'v1' is not there" in err
    write_video(videos / "v1.mp4", [("wall", 20), ("keys", 10), ("wall", 40)])
    scores = {figure["measure"]: figure["value"] for figure in json.loads(scout_train(*command)[1])}
    assert scores["accuracy"] == scores["first citation"] == 1

    assert scout_train("questions", "cg-bench", "cg.json", "--videos", videos, "--out", "cg/questions.jsonl")[0] == 0
    sources = ["--train", "cg/questions.jsonl", "--set", "data.train_households=0", "--set", "model.style=full"]
    assert (
        json.loads(scout_train("data", "--recipe", "smoke", "--out", "run", *sources, "--json")[1])["stage 1: kept"]
        == 1
    )
