"""UPS-GRPO on TRL's GRPO trainer.

TRL turns trajectory rewards into group advantages A and takes the clipped step. This adds the rollouts, and scales A
for each token by its turn's rho (see `advantages`). The loss is the original GRPO's, a mean over each trajectory's own
tokens; observations are masked. As in the paper, the bias that selection brings to the samples is not corrected.

Departure from the paper: a group whose rewards do not differ is drawn again, as in DAPO's dynamic sampling.
"""

import random
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets
import torch
import trl
from accelerate.utils import gather_object
from trl.models import unwrap_model_for_generation

from egoscout.errors import ModelError
from egoscout_training import advantages, hardware, modelling, rewards, rollouts, sampling
from egoscout_training.environment import Environment
from egoscout_training.episode import Episode
from egoscout_training.questions.tasks import RecordsError, Task
from egoscout_training.recipe import Recipe, RlRecipe
from egoscout_training.sampling import Sample
from egoscout_training.tokens import GIVEN, ChatTokens

PATIENCE_UPDATES = 20
VARIED, MEAN = "turn_reward/groups_that_vary", "turn_reward/mean"
TOKENS = "cott/tokens"
"""What an update cost: the tokens read and written in its rollouts, and those trained on."""
# A backward pass costs about two forward ones.
PASSES_TO_TRAIN = 3


def schedule(tasks: Sequence[Task], tries: Mapping[str, int], recipe: Recipe) -> list[Task]:
    """A question for each draw of each group. A group whose rollouts all succeed or all fail teaches nothing, so a
    share are questions that the teacher solved, but not at its first try."""
    chance = random.Random(recipe.seed)
    if recipe.model.style == "judging":
        tasks = [task for task in tasks if task.question.id in tries]
    hard = [task for task in tasks if tries.get(task.question.id, 0) > 1]
    count = recipe.rl.updates * recipe.rl.groups * recipe.rl.draws
    return [chance.choice(hard if chance.random() < recipe.rl.hard_share and hard else tasks) for _ in range(count)]


def check_prompts(environment: Environment, tasks: Sequence[Task], chat: ChatTokens, recipe: Recipe) -> None:
    room, style = recipe.model.context_tokens - recipe.model.turn_tokens, recipe.model.style
    if faults := [
        f"question {task.question.id}: Its prompt has {length} tokens, over {room}. Raise model.context_tokens."
        for task in dict.fromkeys(tasks)
        if (length := len(chat.encode(Episode(environment.toolbox(task, style), style, 2).messages).ids)) > room
    ]:
        raise RecordsError("Too long for RL", faults)


def _trajectory_reward(trajectory_reward: list[float], **_: Any) -> list[float]:
    return trajectory_reward


@dataclass(frozen=True)
class _Scored:
    rollout: rollouts.Rollout
    reward: float
    by_turn: list[float | None]

    @property
    def turns(self) -> list[int]:
        """The turn of each token, from the policy's first on."""
        turns = self.rollout.tokens.turns
        return turns[turns.index(0) :]


def _anywhere(fact: bool) -> bool:
    return any(gather_object([fact]))


def _in_flat_groups(totals: Sequence[float], rl: RlRecipe) -> list[bool]:
    """For each rollout, whether its group's rewards are too alike to learn from."""
    groups = (totals[at : at + rl.group_size] for at in range(0, len(totals), rl.group_size))
    return [max(group) - min(group) <= rl.least_spread for group in groups for _ in group]


class UpsGrpoTrainer(trl.GRPOTrainer):  # type: ignore[misc]
    """A prompt is only a group's number, because TRL gives a rollout nothing else. `tasks` has each group's draws."""

    def __init__(
        self, environment: Environment, tasks: Sequence[Task], recipe: Recipe, folder: Path, trained: Path | None
    ) -> None:
        self._environment, self._tasks, self._recipe, rl = environment, tasks, recipe, recipe.rl
        self._chat = modelling.load_tokens(recipe.model.base)
        self._tokens = 0
        check_prompts(environment, tasks, self._chat, recipe)
        config = modelling.trainer_config(
            trl.GRPOConfig, recipe, rl, folder, rl.groups * rl.group_size,
            max_steps=rl.updates, num_generations=rl.group_size, loss_type="grpo", beta=rl.kl, shuffle_dataset=False,
            temperature=rl.temperature, max_completion_length=recipe.model.turn_tokens, use_vllm=rl.vllm,
            vllm_max_model_length=recipe.model.context_tokens, vllm_importance_sampling_mode="token_truncate",
            lr_scheduler_type="constant", **hardware.vllm_share(recipe),
        )  # fmt: skip
        super().__init__(
            modelling.load_model(recipe, trained),
            _trajectory_reward,
            config,
            train_dataset=datasets.Dataset.from_dict({"prompt": list(map(str, range(len(tasks) // rl.draws)))}),
            processing_class=self._chat.tokenizer,
            rollout_func=lambda prompts, _: self._roll_out(prompts),
        )

    def _roll_out(self, prompts: Sequence[str]) -> dict[str, Any]:
        """A group whose rewards do not differ is played again on another question, up to `rl.draws` times."""
        rl, first = self._recipe.rl, self.accelerator.process_index * len(prompts)
        played: dict[int, _Scored] = {}
        waiting, self._tokens, draws = list(range(len(prompts))), 0, 0
        for draw in range(rl.draws):
            tasks = [self._tasks[int(prompts[place]) * rl.draws + draw] for place in waiting]
            played.update(zip(waiting, self._play(tasks), strict=True))
            draws += len(waiting)
            # A group can span processes.
            self._is_flat = _in_flat_groups(gather_object([each.reward for each in played.values()]), rl)
            if not any(self._is_flat):
                break
            waiting = [place for place in played if self._is_flat[first + place]]
        self._log_metric("cott/draws", draws / len(prompts))
        rows = [self._row(each) for each in played.values()]
        self._turns_of_tokens = [each.turns for each in played.values()]
        self._turn_rewards = [each.by_turn for each in played.values()]
        self._tokens += PASSES_TO_TRAIN * sum(len(each.rollout.tokens.ids) for each in played.values())
        return {name: [row[name] for row in rows] for name in rows[0]}

    def _play(self, tasks: Sequence[Task]) -> list["_Scored"]:
        model, rl = self._recipe.model, self._recipe.rl
        episodes = [Episode(self._environment.toolbox(task, model.style), model.style, rl.max_turns) for task in tasks]
        played = rollouts.play(
            episodes, self._sample, self._chat, candidates=rl.candidates,
            longest_prefix=model.context_tokens - model.turn_tokens, anywhere=_anywhere,
        )  # fmt: skip
        scored = []
        for task, rollout in zip(tasks, played, strict=True):
            by_turn = rewards.turn_rewards(rollout.episode, task.question, self._recipe.data.point_margin_seconds)
            bonus = advantages.additive_bonus(by_turn) if rl.turn_reward == "additive" else 0
            reward = rewards.trajectory_reward(rollout.episode, task.question, rl.wrong_cost, rl.reader_cost)
            scored.append(_Scored(rollout, reward + bonus, by_turn))
        return scored

    def _row(self, scored: "_Scored") -> dict[str, Any]:
        rollout, turns = scored.rollout, scored.turns
        texts = [exchange.text for exchange in rollout.episode.exchanges]
        self._log_metric("cott/turns", len(texts))
        self._log_metric("cott/response_words", sum(len(text.split()) for text in texts))
        self._log_metric("cott/format", rewards.keeps_format(texts, rollout.episode.style))
        self._log_metric("cott/out_of_context", rollout.overflowed)
        scores = (score for each in rollout.samples for score in each.log_probabilities)
        return {
            "prompt_ids": rollout.tokens.ids[: -len(turns)],
            "completion_ids": rollout.tokens.ids[-len(turns) :],
            "logprobs": [0.0 if turn == GIVEN else next(scores) for turn in turns],
            "env_mask": [int(turn != GIVEN) for turn in turns],
            "trajectory_reward": scored.reward,
        }

    def _sample(self, prefixes: Sequence[list[int]]) -> list[Sample]:
        if self.use_vllm:
            ids, scores, _ = self._generate_single_turn(list(prefixes), None, {}, 1)
            drawn = [Sample(list(own), own_scores) for own, own_scores in zip(ids, scores, strict=True)]
        else:
            most, end = self._recipe.model.turn_tokens, self._chat.end
            with (
                unwrap_model_for_generation(self.model_wrapped, self.accelerator) as model,
                self.accelerator.autocast(),
                modelling.with_fused_attention(model),
            ):
                drawn = sampling.sample(
                    model, prefixes, end=end, most=most, temperature=self.temperature, anywhere=_anywhere
                )
        self._tokens += sum(map(len, set(map(tuple, prefixes)))) + sum(len(each.ids) for each in drawn)
        return drawn

    def _generate_and_score_completions(self, inputs: list[dict[str, Any]]) -> dict[str, Any]:
        batch = super()._generate_and_score_completions(inputs)
        # A group can span processes, so Eq. 9 needs everyone's rewards.
        everyone, size = gather_object(self._turn_rewards), self.num_generations
        groups = [advantages.turn_advantages(everyone[at : at + size]) for at in range(0, len(everyone), size)]
        self._metrics["train"][VARIED].append(statistics.fmean(any(map(any, group)) for group in groups))
        self._metrics["train"][MEAN].append(statistics.fmean(map(advantages.additive_bonus, everyone)))
        self._metrics["train"][TOKENS].append(sum(gather_object([self._tokens])))
        first = self.accelerator.process_index * len(inputs)
        # Rounding gives equal rewards a trace of advantage in TRL, which Adam would blow up into a whole step.
        is_flat = self._is_flat
        self._metrics["train"]["frac_reward_zero_std"][-1] = statistics.fmean(is_flat)
        batch["advantages"][torch.tensor(is_flat[first : first + len(inputs)])] = 0
        local = [own for group in groups for own in group][first : first + len(inputs)]
        is_scaled = self._recipe.rl.turn_reward == "multiplicative"
        by_token = torch.zeros_like(batch["completion_ids"], dtype=torch.float32)
        for row, (whole, by_turn, turns) in enumerate(
            zip(batch["advantages"].tolist(), local, self._turns_of_tokens, strict=True)
        ):
            values = [0 if turn == GIVEN else advantages.scaled(whole, by_turn[turn] * is_scaled) for turn in turns]
            by_token[row, : len(values)] = torch.tensor(values)
        if not self.beta:
            # With no advantage and no KL term the gradient is zero, so one token stands for the whole trajectory.
            batch["completion_mask"][batch["advantages"] == 0, 1:] = 0
        return batch | {"advantages": by_token}  # type: ignore[no-any-return]

    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> Any:
        # TRL trims each micro-batch's padding, but expects one advantage a row.
        trimmed = inputs["advantages"][:, : inputs["completion_ids"].size(1)]
        self._own_tokens = inputs["completion_mask"] * inputs["tool_mask"]
        return super()._compute_loss(model, inputs | {"advantages": trimmed})

    def _get_per_token_logps_and_entropies(self, model: Any, ids: Any, mask: Any, kept: int, **options: Any) -> Any:
        if not (self.args.use_cpu and options.get("compute_entropy") and self.temperature == 1):
            return super()._get_per_token_logps_and_entropies(model, ids, mask, kept, **options)
        wanted = torch.nn.functional.pad(self._own_tokens, (ids.size(1) - kept, 0)).bool()
        scores = modelling.log_likelihoods(model, ids, mask, wanted)[:, -kept:]
        # TRL only logs the entropy, and the samples' own surprise is an estimate of it.
        return scores, -scores.detach(), None

    def log(self, logs: dict[str, float], *arguments: Any) -> None:
        super().log(logs, *arguments)
        rl, step = self._recipe.rl, self.state.global_step
        if rl.tokens and sum(entry.get(TOKENS, 0) for entry in self.state.log_history) >= rl.tokens:
            self.control.should_training_stop = True
        has_varied, has_paid = (any(entry.get(name) for entry in self.state.log_history) for name in (VARIED, MEAN))
        # A few sound groups can agree by chance, so a short run fails only if its turn rewards were all zero.
        is_judged = step >= PATIENCE_UPDATES or (step >= rl.updates and not has_paid)
        if rl.turn_reward != "none" and is_judged and not has_varied:
            raise ModelError(
                f"The turn rewards did not vary within any group in {self.state.global_step} updates. "
                "Check the evidence's times, raise data.point_margin_seconds, or train with SFT for longer."
            )
