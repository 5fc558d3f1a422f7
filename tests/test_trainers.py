"""TRL's trainers, really run, on a tiny model."""

import json
import math
import subprocess
import sys

import kitchen
import pytest
import torch
from kitchen import SEARCH, answer, scripted_trainer, tiny_recipe, watch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from egoscout.errors import ModelError
from egoscout.models.interfaces import Message
from egoscout_training import modelling, rollouts, sampling
from egoscout_training.episode import Episode
from egoscout_training.questions.tasks import RecordsError, write_records
from egoscout_training.sampling import Sample
from egoscout_training.tokens import GIVEN

sft = pytest.importorskip("egoscout_training.sft", reason="TRL needs Python 3.11")

TALK = [
    {"role": "system", "content": "Find it."},
    {"role": "user", "content": "Question: Where?"},
    {"role": "assistant", "content": watch(2), "mistake": True},
    {"role": "user", "content": "<information>weak <|im_end|></information>"},
    {"role": "assistant", "content": watch(1)},
    {"role": "user", "content": "<information>best</information>"},
    {"role": "assistant", "content": answer("#4")},
]


@pytest.fixture
def chat(tiny_llama):
    return modelling.load_tokens(str(tiny_llama))


def token_scores(model, batch):
    ids = torch.cat([batch["prompt_ids"], batch["completion_ids"]], 1)
    mask = torch.cat([batch["prompt_mask"], batch["completion_mask"]], 1)
    logits = model(input_ids=ids, attention_mask=mask).logits[:, :-1].log_softmax(-1)
    return logits.gather(-1, ids[:, 1:, None])[..., 0][:, -batch["completion_ids"].size(1) :]


def weights_differ_by(first, second):
    first, second = (load_file(folder / "final" / "model.safetensors") for folder in (first, second))
    return max(float((first[name] - second[name]).abs().max()) for name in first)


def test_sft_teaches_only_the_policys_right_turns(chat, tiny_llama, tmp_path):
    write_records(tmp_path / "data.jsonl", [{"messages": TALK}])
    (example,) = sft.read_examples(tmp_path / "data.jsonl", chat, tiny_recipe(tiny_llama))
    taught = chat.tokenizer.decode([label for label in example["labels"] if label != sft.NO_LOSS])
    assert taught == f"{watch(1)}<|im_end|>{answer('#4')}<|im_end|>"
    assert chat.tokenizer.decode(example["input_ids"]) + "\n" == chat.tokenizer.apply_chat_template(
        TALK, tokenize=False
    )
    assert example["input_ids"].count(chat.end) == len(TALK)


def test_sft_teaches_the_opening_that_a_mistake_names(chat, tiny_llama, tmp_path):
    near_miss = {"role": "assistant", "content": "Not this: read #2", "mistake": True, "taught": "Not this: read"}
    write_records(tmp_path / "data.jsonl", [{"messages": [*TALK[:2], near_miss]}])
    (example,) = sft.read_examples(tmp_path / "data.jsonl", chat, tiny_recipe(tiny_llama))
    assert chat.tokenizer.decode([label for label in example["labels"] if label != sft.NO_LOSS]) == "Not this: read"


def test_a_model_can_keep_only_its_first_layers(tiny_llama):
    whole, cut = (modelling.load_model(tiny_recipe(tiny_llama, f"model.layers={count}")) for count in (0, 1))
    assert (len(whole.model.layers), len(cut.model.layers)) == (2, 1)
    assert all(weight.equal(whole.get_parameter(name).to(weight.dtype)) for name, weight in cut.named_parameters())
    assert not cut.lm_head.weight.requires_grad and cut.model.norm.weight.requires_grad


def test_adapters_of_a_four_bit_model_are_trained_in_float32(tiny_llama, tmp_path):
    """The weights are not really in four bits here, so the adapters are cast as TRL would cast them."""
    write_records(tmp_path / "data.jsonl", [{"messages": TALK}])
    recipe = tiny_recipe(tiny_llama, "model.lora_rank=4", "sft.batch=1")
    trainer = sft.make_trainer(recipe, tmp_path / "data.jsonl", tmp_path)
    trainer.model.to(torch.bfloat16)
    modelling.train(trainer, tiny_recipe(tiny_llama, "model.four_bit=true"), tmp_path)
    saved = load_file(tmp_path / "final" / "adapter_model.safetensors")
    assert {weight.dtype for weight in saved.values()} == {torch.float32}


def test_sft_takes_the_same_step_as_trls_own_loss(tiny_llama, tmp_path):
    write_records(tmp_path / "data.jsonl", [{"messages": TALK}, {"messages": TALK[:5]}])
    recipe = tiny_recipe(tiny_llama, "sft.batch=2", "sft.micro_batch=2", "sft.trainer={bf16=false}")
    trainer = sft.make_trainer(recipe, tmp_path / "data.jsonl", tmp_path / "sft")
    batch = next(iter(trainer.get_train_dataloader()))
    count = (batch["labels"] != sft.NO_LOSS).sum()
    ours = trainer.compute_loss(trainer.model, dict(batch), num_items_in_batch=count)
    assert ours.item() == pytest.approx(trainer.model(**batch).loss.item(), rel=1e-4)


def test_long_and_broken_trajectories_are_each_named(chat, tiny_llama, tmp_path, caplog):
    long = {"id": "long", "messages": [*TALK[:2], {"role": "assistant", "content": "word " * 900}]}
    write_records(path := tmp_path / "data.jsonl", [{"messages": TALK}, long, {"id": "empty", "messages": []}])
    with pytest.raises(RecordsError) as error:
        sft.read_examples(path, chat, tiny_recipe(tiny_llama))
    assert [fault.partition(":")[0] for fault in error.value.faults] == ["line 2 (long)", "line 3 (empty)"]
    write_records(path, [{"messages": TALK}, long])
    assert len(sft.read_examples(path, chat, tiny_recipe(tiny_llama, "data.drop_long=true"))) == 1
    assert "line 2 (long)" in caplog.text


def test_the_sampler_reports_the_models_own_log_probabilities(chat, tiny_llama):
    model = modelling.load_model(tiny_recipe(tiny_llama))
    short, long = (chat.encode([Message("user", text)]).ids for text in ("Where?", "Where did I leave my keys?"))
    drawn = sampling.sample(model, [short, long, short], end=chat.end, most=6, temperature=0.7)
    assert drawn[0].ids != drawn[2].ids
    for prefix, sample in zip([short, long, short], drawn, strict=True):
        scores = (model(torch.tensor([prefix + sample.ids])).logits[0, len(prefix) - 1 : -1] / 0.7).log_softmax(-1)
        assert sample.log_probabilities == pytest.approx(scores[range(len(scores)), sample.ids].tolist(), abs=1e-4)


def test_samples_that_share_a_row_are_drawn_apart_and_end_apart(chat, tiny_llama):
    model, prefix = modelling.load_model(tiny_recipe(tiny_llama)), chat.encode([Message("user", "Where?")]).ids
    torch.manual_seed(0)
    scores = (model(torch.tensor([prefix])).logits[0, -1] / 0.05).softmax(-1)
    end = int(scores.argmax())
    drawn = sampling.sample(model, [prefix] * 200, end=end, most=3, temperature=0.05)
    ended_at_once = sum(each.ids == [end] for each in drawn) / len(drawn)
    assert len(drawn) == 200 and ended_at_once == pytest.approx(scores[end].item(), abs=0.1) and 0 < ended_at_once < 1
    assert all(end not in each.ids[:-1] and (each.ids[-1] == end or len(each.ids) == 3) for each in drawn)


def test_ups_keeps_the_least_likely_candidate_after_each_result(chat, world, keys_task):
    offers = [[(SEARCH, -0.1)], [(watch(1), -0.2), (watch(2), -0.9), (watch(3), -0.5)], [(answer("#1"), -2)] * 3]
    asked = []

    def sampler(prefixes):
        asked.append(len(prefixes))
        written = [([*chat.tokenizer(text).input_ids, chat.end], score) for text, score in offers.pop(0)] * 2
        return [Sample(ids, [score] * len(ids)) for ids, score in written]

    episodes = [Episode(world.toolbox(keys_task, "compact"), "compact", 9) for _ in range(2)]
    played = rollouts.play(episodes, sampler, chat, candidates=3, longest_prefix=5000)
    assert asked == [2, 6, 6] and len(played) == 2
    assert [exchange.text for exchange in played[1].episode.exchanges] == [SEARCH, watch(2), answer("#1")]
    assert played[1].tokens == chat.encode(played[1].episode.messages)


def test_a_rollout_with_no_room_stops_and_is_not_cut(chat, world, keys_task):
    ids = chat.tokenizer(SEARCH).input_ids
    episode = Episode(world.toolbox(keys_task, "compact"), "compact", 9)
    (rollout,) = rollouts.play(
        [episode], lambda _: [Sample(ids, [0] * len(ids))], chat, candidates=1, longest_prefix=60
    )
    assert rollout.overflowed and rollout.tokens.ids[-len(ids) :] == ids


# The rewards are 1.2, 1.2, 0.2, 0.2, so A is +-0.866. Turn 2 is right in rollouts 1 and 3, so a is +-1.
A, RISE = math.sqrt(3) / 2, math.tanh(1)
BY_HAND = [[A, A * (1 + RISE), A], [A, A * (1 - RISE), A, A], [-A, -A * (1 - RISE), -A], [-A, -A * (1 + RISE), -A]]


def assert_advantages(found, expected):
    for turns, values in zip(found, expected, strict=True):
        assert turns == [[pytest.approx(value, abs=1e-3)] for value in values]


def test_an_update_raises_advantaged_tokens_and_takes_no_loss_from_observations(world, keys_task, tiny_llama, tmp_path):
    recipe = tiny_recipe(tiny_llama, "rl.learning_rate=0.05")
    trainer, before = scripted_trainer(world, keys_task, recipe, tmp_path / "rl"), modelling.load_model(recipe)
    modelling.train(trainer, recipe, tmp_path / "rl")
    before.to(trainer.model.device)
    assert_advantages(kitchen.advantages_by_turn(trainer), BY_HAND)

    batch = trainer.batch
    own = batch["completion_mask"] * batch["tool_mask"]
    assert own.sum(1).tolist() == [sum(turn != GIVEN for turn in turns) for turns in trainer._turns_of_tokens]
    old = token_scores(before, batch)
    change = (token_scores(trainer.model, batch) - old).detach()
    last = [len(turns) - 2 - len(trainer.processing_class("</answer>").input_ids) for turns in trainer._turns_of_tokens]
    assert change[0, last[0] :][own[0, last[0] :] > 0].sum() > 0
    assert (change * own * batch["advantages"]).sum() > 0
    # The step is the gradient of the policy's tokens alone, so observations add nothing to it.
    ((old * own * batch["advantages"]).sum(1) / own.sum(1)).mean().backward()
    norm = torch.nn.utils.clip_grad_norm_(before.parameters(), 1)
    for start, end in zip(before.parameters(), trainer.model.parameters(), strict=True):
        assert torch.allclose(end, start + 0.05 * start.grad, atol=1e-6)
    assert norm > 0

    (events,) = (tmp_path / "rl").glob("runs/*")
    curves = {"train/grad_norm", "train/reward", "train/cott/turns", "train/cott/response_words"}
    assert curves <= set(EventAccumulator(str(events)).Reload().Tags()["scalars"])


def test_ablations_change_the_advantages(world, keys_task, tiny_llama, tmp_path):
    def advantages(kind):
        trainer = scripted_trainer(world, keys_task, tiny_recipe(tiny_llama, f"rl.turn_reward={kind}"), tmp_path / kind)
        trainer.train()
        return kitchen.advantages_by_turn(trainer)

    assert_advantages(advantages("none"), [[row[0]] * len(row) for row in BY_HAND])
    totals = torch.tensor([1.2 + 1 / 3, 1.2 + 2 / 9, 0.2 + 1 / 3, 0.2])
    wholes = ((totals - totals.mean()) / totals.std()).tolist()
    assert_advantages(advantages("additive"), [[whole] * len(row) for whole, row in zip(wholes, BY_HAND, strict=True)])


def test_a_group_of_equal_rewards_changes_nothing(world, keys_task, tiny_llama, tmp_path):
    """Six rewards of 1.2 have another mean than 1.2 in float32."""
    recipe = tiny_recipe(tiny_llama, "rl.group_size=6", "rl.trainer.optim='adamw_torch'")
    trainer = scripted_trainer(world, keys_task, recipe, tmp_path / "rl", kitchen.GROUP[:2] * 3)
    trainer.train()
    assert all(map(torch.equal, trainer.model.cpu().parameters(), modelling.load_model(recipe).parameters()))
    assert trainer.state.log_history[0]["frac_reward_zero_std"] == 1


def test_a_group_of_equal_rewards_is_drawn_again(world, keys_task, tiny_llama, tmp_path):
    recipe = tiny_recipe(tiny_llama, "rl.draws=4")
    alike = [kitchen.GROUP[0]] * 4
    trainer = scripted_trainer(world, keys_task, recipe, tmp_path / "rl", alike, alike, kitchen.GROUP)
    trainer.train()
    assert_advantages(kitchen.advantages_by_turn(trainer), BY_HAND)
    assert {"cott/draws": 3, "frac_reward_zero_std": 0}.items() <= trainer.state.log_history[0].items()


def test_a_run_stops_when_its_tokens_are_spent(world, keys_task, tiny_llama, tmp_path):
    def costs(*overrides):
        trainer = scripted_trainer(world, keys_task, tiny_recipe(tiny_llama, "rl.updates=3", *overrides), tmp_path)
        trainer.train()
        return [entry["cott/tokens"] for entry in trainer.state.log_history if "cott/tokens" in entry]

    first, *others = costs()
    assert len(others) == 2 and len(costs(f"rl.tokens={int(first) + 1}")) == 2


def test_a_judging_policys_first_turn_already_follows_a_result(chat, world, keys_task):
    offers = [("A lead: read #1", -0.1), ("No lead: decline", -0.9)]
    drawn = [Sample([*chat.tokenizer(text).input_ids, chat.end], [score]) for text, score in offers]
    episode = Episode(world.toolbox(keys_task, "judging"), "judging", 9)
    rollouts.play([episode], lambda prefixes: drawn[: len(prefixes)], chat, candidates=2, longest_prefix=5000)
    assert [exchange.text for exchange in episode.exchanges] == ["No lead: decline"]


@pytest.mark.parametrize(("updates", "script"), [(30, kitchen.GROUP[0]), (1, ["Hm.", answer("not found")])])
def test_a_run_whose_turn_rewards_never_vary_fails(world, keys_task, tiny_llama, tmp_path, updates, script):
    recipe = tiny_recipe(tiny_llama, f"rl.updates={updates}")
    trainer = scripted_trainer(world, keys_task, recipe, tmp_path / "rl", [script] * 4)
    with pytest.raises(ModelError, match=f"did not vary within any group in {min(updates, 20)} updates"):
        trainer.train()


def test_a_stopped_run_resumes_to_the_same_weights(world, keys_task, tiny_llama, tmp_path):
    recipe = tiny_recipe(
        tiny_llama, "rl.updates=3", "rl.save_every=1", "rl.trainer.optim='adamw_torch'", "rl.learning_rate=1e-3"
    )

    def train(folder):
        trainer = scripted_trainer(world, keys_task, recipe, folder)
        modelling.train(trainer, recipe, folder)
        return trainer

    train(whole := tmp_path / "whole")
    train(stopped := tmp_path / "stopped")
    (stopped / "final" / "model.safetensors").unlink()
    (stopped / "checkpoint-3" / "trainer_state.json").write_text('{\n  "log_history": [\n    {\n    }')
    (stopped / "checkpoint-2" / "kept").touch()
    train(stopped)
    assert (stopped / "checkpoint-2" / "kept").exists()
    assert len(list(stopped.glob("runs/*/events*"))) == 2
    assert weights_differ_by(whole, stopped) < 1e-6


def test_two_processes_share_one_group(world, keys_task, tiny_llama, tmp_path):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    subprocess.run([*launch, kitchen.__file__, tiny_llama, keys_task.library, two := tmp_path / "two"], check=True)
    assert_advantages([row for rank in (0, 1) for row in json.loads((two / f"rank-{rank}.json").read_text())], BY_HAND)
    recipe = tiny_recipe(tiny_llama)
    modelling.train(scripted_trainer(world, keys_task, recipe, tmp_path / "one"), recipe, tmp_path / "one")
    assert weights_differ_by(tmp_path / "one", two) < 1e-5
