"""RA-CoTT, and the questions that it is made from."""

import json
import re
from contextlib import closing
from dataclasses import replace
from datetime import timezone

import pytest
from kitchen import ABSENT, KEYS, SEARCH, answer, watch
from scripted import Writer, write_timeline

from egoscout.agent import turns
from egoscout.agent.ask import Method, ask
from egoscout.agent.turns import Call, Turn, render
from egoscout.search.searcher import Searcher
from egoscout.search.words import stems
from egoscout.time import Span
from egoscout_training import sources
from egoscout_training.journal import Journal
from egoscout_training.questions.deeds import read_deed
from egoscout_training.questions.generator import generate
from egoscout_training.questions.leakage import refuse_leaks
from egoscout_training.questions.tasks import RecordsError, Task
from egoscout_training.recipe import checked_recipe
from egoscout_training.synthesis import synthesise
from egoscout_training.teachers import ModelTeacher, PlannerTeacher


@pytest.fixture
def make(world, tmp_path):
    with closing(Journal(tmp_path / "journal.db")) as journal:
        yield lambda teacher, tasks, *overrides: synthesise(
            world, teacher, tasks, checked_recipe({}, overrides), journal
        )


@pytest.fixture
def household(world, tmp_path):
    recipe = checked_recipe({"data": {"train_households": 1, "days": 3, "questions_per_library": 80}})
    return sources.gather(world, recipe, tmp_path, for_training=True)


def written(trajectory):
    return [message["content"] for message in trajectory["messages"] if message["role"] == "assistant"]


def test_the_three_stages_by_the_planner(make, keys_task):
    plain, recovered = make(PlannerTeacher(), [keys_task]).trajectories
    assert written(plain) == [SEARCH, watch(1), answer("#4")]
    _, mistake, recovery, closing_turn = written(recovered)
    assert mistake == watch(2) and recovered["messages"][4]["mistake"]
    assert re.search(r"#4 \w+ \w+: I look at the keys", recovered["messages"][5]["content"])
    assert "switch to #1" in turns.parse(recovery).thought
    assert closing_turn == answer("#5")


def test_an_absent_thing_is_searched_for_and_declined(make, keys_task):
    made = make(PlannerTeacher(), [Task(ABSENT, keys_task.library)])
    assert turns.parse(written(made.trajectories[0])[-1]).answer == "not found"
    assert made.counts["stage 1: kept, not found"] == 1


def test_a_language_model_does_all_three_stages(make, keys_task):
    writer = Writer(
        SEARCH,
        answer("not found"),
        SEARCH,
        watch(1),
        answer("In the bowl. #4"),
        watch(1),
        watch(2),
        "Only a glance; #1 then.",
    )
    made = make(ModelTeacher(writer), [keys_task])
    assert made.tries == {"keys": 2} and made.counts["stage 1 rejected: wrong answer"] == 1
    recovery = watch(1).replace("I watch #1.", "Only a glance; #1 then.")
    assert written(made.trajectories[1]) == [SEARCH, watch(2), recovery, answer("#5")]
    assert not any(
        "09:00" in message.content or "sink\n" in message.content for sent in writer.prompts for message in sent
    )


def seg(start, end):
    return render(Turn("Look.", (Call("video_seg", {"start": f"2024-03-04 {start}", "end": f"2024-03-04 {end}"}),)))


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ([SEARCH, watch(2), watch(1), answer("#5")], "a turn misses the evidence"),
        ([SEARCH, answer("#1")], "last turn is not within two minutes"),
        ([seg("08:57", "09:01"), answer("#1")], "last turn is not within two minutes"),
        ([*(seg(f"08:59:0{n}", "09:00:10") for n in range(8)), answer("#1")], "over seven tool turns"),
        ([SEARCH, SEARCH, watch(1), answer("#4")], "refused call"),
        (["The bowl."], "malformed turn"),
    ],
)
def test_stage_one_rejects(make, keys_task, script, reason):
    made = make(ModelTeacher(Writer(*script)), [keys_task], "data.tries=1")
    assert not made.trajectories and made.counts[f"stage 1 rejected: {reason}"] == 1


def test_it_tries_five_times_and_then_resumes_without_trying(make, keys_task):
    writer = Writer("No.")
    for _ in range(2):
        assert make(ModelTeacher(writer), [keys_task]).counts["stage 1: tries"] == len(writer.prompts) == 5


@pytest.mark.parametrize("style", ["compact", "full"])
def test_the_device_shows_a_policy_what_it_was_trained_on(make, world, household, style):
    made = make(PlannerTeacher(), household, f"model.style={style}", "data.trajectories=30")
    assert made.counts["stage 3: kept"] >= 10
    for trajectory in made.trajectories:
        task = next(task for task in household if task.question.id == trajectory["id"].partition("/")[0])
        writer = world.models.writer = Writer(*written(trajectory))
        writer.style, question = style, task.question
        searcher = Searcher(world.memory(task.library).library, world.models)
        result = ask(
            searcher, question.text, question.choices, question.asked_at, Method.configured(world.settings, "model")
        )
        assert [message.content for message in writer.prompts[-1]] == [
            each["content"] for each in trajectory["messages"][:-1]
        ]
        for text, grammar in zip(written(trajectory), writer.grammars, strict=True):
            action = text.partition("</think>")[2]
            assert style == "full" or '"rag"' in action or json.dumps(action) in grammar
        assert (result.choice, result.found) == (question.answer, not question.is_absent)


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("I left my reading glasses on the desk.", ("leave", "", "reading glasses", "on", "desk")),
        ("putting soy milk into fridge", ("put", "", "soy milk", "in", "fridge")),
        ("still washing carrot", ("wash", "", "carrot", "", "")),
        ("pick up mug", ("pick", "up", "mug", "", "")),
        ("take carrots and", None),
        ("Katrina entered the room", None),
    ],
)
def test_deeds(caption, expected):
    deed = read_deed(caption)
    assert (deed and tuple(vars(deed).values())) == expected


def test_generated_questions_are_grounded(world, household):
    lines = [line for line, _ in world.memory(household[0].library).library.texts.everything(Span())]
    assert {task.question.kind for task in household} >= {
        "where",
        "what",
        "how",
        "when",
        "order",
        "who",
        "said",
        "absent",
    }
    for question in (task.question for task in household):
        known = [line for line in lines if line.end <= question.asked_at.timestamp()]
        if question.is_absent:
            assert stems(question.text) - set().union(*(stems(line.text) for line in known))
            continue
        assert len(set(question.choices)) == 4 and question.evidence[0].end < question.asked_at.timestamp()
        if question.kind == "where":
            thing = re.search(r"(?:the|my) (.*)\?", question.text)[1]
            last = [line for line in known if re.match(rf"I (put|left|placed) the {thing} ", line.text)][-1]
            assert question.choices["ABCD".index(question.answer)].lower() in last.text
            assert question.is_hit(last.start)


def test_generation_is_seeded(world, household):
    library = world.memory(household[0].library).library
    first, again, other = (generate(library, "q", 20, timezone.utc, seed) for seed in (1, 1, 2))
    assert first == again != other


def test_a_copy_of_the_training_days_is_a_leak(world, keys_task, tmp_path):
    def task_on(name, lines):
        world.memory(tmp_path / name).index(write_timeline(tmp_path / f"{name}.jsonl", lines))
        return Task(replace(KEYS, id=name), tmp_path / name)

    lines = [(each["start"], each["text"]) for each in map(json.loads, (tmp_path / "day.jsonl").open())]
    tests = [task_on("excerpt", lines[:4]), task_on("other", [("2024-03-04 08:00:00", "I open the door.")]), keys_task]
    with pytest.raises(RecordsError) as error:
        refuse_leaks([keys_task], tests, lambda folder: world.memory(folder).library)
    assert [fault.partition(":")[0] for fault in error.value.faults] == ["question excerpt", "question keys"]
