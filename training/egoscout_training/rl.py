"""UPS-GRPO on TRL's GRPO trainer.

TRL turns trajectory rewards into group advantages A and takes the clipped step. This adds the rollouts, and scales A
for each token by its turn's rho (see `advantages`). The loss is the original GRPO's, a mean over each trajectory's own
tokens; observations are masked. As in the paper, the bias that selection brings to the samples is not corrected.
"""

import random
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import datasets
import torch
import trl
from accelerate.utils import gather_object
from trl.models import unwrap_model_for_generation

from egoscout.errors import ModelError
from egoscout_training import advantages, modelling, rewards, rollouts, sampling
from egoscout_training.environment import Environment
from egoscout_training.episode import Episode
from egoscout_training.questions.tasks import RecordsError, Task
from egoscout_training.recipe import Recipe
from egoscout_training.sampling import Sample
from egoscout_training.tokens import GIVEN, ChatTokens

PATIENCE_UPDATES = 20
VARIED, MEAN = "turn_reward/groups_that_vary", "turn_reward/mean"


def schedule(tasks: Sequence[Task], tries: Mapping[str, int], recipe: Recipe) -> list[Task]:
    """One question for each group. A group whose rollouts all succeed or all fail teaches nothing, so a share are
    questions that the teacher solved, but not at its first try."""
    chance = random.Random(recipe.seed)
    hard = [task for task in tasks if tries.get(task.question.id, 0) > 1]
    count = recipe.rl.updates * recipe.rl.groups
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


class UpsGrpoTrainer(trl.GRPOTrainer):  # type: ignore[misc]
    """A prompt is only a question's place in `tasks`, because TRL gives a rollout nothing else."""

    def __init__(
        self, environment: Environment, tasks: Sequence[Task], recipe: Recipe, folder: Path, trained: Path | None
    ) -> None:
        self._environment, self._tasks, self._recipe, rl = environment, tasks, recipe, recipe.rl
        self._chat = modelling.load_tokens(recipe.model.base)
        check_prompts(environment, tasks, self._chat, recipe)
        config = modelling.trainer_config(
            trl.GRPOConfig, recipe, rl, folder, rl.groups * rl.group_size,
            max_steps=rl.updates, num_generations=rl.group_size, loss_type="grpo", beta=rl.kl, shuffle_dataset=False,
            temperature=rl.temperature, max_completion_length=recipe.model.turn_tokens, use_vllm=rl.vllm,
            vllm_max_model_length=recipe.model.context_tokens, vllm_importance_sampling_mode="token_truncate",
            lr_scheduler_type="constant",
        )  # fmt: skip
        super().__init__(
            modelling.load_model(recipe, trained),
            _trajectory_reward,
            config,
            train_dataset=datasets.Dataset.from_dict({"prompt": list(map(str, range(len(tasks))))}),
            processing_class=self._chat.tokenizer,
            rollout_func=lambda prompts, _: self._roll_out(prompts),
        )

    def _roll_out(self, prompts: Sequence[str]) -> dict[str, Any]:
        model, rl, tasks = self._recipe.model, self._recipe.rl, [self._tasks[int(prompt)] for prompt in prompts]
        episodes = [Episode(self._environment.toolbox(task, model.style), model.style, rl.max_turns) for task in tasks]
        played = rollouts.play(
            episodes, self._sample, self._chat, candidates=rl.candidates,
            longest_prefix=model.context_tokens - model.turn_tokens, anywhere=lambda fact: any(gather_object([fact])),
        )  # fmt: skip
        columns: dict[str, list[Any]] = {}
        self._turns_of_tokens, self._turn_rewards = [], []
        for task, rollout in zip(tasks, played, strict=True):
            episode, begin = rollout.episode, rollout.tokens.turns.index(0)
            turns = rollout.tokens.turns[begin:]
            by_turn = rewards.turn_rewards(episode, task.question, self._recipe.data.point_margin_seconds)
            bonus = advantages.additive_bonus(by_turn) if rl.turn_reward == "additive" else 0
            scores = (score for each in rollout.samples for score in each.log_probabilities)
            row = {
                "prompt_ids": rollout.tokens.ids[:begin],
                "completion_ids": rollout.tokens.ids[begin:],
                "logprobs": [0.0 if turn == GIVEN else next(scores) for turn in turns],
                "env_mask": [int(turn != GIVEN) for turn in turns],
                "trajectory_reward": rewards.trajectory_reward(episode, task.question) + bonus,
            }
            for name, value in row.items():
                columns.setdefault(name, []).append(value)
            self._turns_of_tokens.append(turns)
            self._turn_rewards.append(by_turn)
            texts = [exchange.text for exchange in episode.exchanges]
            self._log_metric("cott/turns", len(texts))
            self._log_metric("cott/response_words", sum(len(text.split()) for text in texts))
            self._log_metric("cott/format", rewards.keeps_format(texts))
            self._log_metric("cott/out_of_context", rollout.overflowed)
        self._totals = columns["trajectory_reward"]
        return columns

    def _sample(self, prefixes: Sequence[list[int]]) -> list[Sample]:
        if self.use_vllm:
            ids, scores, _ = self._generate_single_turn(list(prefixes), None, {}, 1)
            return [Sample(list(own), own_scores) for own, own_scores in zip(ids, scores, strict=True)]
        with unwrap_model_for_generation(self.model_wrapped, self.accelerator) as model, self.accelerator.autocast():
            most = self._recipe.model.turn_tokens
            return sampling.sample(model, prefixes, end=self._chat.end, most=most, temperature=self.temperature)

    def _generate_and_score_completions(self, inputs: list[dict[str, Any]]) -> dict[str, Any]:
        batch = super()._generate_and_score_completions(inputs)
        # A group can span processes, so Eq. 9 needs everyone's rewards.
        everyone, size = gather_object(self._turn_rewards), self.num_generations
        groups = [advantages.turn_advantages(everyone[at : at + size]) for at in range(0, len(everyone), size)]
        self._metrics["train"][VARIED].append(statistics.fmean(any(map(any, group)) for group in groups))
        self._metrics["train"][MEAN].append(statistics.fmean(map(advantages.additive_bonus, everyone)))
        first = self.accelerator.process_index * len(inputs)
        # Rounding gives equal rewards a trace of advantage in TRL, which Adam would blow up into a whole step.
        totals = gather_object(self._totals)
        is_flat = [len(set(totals[at : at + size])) == 1 for at in range(0, len(totals), size) for _ in range(size)]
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
        has_varied, has_paid = (any(entry.get(name) for entry in self.state.log_history) for name in (VARIED, MEAN))
        # A few sound groups can agree by chance, so a short run fails only if its turn rewards were all zero.
        is_judged = step >= PATIENCE_UPDATES or (step >= rl.updates and not has_paid)
        if rl.turn_reward != "none" and is_judged and not has_varied:
            raise ModelError(
                f"The turn rewards did not vary within any group in {self.state.global_step} updates. "
                "Check the evidence's times, raise data.point_margin_seconds, or train with SFT for longer."
            )
