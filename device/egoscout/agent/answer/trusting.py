"""What the user is told when a policy in turn format 2 trusts or shows one result.

The policy decides which result, and whether its chance is worth stating. Code keeps only the rules of proof: a moment
that is ruled out or hopeless supports nothing, and a Yes or a No needs full proof that nothing later puts in doubt.
"""

from collections.abc import Sequence
from dataclasses import replace

from egoscout.agent.answer import combine
from egoscout.agent.answer.choices import chances_of_choices
from egoscout.agent.answer.combine import Conclusion
from egoscout.agent.answer.verifier import NAMED, Verifier
from egoscout.agent.findings import Case, Finding
from egoscout.agent.question.inquiry import Inquiry


def if_shown(finding: Finding, case: Case) -> Conclusion:
    """Words that are no proof, such as a plan, may still be what the owner wants to see."""
    finding = _as_it_stands(finding, case)
    has_support = finding.is_evidence if finding.is_seen else finding.chance.is_hopeful
    if finding.objection in ("wrong_time", "refused") or not has_support:
        return Conclusion()
    return combine.shown([finding], case.leads())


def if_trusted(finding: Finding, case: Case, inquiry: Inquiry, verifier: Verifier) -> Conclusion:
    """Where the rules forbid its draft, the moment is only shown."""
    finding = _as_it_stands(finding, case)
    if not (draft := finding.draft) or finding.objection or not draft.chance.is_hopeful:
        return if_shown(finding, case)
    if inquiry.kind == "yes_no" and not draft.chance.is_enough:
        return if_shown(finding, case)
    if finding.is_examined or finding.is_seen or inquiry.side or inquiry.kind == "company" or draft.chance == NAMED:
        return Conclusion([finding], draft.reply, draft.chance.probability, replaced=draft.replaced)
    standing, later = (finding, draft), case.later_than(finding.lead)
    leading = _looked_later_from(finding, case) or standing
    if inquiry.kind == "yes_no":
        if doubts := combine.doubts_about(standing, later):
            return Conclusion([*doubts, finding])
        return combine.weigh_verdict(leading, standing, inquiry, verifier)[1]
    _, stated = combine.weigh_reply(leading, standing, later, case.leads(), inquiry, verifier)
    return combine.with_the_others(stated, case.leads()) if inquiry.has_several_answers else stated


def likeliest_choice(findings: Sequence[Finding], inquiry: Inquiry, verifier: Verifier) -> tuple[int, float]:
    """Its place among the choices, and its chance."""
    usable = [finding for finding in findings if not finding.objection]
    chances = chances_of_choices(usable or findings, inquiry, verifier)
    chosen = inquiry.choices[index := int(chances.argmax())]
    return index, float(sum(chance for chance, text in zip(chances, inquiry.choices, strict=True) if text == chosen))


def if_chosen(finding: Finding, case: Case, choice: str, chance: float) -> Conclusion:
    shown = if_shown(finding, case)
    is_proof = bool(shown.evidence) and not shown.evidence[0].objection
    return replace(shown, evidence=shown.evidence[:1], reply=choice, confidence=chance) if is_proof else shown


def _as_it_stands(finding: Finding, case: Case) -> Finding:
    """A large reader's last word on a lead outweighs all that was known of it."""
    latest = case.of_lead(finding.lead)[0]
    return latest if latest.is_examined else finding


def _looked_later_from(finding: Finding, case: Case) -> combine.Drafted | None:
    if finding.depth != "later":
        return None
    return next(((each, each.draft) for each in case.of_lead(finding.lead) if each.draft), None)
