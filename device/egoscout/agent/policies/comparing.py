"""The planner's moves with a large reader: it compares several leads at once, and is shown what it asks for."""

from collections.abc import Callable, Generator, Iterable
from typing import Any

from egoscout.agent.answer.combine import leading_draft
from egoscout.agent.findings import Finding, Observation
from egoscout.agent.loop import Turns
from egoscout.agent.tools.toolbox import Toolbox
from egoscout.agent.turns import Call, Turn

Moves = Generator[Turn, list[Observation], list[Observation]]

WISHES_A_LEAD = 2
_FOR_A_WISH = {
    "closer": "The reader wants a closer look at #{}.",
    "before": "The reader wants to see what came just before #{}.",
    "after": "The reader wants to see what came just after #{}.",
    "later": "#{} gives an answer, but something later may have changed it.",
}


def look_later(toolbox: Toolbox, weighed: Iterable[Finding]) -> Call | None:
    """The call that checks the time after the leading draft, unless it needs no check or has had one."""
    inquiry, leading = toolbox.inquiry, leading_draft(weighed, toolbox.inquiry)
    if not leading or inquiry.side or inquiry.is_a_list:
        return None
    finding = leading[0]
    is_about_now = inquiry.is_about_the_present or inquiry.is_about_a_state
    words_may_change = not finding.is_seen and inquiry.kind not in ("when", "count", "company")
    if not (words_may_change or (finding.is_examined and is_about_now)):
        return None
    call = Call(toolbox.watching_tool, {"moment": f"#{finding.handle}", "part": "later"})
    return call if toolbox.is_new(call) else None


class Comparing:
    """`act` makes a turn of a thought and a call, and gives its observations, or none if the call is not new."""

    def __init__(self, toolbox: Toolbox, act: Callable[[str, Call], Moves]) -> None:
        self._toolbox, self._case, self._examiner, self._act = toolbox, toolbox.case, toolbox.tools.examiner, act

    def once(self) -> Turns:
        yield from self._compare(self._case.leads())

    def recover(self) -> Turns:
        """Every lead gets its turn until the reader is sure, and then one search in the reader's own words."""
        while self._waiting(self._case.leads()) and (yield from self._compare(self._case.leads())):
            yield from self._follow_wishes()
            if self._is_sure:
                break
        if not self._is_sure and (judgement := self._examiner.judgement) and judgement.search:
            yield from self._search("No lead settles it, so I search in other words.", {"keywords": judgement.search})
        if (pick := self._pick) and self._toolbox.inquiry.order == "first":
            before = {"keywords": self._toolbox.inquiry.topic, "end": self._toolbox.clock.write(pick.hit.span.start)}
            yield from self._search(f"#{pick.handle} fits, but there may be an earlier time.", before)

    @property
    def _pick(self) -> Finding | None:
        return next((lead for lead in self._case.leads() if lead.is_examined and not lead.objection), None)

    @property
    def _is_sure(self) -> bool:
        if not (pick := self._pick) or not (judgement := self._examiner.judgement):
            return False
        if self._toolbox.inquiry.choices:
            return bool(judgement.reply) and self._toolbox.tools.verifier.chance("answer", pick.support).is_enough
        return bool(pick.draft and pick.draft.chance.is_enough)

    def _waiting(self, leads: Iterable[Finding]) -> list[Finding]:
        unread = (lead for lead in leads if not lead.is_examined and not self._examiner.has_shown(lead))
        return [lead for lead in unread if lead.objection != "wrong_time"]

    def _compare(self, leads: Iterable[Finding]) -> Moves:
        """The reader's pick so far stays among them, so that its last judgement covers all that it has seen."""
        if not (reader := self._examiner.reader) or not (waiting := self._waiting(leads)):
            return []
        shown = [*filter(None, [self._pick]), *waiting][: reader.sight.moments]
        handles = " ".join(f"#{lead.handle}" for lead in shown)
        opening = "I turn to other leads, and compare" if self._examiner.judgement else "I compare"
        return (yield from self._act(f"{opening} {handles}.", Call(self._toolbox.watching_tool, {"moment": handles})))

    def _search(self, thought: str, arguments: dict[str, Any]) -> Turns:
        if self._examiner.reader:
            observations = yield from self._act(thought, Call("rag", arguments))
            # By that search's own ranking, since the question's words did not find the moment.
            found = sorted((each for seen in observations for each in seen.findings), key=lambda each: -each.hit.score)
            if (yield from self._compare(self._case.of_lead(finding.lead)[0] for finding in found)):
                yield from self._follow_wishes()

    def _follow_wishes(self) -> Turns:
        for _ in range(WISHES_A_LEAD):
            pick, judgement = self._pick, self._examiner.judgement
            if not (pick and judgement and self._examiner.reader) or judgement.wish == "stop":
                break
            moment, wish = {"moment": f"#{pick.handle}"}, judgement.wish
            is_closer = wish == "closer" and "frame_probe" in self._toolbox.names
            part = {} if wish == "closer" else {"part": wish}
            call = Call("frame_probe", moment) if is_closer else Call(self._toolbox.watching_tool, moment | part)
            if not (yield from self._act(_FOR_A_WISH[wish].format(pick.handle), call)):
                break
        if (pick := self._pick) and self._examiner.reader and (later := look_later(self._toolbox, [pick])):
            yield from self._act(_FOR_A_WISH["later"].format(pick.handle), later)
