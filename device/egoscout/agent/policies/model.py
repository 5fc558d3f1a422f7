"""Policies in which a language model writes the turns."""

import logging
from string import ascii_uppercase

from egoscout.agent import turns
from egoscout.agent.loop import Turns
from egoscout.agent.prompts import prompt
from egoscout.agent.tools.toolbox import Toolbox
from egoscout.agent.turns import Call, Turn
from egoscout.errors import ContextFullError
from egoscout.models.interfaces import Generator, Message, Style

log = logging.getLogger(__name__)

SMALL_TURN_TOKENS, FULL_TURN_TOKENS = 130, 700
MALFORMED_IN_A_ROW = 3
LAST_TURN = "\nThis is your last turn. Answer now."

# One worked recovery. A small model follows an example where it ignores an instruction.
_EXAMPLE: tuple[str | Turn, ...] = (
    "Question: Where did I hang my scarf?",
    Turn("I search for the scarf.", (Call("rag", {"keywords": "scarf"}),)),
    "#1 Mon 09:10 (matches) A coat on a bed.\n#2 Mon 18:02 (weak) A hallway.",
    Turn("#1 is the best lead.", (Call("video_seg", {"moment": "#1"}),)),
    "#3 Mon 09:10 (weak) A towel.",
    Turn("That is weak, so I switch.", (Call("video_seg", {"moment": "#2"}),)),
    "#4 Mon 18:02 (matches) On a hook.",
    Turn("#4 matches.", answer="#4"),
)


class ModelPolicy:
    """A `small` model works under a grammar, with SCOUT's tools and handles, and only points at its evidence.

    One that is `trained` needs no example.
    """

    def __init__(self, generator: Generator, *, small: bool, trained: bool = False) -> None:
        self._generator, self._small = generator, small
        self._style: Style | None = "full" if not small else "compact" if trained else None

    def turns(self, toolbox: Toolbox, limit: int) -> Turns:
        messages = opening(toolbox, limit, self._style)
        kept, malformed = len(messages), 0
        for number in range(1, limit + 1):
            if number == limit > 1 and not self._small:
                messages[-1] = Message("user", messages[-1].content + LAST_TURN)
            if (text := self._write(messages, kept, toolbox)) is None:
                yield Turn("The model's context is full, so I answer from what I have.", answer="")
                return
            turn = turns.parse(text)
            malformed = malformed + 1 if turn.problem else 0
            if malformed == MALFORMED_IN_A_ROW:
                yield Turn("The model does not keep to the format, so I answer from what I have.", answer="")
                return
            observations = yield turn
            information = turns.render_information(seen.text for seen in observations)
            messages += [
                Message("assistant", text if turn.problem else turns.render(turn)),
                Message("user", information),
            ]

    def _write(self, messages: list[Message], kept: int, toolbox: Toolbox) -> str | None:
        """Drops the oldest exchanges until the rest fits. Their handles stay valid."""
        while True:
            try:
                if self._small:
                    return self._generator.generate(messages, SMALL_TURN_TOKENS, _grammar(toolbox, self._style))
                return self._generator.generate(messages, FULL_TURN_TOKENS)
            except ContextFullError:
                if len(messages) == kept:
                    raise
                if len(messages) <= kept + 2:
                    return None
                log.debug("The context is full; dropping the oldest turn.")
                del messages[kept : kept + 2]


def opening(toolbox: Toolbox, limit: int, style: Style | None) -> list[Message]:
    """The messages before the first turn. With no style, they are for a small model that has not been trained."""
    if style == "compact":
        return [Message("system", prompt("compact")), _question(toolbox)]
    return _full_opening(toolbox, limit) if style else _small_opening(toolbox)


def _question(toolbox: Toolbox) -> Message:
    return Message("user", f"Question: {turns.inert(toolbox.inquiry.question)}")


def _small_opening(toolbox: Toolbox) -> list[Message]:
    example = [
        Message("assistant", turns.render(part))
        if isinstance(part, Turn)
        else Message("user", turns.render_information([part]) if index else part)
        for index, part in enumerate(_EXAMPLE)
    ]
    return [Message("system", prompt("small")), *example, _question(toolbox)]


def _full_opening(toolbox: Toolbox, limit: int) -> list[Message]:
    inquiry, clock = toolbox.inquiry, toolbox.clock
    tools = "\n".join(f"- {line}" for line in prompt("tools").splitlines() if line.partition(":")[0] in toolbox.names)
    system = prompt("full", tools=tools, limit=limit, max_calls=turns.MAX_CALLS, time=clock.write(inquiry.horizon))
    lines = [
        f"{'It is' if clock.origin is None else 'The video ends at'} {clock.show(inquiry.horizon)}.",
        f"Question: {inquiry.question}",
        *(f"{letter}. {choice}" for letter, choice in zip(ascii_uppercase, inquiry.choices, strict=False)),
    ]
    return [Message("system", system), Message("user", turns.inert("\n".join(lines)))]


def _grammar(toolbox: Toolbox, style: Style | None) -> str:
    """Offers only calls that can be made and have not been, so the model cannot repeat or invent one."""
    calls = [Call("rag")] if style else []  # With no keywords, it searches for the question itself.
    for lead in toolbox.case.leads():
        moment = {"moment": f"#{lead.handle}"}
        if not lead.is_checked:
            calls.append(Call("video_seg", moment))
        elif lead.is_seen and all(finding.depth != "probed" for finding in toolbox.case.of_lead(lead.lead)):
            calls.append(Call("frame_probe", moment))
        if side := toolbox.inquiry.side:
            # Once watched, a lead has two handles, and a policy may go on using the first.
            calls += [Call("video_seg", {"moment": f"#{own}", "part": side}) for own in {lead.lead, lead.handle}]
    offered = [call for call in calls if call.name in toolbox.names and toolbox.is_new(call)]
    return turns.grammar(offered, [finding.handle for finding in toolbox.case.findings])
