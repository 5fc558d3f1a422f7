"""From a policy's last word to the answer. Whatever it said, only moments that a tool returned can be cited, and
without a moment that supports it there is no answer."""

import re
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

from egoscout.agent import turns
from egoscout.agent.answer.by_ear import checked_by_ear, rests_on_recorded_speech
from egoscout.agent.answer.choices import chances_of_choices
from egoscout.agent.answer.combine import Conclusion, best_evidence, combine
from egoscout.agent.answer.render import notes, render
from egoscout.agent.answer.verifier import odds_of
from egoscout.agent.findings import Case, Finding
from egoscout.agent.policies.comparing import look_later
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.tools.judging_toolbox import JudgingToolbox
from egoscout.agent.tools.toolbox import Toolbox
from egoscout.agent.types import Answer, Step
from egoscout.search.moment import Moment

CITED_MOMENTS = 3


def conclude(toolbox: Toolbox, steps: list[Step], said: str | None, *, policy_writes: bool) -> Answer:
    inquiry, case, tools = toolbox.inquiry, toolbox.case, toolbox.tools
    # The planner, which takes over from a policy that is lost, answers with handles alone.
    if isinstance(toolbox, JudgingToolbox) and not (said or "").startswith("#"):
        letter, conclusion = toolbox.concluded(said or "")
    else:
        letter, conclusion = _drawn_from_the_findings(toolbox, said, policy_writes=policy_writes)
    on_hearing: list[str] = []
    if rests_on_recorded_speech(conclusion):
        conclusion, on_hearing = checked_by_ear(conclusion, tools.searcher, inquiry, tools.words.cues, tools.verifier)

    def moments(findings: Sequence[Finding]) -> list[Moment]:
        return [tools.searcher.moment(finding.hit, inquiry.horizon, finding.text or None) for finding in findings]

    proof = moments(conclusion.evidence if conclusion.is_a_list else conclusion.evidence[:CITED_MOMENTS])
    choice = f"{letter}: {inquiry.choices[ascii_uppercase.index(letter)]}" if letter else None
    remarks = notes(tools.searcher, inquiry, proof, tools.pictures.footage.missing, one_video=tools.one_video)
    remarks += [*on_hearing, *tools.examiner.notes]
    return Answer(
        text=" ".join([render(conclusion, proof, inquiry, choice, one_video=tools.one_video), *remarks]),
        found=bool(proof),
        choice=letter,
        evidence=proof,
        steps=steps,
        confidence=round(conclusion.confidence, 2),
        reply=conclusion.reply.rstrip(". "),
        candidates=[] if proof else moments(sorted(case.leads(), key=lambda lead: -lead.support)[:CITED_MOMENTS]),
        notes=remarks,
        looks=tools.pictures.looks,
        embedded_frames=tools.pictures.footage.embedded_frames,
        looked_at=tools.pictures.looked_at,
    )


def _drawn_from_the_findings(
    toolbox: Toolbox, said: str | None, *, policy_writes: bool
) -> tuple[str | None, Conclusion]:
    """With the letter of a choice. The time after the answer is checked, whether or not the policy did so."""
    case = toolbox.case
    cited = [finding for handle in turns.cited(said or "") if (finding := case.get(handle))]
    written = turns.uncited(said or "") if policy_writes else ""
    # What the index said of a moment gives way to what watching it showed.
    weighed = list(dict.fromkeys(case.of_lead(finding.lead)[0] for finding in cited)) or case.leads()
    has_given_up = bool(said) and (not cited or turns.NOT_FOUND in str(said).lower())
    if not toolbox.inquiry.choices:
        return None, Conclusion() if has_given_up else _settle(toolbox, weighed, written)
    letter, conclusion = _choose(toolbox, weighed, written)
    return letter, Conclusion() if has_given_up else conclusion


def _settle(toolbox: Toolbox, weighed: Sequence[Finding], written: str) -> Conclusion:
    inquiry, case = toolbox.inquiry, toolbox.case
    for lead in best_evidence(weighed, inquiry)[:1]:
        # A policy may cite a moment that it never had read.
        if (lead.line or toolbox.tools.examiner.reader) and not lead.is_checked:
            toolbox.run(turns.Call(toolbox.watching_tool, {"moment": f"#{lead.handle}"}))
    weighed = _as_they_stand(weighed, case)
    if call := look_later(toolbox, weighed):
        examined = [finding for finding in toolbox.run(call).findings if finding.is_examined]
        weighed = _as_they_stand([*weighed, *examined], case)
    conclusion = combine(weighed, case, inquiry, toolbox.tools.verifier)
    is_overtaken = any(finding.depth == "later" for finding in conclusion.evidence)
    lacks_proof = (
        inquiry.kind == "yes_no" and not conclusion.reply and not all(each.is_seen for each in conclusion.evidence)
    )
    if not (written and conclusion.evidence) or is_overtaken or lacks_proof:
        return conclusion
    # A capable policy words the reply itself, which is then no likelier than the moment that it cites.
    return replace(conclusion, reply=written, confidence=conclusion.evidence[0].chance.probability, replaced="")


def _as_they_stand(findings: Sequence[Finding], case: Case) -> list[Finding]:
    """Once a large reader has judged any, the search's word alone counts for none."""
    latest = list(dict.fromkeys(case.of_lead(finding.lead)[0] for finding in findings))
    return [each for each in latest if each.is_checked] if any(each.is_examined for each in latest) else latest


def _choose(toolbox: Toolbox, weighed: Sequence[Finding], written: str) -> tuple[str, Conclusion]:
    """A choice is always made, but it is the reply only where it is sure enough."""
    inquiry, verifier = toolbox.inquiry, toolbox.tools.verifier
    weighed = _as_they_stand(weighed, toolbox.case)
    usable = [finding for finding in weighed if not finding.objection]
    chances = chances_of_choices(usable or weighed, inquiry, verifier)
    own_letter = _written_choice(written, inquiry)
    index = ascii_uppercase.index(own_letter) if own_letter else int(chances.argmax())
    evidence, chosen = best_evidence(weighed, inquiry), inquiry.choices[index]
    confidence = float(sum(chance for chance, text in zip(chances, inquiry.choices, strict=True) if text == chosen))
    if evidence and own_letter:
        return own_letter, Conclusion(evidence, chosen, evidence[0].chance.probability)
    is_sure = verifier.chance("answer", odds_of(confidence)).is_enough
    # That one of the choices stands out there speaks for a moment that was only hopeful.
    evidence = evidence or [finding for finding in usable if is_sure and finding.is_hopeful]
    is_sure = is_sure and bool(evidence)
    return ascii_uppercase[index], Conclusion(evidence, chosen, confidence) if is_sure else Conclusion(evidence)


def _written_choice(written: str, inquiry: Inquiry) -> str | None:
    letters = ascii_uppercase[: len(inquiry.choices)]
    if (letter := re.match(r"\(?([A-Z])(?:[.:),]|$| -| not found)", written)) and letter[1] in letters:
        return letter[1]
    named = [
        letter for letter, choice in zip(letters, inquiry.choices, strict=True) if choice.lower() in written.lower()
    ]
    return named[0] if len(named) == 1 else None
