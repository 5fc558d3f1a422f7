"""`scout-train`, from the command line."""

import json
import statistics
import subprocess
import sys
from contextlib import closing

import pytest
from kitchen import KEYS, SEARCH, answer, watch
from scripted import ScriptedModels, Writer

from egoscout.config import load_settings
from egoscout.errors import ModelError
from egoscout.evaluation.report import Figure
from egoscout_training import choosing, cli, evaluation, installing, recipe
from egoscout_training.journal import Journal
from egoscout_training.questions import benchmarks
from egoscout_training.questions.tasks import record_of, write_records


@pytest.mark.parametrize("name", recipe.RECIPES)
def test_each_recipe_is_valid(name):
    checked = recipe.checked_recipe(recipe.read_recipe(name))
    assert checked.sft.batch % checked.sft.micro_batch == 0


def test_an_empty_recipe_file_is_refused(scout_train, tmp_path):
    (empty := tmp_path / "recipe.toml").write_text("# To do.\n")
    status, _, err = scout_train("data", "--recipe", empty, "--out", "run")
    assert status == 1 and "sets nothing" in err


def test_the_command_line_offers_all_that_there_is():
    assert set(cli.ABLATIONS) == set(recipe.ABLATIONS) and set(cli.BENCHMARKS) == set(benchmarks._ADAPTERS)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["run", "--recipe", "huge"], "no recipe 'huge'"),
        (["sft"], "holds no run yet"),
        (["sft", "--recipe", "smoke"], "scout-train data"),
        (["data", "--recipe", "smoke", "--set", "rl.updatez=3"], "rl.updatez"),
        (["data", "--recipe", "smoke", "--set", "rl.updates=many"], "rl.updates"),
        (["data", "--recipe", "smoke", "--set", "rl.updates"], "sets nothing"),
        (["data", "--recipe", "smoke", "--train", "nowhere"], "no file or folder"),
        (["data", "--recipe", "smoke", "--set", "data.teacher=gpt"], "no teacher"),
    ],
)
def test_bad_input_gets_one_line(scout_train, arguments, said):
    status, out, err = scout_train(*arguments, "--out", "run")
    assert (status, out) == (1, "") and said in err.splitlines()[-1]


def test_a_gpu_recipe_says_so_before_any_work(scout_train, monkeypatch, tmp_path):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert "NVIDIA GPU" in scout_train("run", "--recipe", "home-gpu", "--out", "run")[2]
    assert not (tmp_path / "run" / "libraries").exists()


def test_every_wrong_question_is_named_before_training(scout_train, keys_task, tmp_path):
    right = record_of(KEYS) | {"library": "library"}
    wrong = [{"id": "b", "evidence": []}, {"id": "c", "library": "lost"}, {"id": "d", "asked_at": "2024-03-04 08:30"}]
    write_records(tmp_path / "mine.jsonl", [right, *(right | change for change in wrong)])
    status, _, err = scout_train("data", "--recipe", "smoke", "--out", "run", "--train", "mine.jsonl")
    assert status == 1 and not (tmp_path / "run" / "trajectories.jsonl").exists()
    assert all(
        said in err for said in ("line 2: It has no evidence", "line 3: There is no library", "line 4: All of its")
    )


def test_testing_on_a_trained_library_is_refused(scout_train, keys_task):
    status, _, err = scout_train(
        "data", "--recipe", "smoke", "--out", "run", "--train", "library", "--test", "day.jsonl"
    )
    assert status == 1 and "The test leaks" in err


def test_validating_on_a_trained_library_is_refused(scout_train, keys_task):
    arguments = ["--recipe", "smoke", "--out", "run", "--train", "library", "--validation", "day.jsonl"]
    assert "leaks" in scout_train("data", *arguments)[2]


def test_a_run_keeps_its_work_and_refuses_other_settings(scout_train):
    first = scout_train("data", "--recipe", "smoke", "--out", "run", "--json")[1]
    assert json.loads(first)["trajectories"] >= 32 and scout_train("data", "--out", "run", "--json")[1] == first
    assert "another data.tries" in scout_train("data", "--out", "run", "--set", "data.tries=2")[2]
    assert scout_train("data", "--out", "run", "--json")[1] == first


def test_a_run_overwrites_nothing_of_the_users(scout_train, tmp_path):
    (tmp_path / "train.jsonl").write_text("mine")
    assert "would overwrite" in scout_train("data", "--recipe", "smoke", "--out", ".")[2]
    (tmp_path / "recipe.json").write_text('{"soup": "leek"}')
    assert "not a run's recipe" in scout_train("data", "--recipe", "smoke", "--out", ".")[2]
    assert (tmp_path / "train.jsonl").read_text() == "mine"


def test_generated_questions_suit_scout_eval(scout_train, scout, keys_task):
    assert scout_train("generate", "--library", "library", "--out", "mine.jsonl")[0] == 0
    assert scout("eval", "mine.jsonl", "--library", "library", "--trial", "choices")[0] == 0
    assert "exists" in scout_train("generate", "--library", "library", "--out", "mine.jsonl")[2]


class Stubborn(Writer):
    """Answers from whatever it watched first."""

    style = "compact"

    def generate(self, messages, max_tokens, grammar=None):
        return (SEARCH, watch(1), answer("#4"))[len(messages) // 2 - 1] if grammar else "The bowl."


def test_evaluation_tells_a_policy_that_never_recovers(world, keys_task, tmp_path):
    world.models.writer = Stubborn()
    with closing(Journal(tmp_path / "journal.db")) as journal:
        stubborn, planner = (
            {figure.measure: figure.value for figure in evaluation.evaluate(world, policy, [keys_task], journal)}
            for policy in ("model", "planner")
        )
    expected = {"format": 0, "accuracy": 1, "first citation": 1, "stays on right": 1, "recovery": 0, "turns": 3}
    assert expected.items() <= stubborn.items()
    assert planner["recovery"] == planner["leaves wrong"] == 1


def scores(trial, **values):
    return [Figure(trial, "", name.replace("_", " "), value, 0, 1, 50) for name, value in values.items()]


@pytest.mark.parametrize(
    "change", [{"format": 0.9}, {"accuracy": 0.75}, {"first_citation": 0.5}, {"declined": 0.5}, {"recovery": 0.5}]
)
def test_a_weak_policy_fails_the_check(change):
    planner = {"accuracy": 0.9, "first_citation": 0.9, "declined": 1, "recovery": 0.9}
    installing.require_pass(scores("planner", **planner) + scores("own", format=1, **planner))
    with pytest.raises(ModelError, match="Not installed"):
        installing.require_pass(scores("planner", **planner) + scores("own", **planner | {"format": 1} | change))


def test_a_policy_below_the_present_one_fails_the_check():
    def check(*nets):
        alike = {"format": 1, "accuracy": 1, "first_citation": 1, "declined": 1, "recovery": 1}
        installing.require_pass([each for net in nets for each in scores(f"at {net}", net=net, **alike)])

    check(0.5, 0.5)
    check(0.5, 0.6, 0.7)
    for nets in ((0.5, 0.49), (0.5, 0.7, 0.6)):
        with pytest.raises(ModelError, match=f"the present policy, at {nets[-2]}"):
            check(*nets)


def test_a_run_ends_with_its_best_stage_and_not_its_last(tmp_path):
    def best(sft, rl):
        standing = {"planner": (0.9, 1), "1-sft.gguf": sft, "2-rl.gguf": rl}
        written = {name: {"net": net, "reader calls": calls} for name, (net, calls) in standing.items()}
        (tmp_path / choosing.FILE).write_text(json.dumps(written))
        return installing.policy_in(tmp_path).stem

    for name in ("1-sft.gguf", "2-rl.gguf"):
        (tmp_path / name).touch()
    assert [best((0.5, 2), rl) for rl in ((0.4, 1), (0.5, 2), (0.5, 1), (0.6, 3))] == ["1-sft", "1-sft", "2-rl", "2-rl"]


def test_a_policy_that_fails_is_not_installed(scout_train, monkeypatch, tmp_path):
    monkeypatch.setattr(ScriptedModels, "writer", Stubborn())
    (tmp_path / "policy.gguf").write_bytes(b"weights")
    status, _, err = scout_train("install", "policy.gguf")
    assert status == 1 and "Not installed" in err and load_settings().ask.policy == "planner"


def test_installing_changes_one_setting_and_keeps_a_copy(tmp_path):
    (policy := tmp_path / "policy.gguf").write_bytes(b"weights")
    kept, config = installing.install(policy, None)
    assert load_settings().ask.policy == str(kept) and kept.read_bytes() == b"weights"
    config.write_text("# Mine.\ntimezone = 'UTC'\n[Ask]\nPolicy = 'model'\nalpha = 2\n")
    installing.install(policy, None)
    assert (
        load_settings().ask.policy == str(kept) and load_settings().ask.alpha == 2 and "# Mine." in config.read_text()
    )


def test_a_stage_launches_its_own_processes(scout_train, tiny_llama, tmp_path):
    changes = [f"model.base={tiny_llama}", "model.processes=2", "model.context_tokens=4000", "sft.batch=8"]
    changes += ["data.validation_households=0", "sft.epochs=1"]
    assert scout_train("data", "--recipe", "smoke", "--out", "run", *(f"--set={each}" for each in changes))[0] == 0
    assert scout_train("sft", "--out", "run")[1].strip() == str(tmp_path / "run" / "1-sft.gguf")
    assert list((tmp_path / "run" / "sft").glob("checkpoint-*/rng_state_1.pth"))


@pytest.mark.real
def test_the_smoke_recipe_ends_in_a_policy_that_the_device_runs(tmp_path):
    def run(*command):
        return json.loads(
            subprocess.run([sys.executable, "-m", *command, "--json"], stdout=subprocess.PIPE, check=True).stdout
        )

    figures = run("egoscout_training", "run", "--recipe", "smoke", "--out", "run")
    assert {figure["trial"] for figure in figures} == {"planner", "1-sft", "2-rl"}
    losses = [step["loss"] for step in json.loads((tmp_path / "run/sft/log.json").read_text())["log_history"][:-1]]
    assert statistics.median(losses[-9:]) < losses[0] / 3
    policy = installing.policy_in(tmp_path / "run")
    asked = run(
        "egoscout",
        "ask",
        "Where are my keys?",
        "--policy",
        policy,
        "--library",
        "run/libraries/test-household-1-seed-0-2-days",
    )
    assert set(choosing.read_standing(tmp_path / "run")) == {"planner", "1-sft.gguf", "2-rl.gguf"}
    assert asked["steps"][0]["tool"] == "rag"
