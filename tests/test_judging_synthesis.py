"""RA-CoTT in turn format 2, its rewards, and the results that rollouts share."""

from contextlib import closing
from dataclasses import replace

import kitchen
import pytest
from kitchen import ABSENT, KEYS
from scripted import Reader, Words, Writer, write_timeline

from egoscout.agent import decisions
from egoscout.agent.ask import Method, ask
from egoscout.search.searcher import Searcher
from egoscout.search.words import stems
from egoscout_training import evaluation, judging_synthesis, rewards, sources
from egoscout_training.episode import Episode
from egoscout_training.journal import Journal
from egoscout_training.judging_synthesis import FIRST, NOT_FIRST
from egoscout_training.questions.tasks import Task, read_tasks, write_tasks
from egoscout_training.recipe import checked_recipe

BOWL = replace(KEYS, choices=(), answer=None, answers=("bowl",))


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(tmp_path / "journal.db")) as opened:
        yield opened


@pytest.fixture
def make(world, journal):
    def synthesise(tasks, *overrides, writer=None):
        recipe = checked_recipe({"model": {"style": "judging"}}, overrides)
        return judging_synthesis.synthesise(world, writer, tasks, recipe, journal)

    return synthesise


@pytest.fixture
def wearers(world, tmp_path):
    data = {"kinds": ["home", "friends", "days"], "train_households": 3, "days": 2, "questions_per_library": 25}
    return sources.gather(world, checked_recipe({"data": data}), tmp_path, for_training=True)


def written(trajectory):
    return [message for message in trajectory["messages"] if message["role"] == "assistant"]


def played(world, task, *moves):
    episode = Episode(world.toolbox(task, "judging"), "judging", 9)
    for move in moves:
        episode.take(f"Hm: {move.replace('last', f'#{len(episode.toolbox.case.findings)}')}")
    return episode


def test_the_device_shows_what_was_taught_and_the_teacher_gives_nothing_away(make, world, wearers):
    made = make(wearers)
    assert made.counts["switches"] > 5 and made.counts["move: later"] > 5
    for trajectory in made.trajectories:
        task = next(task for task in wearers if task.question.id == trajectory["id"].partition("/")[0])
        question, texts = task.question, [message["content"] for message in written(trajectory)]
        writer = world.models.writer = Writer(*texts)
        writer.style, searcher = "judging", Searcher(world.memory(task.library).library, world.models)
        method = Method.configured(world.settings, "model")
        answer = ask(searcher, question.text, question.choices, question.asked_at, method)
        assert [each.content for each in writer.prompts[-1]] == [
            each["content"] for each in trajectory["messages"][:-1]
        ]
        assert rewards.grade_of(question, answer) != "wrong"
        for decision, grammar in zip(map(decisions.parse, texts), writer.grammars, strict=True):
            assert decision.thought in ("A lead", "No lead", "It fits", "Not this")
            assert stems(decision.words) <= stems(question.text)
            assert decision.words or f'"{decision.move}"' in grammar


def test_the_first_read_does_not_depend_on_the_evidence(make, world, keys_task):
    """The same question, with its evidence at the one mention of the keys or at the other."""
    moved = tuple(span.shifted(7200) for span in BOWL.evidence)
    first_moves = [
        [written(each)[0]["content"] for each in make([Task(question, keys_task.library)], "data.recoveries=0",
            f"seed={seed}").trajectories]
        for question in (BOWL, replace(BOWL, evidence=moved))
        for seed in range(6)
    ]  # fmt: skip
    assert first_moves[:6] == first_moves[6:] and all(first_moves)


def test_a_near_miss_is_read_but_not_taught(make, keys_task):
    turns = [turn for each in make([Task(ABSENT, keys_task.library)], "data.recoveries=9").trajectories
        for turn in written(each)]  # fmt: skip
    reads = [turn for turn in turns if " read " in turn["content"]]
    assert reads and all(turn["mistake"] and "#" not in turn["taught"] for turn in reads)
    assert all(turn["content"].endswith("decline") and "mistake" not in turn for turn in turns if turn not in reads)


def test_the_likeliest_picture_is_shown_since_the_student_cannot_judge_it(make, world, day, tmp_path):
    world.models.has_large_reader = False
    world.memory(tmp_path / "filmed").index(day)
    elsewhere = replace(BOWL, text="Where is the apple?")
    made = make([Task(elsewhere, tmp_path / "filmed")], "data.recoveries=9")
    on_the_first = [turns for turns in map(written, made.trajectories) if turns[0]["content"].endswith("read #1")]
    assert on_the_first and all(" show " in turns[-1]["content"] for turns in on_the_first)


def test_hard_questions_and_stays_keep_their_shares(make, wearers):
    counts = make(wearers, "data.not_first_share=0.7").counts
    assert counts[NOT_FIRST] >= 0.7 * (counts[FIRST] + counts[NOT_FIRST]) > 10
    assert counts["rejected: too many have the right moment first"] > 0
    assert abs(counts["stays"] - counts["leaves"]) <= judging_synthesis.LEAST_IMBALANCE < counts["stays"]


def test_a_language_model_words_the_thoughts_from_what_the_student_sees(make, keys_task):
    writer, secret = Writer("It names: the\nkeys"), replace(BOWL, wrong=("zeppelin",))
    (trajectory,) = make([Task(secret, keys_task.library)], "data.recoveries=0", writer=writer).trajectories
    assert {decisions.parse(turn["content"]).thought for turn in written(trajectory)} == {"It names, the keys"}
    assert "= " not in writer.prompts[0][0].content.partition("Where")[2]
    assert not any("zeppelin" in prompt[0].content for prompt in writer.prompts)


def test_a_wrong_answer_earns_less_than_a_declined_one(world, keys_task):
    def reward(question, *moves):
        episode = played(world, Task(question, keys_task.library), *moves)
        return rewards.trajectory_reward(episode, question) - rewards.FORMAT_REWARD

    trusting = ("read #1", "trust last")
    assert reward(BOWL, *trusting) == pytest.approx(1)
    assert reward(BOWL, "read #1", "show last") == pytest.approx(rewards.SHOWING_REWARD)
    assert reward(BOWL, "decline") == pytest.approx(0)
    assert reward(replace(BOWL, answers=("drawer",)), *trusting) == pytest.approx(-1.5)
    assert reward(replace(BOWL, answers=(), evidence=()), *trusting) == pytest.approx(-1.5)
    assert reward(replace(BOWL, answers=(), evidence=()), "decline") == pytest.approx(1)


def test_results_are_computed_once_and_still_count_their_cost(keys_task, tmp_path, monkeypatch):
    def play(*moves):
        with closing(kitchen.environment()) as world:
            world.keep_results_in(tmp_path / "results.db")
            episode = played(world, Task(BOWL, keys_task.library), *moves)
            return episode.answer().text, rewards.reader_calls(episode)

    text, calls = play("read #2", "read #1", "trust last")
    monkeypatch.setattr(Reader, "replies", None)
    monkeypatch.setattr(Words, "relevance", None)
    assert play("read #1", "trust last") == (text, 1) and text.startswith("In the bowl") and calls == 2


def test_a_library_that_has_grown_is_searched_again(world, keys_task, tmp_path):
    before = played(world, keys_task).messages
    more = write_timeline(tmp_path / "more.jsonl", [("2024-03-04 16:00:00", "I put the keys in the car.")])
    world.memory(keys_task.library).index(more)
    assert "car" not in before[-1].content and "car" in played(world, keys_task).messages[-1].content


def test_questions_with_phrases_are_written_and_read_back(world, wearers, tmp_path):
    write_tasks(tmp_path / "train.jsonl", wearers)
    again = read_tasks(tmp_path / "train.jsonl", world.settings.zone, for_training=True)
    assert [task.question.answers for task in again] == [task.question.answers for task in wearers]


class Trusting(Writer):
    """Reads the first result, and stands by whatever it read last."""

    style = "judging"

    def generate(self, messages, max_tokens, grammar=None):
        return "Hm: read #1" if len(messages) == 2 else f"Hm: show {messages[-1].content.split()[0]}"


def test_evaluation_tells_a_policy_that_stays_on_anything(world, keys_task, journal):
    world.models.writer = Trusting()
    (scores,) = evaluation.score(world, "model", [Task(BOWL, keys_task.library)], journal, recovery=True)
    expected = {"format": 1, "net": 0, "first citation": 1, "reader calls": 1, "stays on right": 1, "recovery": 0}
    assert expected.items() <= scores.items()
