"""Who writes the training turns of format 1. They see what the student will, and no answer or evidence."""

import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from string import Template
from typing import Protocol

from egoscout.agent import turns
from egoscout.agent.findings import Finding
from egoscout.agent.loop import Turns
from egoscout.agent.policies.model import FULL_TURN_TOKENS
from egoscout.agent.policies.planner import Plan
from egoscout.agent.turns import Call, Turn
from egoscout.arrays import shares
from egoscout.models.interfaces import Generator, Message
from egoscout.search.words import subjects, terms
from egoscout_training.episode import Episode

OTHER_WORDS_SHARE, LEAD_TEMPERATURE = 0.3, 2.0
WRONG_RANGE_SECONDS = 3600
MISLEADING_TRIES = 3


class Teacher(Protocol):
    def solve(self, episode: Episode, chance: random.Random | None) -> None:
        """Stage I: plays the episode to its end. `chance` is None for the first try."""

    def mistakes(self, episode: Episode, right: Turn, chance: random.Random) -> Iterator[Turn]:
        """Stage II: turns that could plausibly be taken in place of the right one, likeliest first."""

    def recovery(self, episode: Episode, right: Turn) -> str:
        """Stage III: the thought with which the right turn follows the mistake that was just made."""


class PlannerTeacher:
    def solve(self, episode: Episode, chance: random.Random | None) -> None:
        plan = _CoarseToFine(episode, chance).play()
        with suppress(StopIteration):
            turn = next(plan)
            while episode.take(turns.render(turn)) and not episode.is_over:
                turn = plan.send([])

    def mistakes(self, episode: Episode, right: Turn, chance: random.Random) -> Iterator[Turn]:
        toolbox = episode.toolbox
        for lead in toolbox.case.leads():
            if not lead.is_checked:
                yield Turn(f"I watch #{lead.handle}.", (Call("video_seg", {"moment": f"#{lead.handle}"}),))
        recorded = toolbox.tools.searcher.library.recordings.within(toolbox.inquiry.scope)
        for recording in chance.sample(recorded, min(len(recorded), MISLEADING_TRIES)):
            span = recording.span.within(toolbox.inquiry.scope)
            start = chance.uniform(span.start, span.end)
            edges = {"start": start, "end": min(start + min(WRONG_RANGE_SECONDS, span.length / 4), span.end)}
            yield Turn(
                "I search a likely time.", (Call("rag", {k: toolbox.clock.write(at) for k, at in edges.items()}),)
            )

    def recovery(self, episode: Episode, right: Turn) -> str:
        seen = episode.exchanges[-1].shown
        fault = "is weak" if not any(finding.is_evidence for finding in seen) else "is another moment"
        target = right.calls[0].arguments.get("moment")
        return f"That {fault}, so I {f'switch to {target}' if target else 'search elsewhere'}."


class _CoarseToFine(Plan):
    """The planner's moves without its recoveries. Later tries draw the search words and the lead by chance."""

    def __init__(self, episode: Episode, chance: random.Random | None) -> None:
        super().__init__(episode.toolbox, episode.limit)
        self._episode, self._chance = episode, chance

    def play(self) -> Turns:
        words = self._keywords()
        by_words = Call("rag", {"keywords": words})
        is_varied = self._chance and self._chance.random() < OTHER_WORDS_SHARE
        yield from self._act("I search.", by_words if is_varied else Call("rag"))
        if not self._best():
            yield from self._act("All are weak, so I try other words.", by_words)
        cited = None
        if lead := self._lead():
            yield from self._act(f"I watch #{lead.handle}.", self._on("video_seg", lead))
            if not (cited := self._case.of_lead(lead.lead)[0]).is_evidence:
                cited = None
            elif side := self._inquiry.side:
                yield from self._act(f"That fits. I look just {side} it.", self._on("video_seg", lead, part=side))
            else:
                yield from self._probe(cited)
        yield self._closing(self._case.of_lead(cited.lead)[0] if cited else None)

    def _keywords(self) -> str:
        words = terms(self._inquiry.topic)
        if self._chance and len(words) > 2:
            words.remove(self._chance.choice(words))
        elif named := subjects(self._inquiry.topic):
            words = named[0].split()
        return " ".join(words[:4]) or self._inquiry.topic

    def _lead(self) -> Finding | None:
        leads = self._case.leads()
        if not (self._chance and leads):
            return self._best() or next(iter(leads), None)
        return self._chance.choices(leads, shares([lead.support / LEAD_TEMPERATURE for lead in leads]).tolist())[0]

    def _closing(self, cited: Finding | None) -> Turn:
        handle = f"#{cited.handle}" if cited else turns.NOT_FOUND
        thought = "That fits." if cited else "Nothing fits."
        if self._episode.style == "compact":
            return Turn(thought, answer=handle)
        answer = self._episode.answer(handle)
        said = answer.choice or (turns.inert(answer.reply) if cited else "")
        return Turn(thought, answer=f"{said}. {handle}" if said else handle)


class ModelTeacher:
    """A language model does all three stages. It must sample, or its five tries would be one."""

    def __init__(self, generator: Generator) -> None:
        self._generator = generator

    def solve(self, episode: Episode, chance: random.Random | None) -> None:
        while not episode.is_over:
            text = self._write(episode)
            if (turn := turns.parse(text)).problem:
                episode.take(text)
                return
            if episode.style == "compact" and turn.answer is not None:
                handles = [] if turns.NOT_FOUND in turn.answer.lower() else turns.cited(turn.answer)
                turn = replace(turn, answer=f"#{handles[0]}" if handles else turns.NOT_FOUND)
            episode.take(turns.render(turn))

    def mistakes(self, episode: Episode, right: Turn, chance: random.Random) -> Iterator[Turn]:
        for _ in range(MISLEADING_TRIES):
            yield turns.parse(self._write(episode, _prompt("mislead", right)))

    def recovery(self, episode: Episode, right: Turn) -> str:
        return turns.parse(self._write(episode, _prompt("recover", right))).thought

    def _write(self, episode: Episode, request: str = "") -> str:
        system, *messages = episode.messages
        if episode.style == "compact":
            system = Message("system", _prompt("solve"))
        if request:
            messages[-1] = Message("user", f"{messages[-1].content}\n\n{request}")
        return self._generator.generate([system, *messages], FULL_TURN_TOKENS)


def _prompt(name: str, right: Turn | None = None) -> str:
    return teachers_prompt(name, right=turns.render(right).partition("</think>")[2] if right else "")


def teachers_prompt(name: str, **values: str) -> str:
    text = (files("egoscout_training") / "prompts" / f"{name}.txt").read_text(encoding="utf-8").strip()
    return Template(text).substitute(values)
