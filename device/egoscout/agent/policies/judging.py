"""A trained policy in turn format 2. Code makes the first search. Every later move, and the outcome, is the model's."""

from egoscout.agent import decisions
from egoscout.agent.decisions import Decision
from egoscout.agent.findings import Finding
from egoscout.agent.loop import Turns
from egoscout.agent.prompts import prompt
from egoscout.agent.tools.judging_toolbox import JudgingToolbox
from egoscout.agent.tools.toolbox import Toolbox
from egoscout.agent.turns import NOT_FOUND, Call, Turn, inert
from egoscout.errors import ContextFullError
from egoscout.models.interfaces import Generator, Message
from egoscout.time import Span

TURN_TOKENS = 64
LOOKS = ("read", "later", "earlier", "before", "after", "closer")


class JudgingPolicy:
    def __init__(self, generator: Generator) -> None:
        self._generator = generator

    def turns(self, toolbox: Toolbox, limit: int) -> Turns:
        (listing,) = yield first_search(toolbox)
        messages = opening(toolbox, listing.text)
        for number in range(2, limit + 1):
            offered = [each for each in open_moves(toolbox) if number < limit or each.verb in decisions.ENDINGS]
            try:
                text = self._generator.generate(
                    messages, TURN_TOKENS, decisions.grammar(offered, may_search=number < limit)
                )
            except ContextFullError:
                if number == 2:
                    raise
                yield Turn("The model's context is full before it has an answer.", answer=NOT_FOUND)
                return
            observations = yield turn_of(text, toolbox)
            messages += [Message("assistant", text), Message("user", "\n".join(seen.text for seen in observations))]


def first_search(toolbox: Toolbox) -> Turn:
    return Turn("I search the index.", (Call("rag", {"keywords": toolbox.inquiry.topic}),))


def opening(toolbox: Toolbox, listing: str) -> list[Message]:
    question = " ".join(inert(toolbox.inquiry.question).split())
    return [Message("system", prompt("judging")), Message("user", f"{question}\n{listing}")]


def open_moves(toolbox: Toolbox) -> list[Decision]:
    """All that can be done now, but for a search."""
    offered = [Decision("decline")]
    for finding in toolbox.case.findings:
        offered += [Decision(verb, finding.handle) for verb in LOOKS if call_for(verb, finding, toolbox)]
        offered.append(Decision("show", finding.handle))
        is_overtaken = isinstance(toolbox, JudgingToolbox) and toolbox.is_overtaken(finding)
        if finding.depth != "listed" and not is_overtaken:
            offered.append(Decision("trust", finding.handle))
    return offered


def turn_of(text: str, toolbox: Toolbox) -> Turn:
    """A move that cannot be made is a malformed turn, whose problem the policy is told."""
    if not (decision := decisions.parse(text)):
        return Turn("", problem=f"Write {decisions.FORMAT}.")
    thought, finding = f"{decision.thought.rstrip('.')}.", toolbox.case.get(decision.handle)
    if decision.verb == "search":
        return Turn(thought, (Call("rag", {"keywords": decision.words}),))
    if decision.verb == "decline":
        return Turn(thought, answer=NOT_FOUND)
    if not finding or decision not in open_moves(toolbox):
        return Turn(thought, problem="That cannot be done.")
    call = call_for(decision.verb, finding, toolbox)
    return Turn(thought, (call,)) if call else Turn(thought, answer=decision.move)


def call_for(verb: str, finding: Finding, toolbox: Toolbox) -> Call | None:
    """The tool call that a look stands for, or None where it makes no sense or has been made."""
    moment, call = {"moment": f"#{finding.handle}"}, None
    if verb == "read" and not toolbox.case.of_lead(finding.lead)[0].is_checked and finding.depth == "listed":
        call = Call("video_seg", moment)
    elif not finding.is_checked:
        return None
    elif verb in ("before", "after"):
        call = Call("video_seg", moment | {"part": verb})
    elif verb == "closer" and finding.is_seen and finding.depth != "probed":
        call = Call("frame_probe", moment)
    elif verb == "later" and _may_be_replaced(finding, toolbox):
        call = Call("video_seg", moment | {"part": "later"})
    elif (verb, toolbox.inquiry.order) in (("later", "last"), ("earlier", "first")):
        call = _search_beyond(finding, toolbox)
    return call if call and toolbox.is_new(call) else None


def _may_be_replaced(finding: Finding, toolbox: Toolbox) -> bool:
    inquiry = toolbox.inquiry
    can_change = finding.is_examined or (not finding.is_seen and inquiry.kind not in ("when", "company"))
    return bool(finding.draft) and can_change and not inquiry.side


def _search_beyond(finding: Finding, toolbox: Toolbox) -> Call | None:
    """For another occasion, after the one that may be the last or before the one that may be the first."""
    inquiry, span = toolbox.inquiry, finding.hit.span
    beyond = (Span(span.end + 1) if inquiry.order == "last" else Span(end=span.start - 1)).within(inquiry.scope)
    return Call("rag", {"keywords": inquiry.topic} | toolbox.region(beyond)) if beyond.length > 1 else None
