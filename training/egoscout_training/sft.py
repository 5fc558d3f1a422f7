"""Supervised fine-tuning on RA-CoTT. The loss falls on the policy's own tokens, inserted mistakes aside."""

import logging
import math
from pathlib import Path
from typing import Any

import datasets
import trl

from egoscout.errors import InputError, UnreadableFileError
from egoscout.media.timeline import json_records
from egoscout.models.interfaces import Message
from egoscout_training import modelling
from egoscout_training.questions.tasks import RecordsError
from egoscout_training.recipe import Recipe
from egoscout_training.tokens import GIVEN, ChatTokens

log = logging.getLogger(__name__)

NO_LOSS = -100


def read_examples(path: Path, tokens: ChatTokens, recipe: Recipe) -> list[dict[str, list[int]]]:
    """Nothing is cut: a trajectory that is too long stops the run, or with `drop_long` is named and left out."""
    examples, faults, limit = [], [], recipe.model.context_tokens
    try:
        for number, record in json_records(path):
            where = f"line {number} ({record.get('id', 'no id')})"
            if not (example := _example(record.get("messages"), tokens)):
                faults.append(f"{where}: It has no turn to learn from. Give it messages, each with a role and content.")
            elif (length := len(example["input_ids"])) <= limit:
                examples.append(example)
            elif recipe.data.drop_long:
                log.warning("Leaving out %s: it has %d tokens.", where, length)
            else:
                faults.append(
                    f"{where}: It has {length} tokens, over {limit}. Raise model.context_tokens, or set data.drop_long."
                )
    except UnreadableFileError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    if faults:
        raise RecordsError(path, faults)
    if not examples:
        raise InputError(f"{path} holds no trajectory to train on. Add questions, or raise model.context_tokens.")
    return examples


def _example(records: Any, tokens: ChatTokens) -> dict[str, list[int]] | None:
    def is_message(record: Any) -> bool:
        roles = ("system", "user", "assistant")
        return isinstance(record, dict) and record.get("role") in roles and isinstance(record.get("content"), str)

    if not (isinstance(records, list) and records and all(map(is_message, records))):
        return None
    encoded = tokens.encode([Message(record["role"], record["content"]) for record in records])
    left = [_taught_tokens(record, tokens) for record in records if record["role"] == "assistant"]
    if not any(left):
        return None
    labels = []
    for token, turn in zip(encoded.ids, encoded.turns, strict=True):
        labels.append(token if turn != GIVEN and left[turn] > 0 else NO_LOSS)
        if turn != GIVEN:
            left[turn] -= 1
    return {"input_ids": encoded.ids, "labels": labels}


def _taught_tokens(record: dict[str, Any], tokens: ChatTokens) -> float:
    """How many of a turn's tokens take loss. Of a mistake, only the opening that it names as `taught` does."""
    if not record.get("mistake"):
        return math.inf
    return len(tokens.tokenizer(str(record.get("taught") or ""), add_special_tokens=False).input_ids)


class _Trainer(trl.SFTTrainer):  # type: ignore[misc]
    def compute_loss(self, model: Any, inputs: dict[str, Any], **options: Any) -> Any:
        if not self.args.use_cpu:
            return super().compute_loss(model, inputs, **options)
        taught = inputs["labels"] != NO_LOSS
        scores = modelling.log_likelihoods(model, inputs["input_ids"], inputs["attention_mask"], taught)
        # The count is over all processes, whose gradients are then averaged.
        return -scores.sum() * self.accelerator.num_processes / options["num_items_in_batch"]


def make_trainer(recipe: Recipe, trajectories: Path, folder: Path) -> Any:
    tokens = modelling.load_tokens(recipe.model.base)
    examples = read_examples(trajectories, tokens, recipe)
    config = modelling.trainer_config(
        trl.SFTConfig, recipe, recipe.sft, folder, recipe.sft.batch,
        num_train_epochs=recipe.sft.epochs, warmup_steps=0.04, max_length=None,
        dataset_kwargs={"skip_prepare_dataset": True},
    )  # fmt: skip
    dataset = datasets.Dataset.from_list(examples)
    return _Trainer(modelling.load_model(recipe), config, train_dataset=dataset, processing_class=tokens.tokenizer)
