"""The conversations on which a policy's export is compared with its source."""

import json
import random
from pathlib import Path

from egoscout.errors import InputError
from egoscout.models.interfaces import Message

_EXAMPLE = (
    "Question: Where did I hang my scarf?",
    '<think>I search.</think><tool>{"name": "rag", "arguments": {}}</tool>',
    "<information>\n#1 9h best: I hung the scarf on the hook.\n#2 2d weak: I folded the towels.\n"
    "#3 14min weak: I opened the door.\n</information>",
    '<think>I watch #1.</think><tool>{"name": "video_seg", "arguments": {"moment": "#1"}}</tool>',
    "<information>\n#4 9h best: I hung the scarf on the hook.\n</information>",
    "<think>That fits.</think><answer>#4</answer>",
)


def read_conversations(path: Path | None, count: int) -> list[list[Message]]:
    """A seeded sample of a run's trajectories. With no file there is one, which finds gross faults only."""
    if path is None:
        turns = (Message("assistant" if index % 2 else "user", text) for index, text in enumerate(_EXAMPLE))
        return [[Message("system", "Find the moment that answers the question."), *turns]]
    try:
        lines = [
            (number, line)
            for number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1)
            if line.strip()
        ]
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {path} as UTF-8 text. Name a run's trajectories.jsonl.") from error
    if not lines:
        raise InputError(f"{path} is empty. Name a run's trajectories.jsonl.")
    return [
        _conversation(line, f"{path}, line {number}")
        for number, line in random.Random(0).sample(lines, min(count, len(lines)))
    ]


def _conversation(line: str, where: str) -> list[Message]:
    try:
        messages = [Message(each["role"], each["content"]) for each in json.loads(line)["messages"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        messages = []
    if (
        len(messages) < 2
        or messages[-1].role != "assistant"
        or not all(isinstance(each.content, str) for each in messages)
    ):
        raise InputError(
            f"{where} is not a conversation that ends with the policy's turn. Name a run's trajectories.jsonl."
        )
    return messages
