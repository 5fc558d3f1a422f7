"""From many findings to one conclusion: which moment leads, what replaced it, and whether that can be said."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from egoscout.agent.answer import tally, wording
from egoscout.agent.answer.verifier import NAMED, Chance, Claim, Verifier
from egoscout.agent.findings import Case, Draft, Finding, likeliest_first
from egoscout.agent.question import clauses
from egoscout.agent.question.inquiry import Inquiry

Drafted = tuple[Finding, Draft]


@dataclass(frozen=True)
class Conclusion:
    """With evidence and no reply, the moment is shown. `replaced` is the earlier reply that no longer holds."""

    evidence: list[Finding] = field(default_factory=list)
    reply: str = ""
    confidence: float = 0.0
    replaced: str = ""
    is_a_list: bool = False


def best_evidence(findings: Iterable[Finding], inquiry: Inquiry) -> list[Finding]:
    """Likeliest first, except that time decides among those that are each likelier than not."""
    # A summary says what a period held, and so proves nothing about a particular thing.
    usable = [each for each in findings if each.is_evidence and (each.depth != "summary" or inquiry.is_a_list)]
    usable.sort(key=likeliest_first)
    if inquiry.order and (likely := [finding for finding in usable if finding.support > 0]):
        pick = (max if inquiry.order == "last" else min)(likely, key=lambda finding: finding.hit.at)
        usable.sort(key=lambda finding: finding is not pick)
    return usable


def leading_draft(findings: Iterable[Finding], inquiry: Inquiry) -> Drafted | None:
    """The draft that stands unless something later replaces it."""
    drafted = [(each, each.draft) for each in findings if each.draft and each.draft.chance.is_hopeful]
    sure = [(finding, draft) for finding, draft in drafted if draft.chance.is_enough]
    wants_the_latest = inquiry.kind == "yes_no" or (
        inquiry.kind == "when" and (inquiry.is_about_the_wearer or inquiry.order == "last")
    )
    if sure and (wants_the_latest or inquiry.order == "first"):
        return (min if inquiry.order == "first" else max)(sure, key=lambda pair: pair[0].hit.at)
    return max(drafted, key=lambda pair: pair[1].chance.odds, default=None)


def combine(weighed: Sequence[Finding], case: Case, inquiry: Inquiry, verifier: Verifier) -> Conclusion:
    evidence = best_evidence(weighed, inquiry)
    if evidence and evidence[0].depth == "summary":
        return Conclusion(*tally.listing(evidence, inquiry), is_a_list=True)
    if inquiry.kind == "visitors":
        # A voice alone may be a caller's, but the owner will know.
        return Conclusion(sorted((each for each in weighed if each.is_hopeful), key=likeliest_first))
    if inquiry.kind == "count" or (inquiry.kind == "when" and inquiry.is_habit):
        counted = tally.occasions(weighed, inquiry)
        return Conclusion(*counted, is_a_list=True) if counted else Conclusion(evidence)
    if not (leading := leading_draft(weighed, inquiry)):
        return shown(evidence, weighed)
    later = case.later_than(leading[0].lead)
    if leading[0].is_examined or (leading[0].is_seen and not inquiry.side):
        conclusion = _as_weighed(leading)
    elif inquiry.side or inquiry.kind == "company" or leading[1].chance == NAMED:
        conclusion = _as_drafted(leading, verifier)
    elif inquiry.kind == "yes_no":
        conclusion = _yes_or_no(leading, later, inquiry, verifier)
    else:
        conclusion = _latest_word(leading, later, weighed, inquiry, verifier)
    if conclusion.reply:
        return with_the_others(conclusion, weighed) if inquiry.has_several_answers else conclusion
    # What may have replaced the best moment is shown before it.
    moments = [*conclusion.evidence[:-1], *evidence] if evidence else []
    return shown(sorted(moments, key=lambda each: -each.hit.at) if inquiry.is_about_a_state else moments, weighed)


def shown(evidence: list[Finding], weighed: Sequence[Finding]) -> Conclusion:
    """The owner can tell at a glance what the reader could not, so the runners-up are shown too."""
    # Beside a picture, any other costs a glance. Beside words, only a likely one is worth the room.
    is_a_picture = bool(evidence) and evidence[0].is_seen
    others = (each for each in weighed if each.is_seen and not each.objection and (is_a_picture or each.is_hopeful))
    return Conclusion(list(dict.fromkeys([*evidence, *sorted(others, key=likeliest_first)])) if evidence else [])


def with_the_others(conclusion: Conclusion, weighed: Sequence[Finding]) -> Conclusion:
    """Each further reply that is sure by itself joins the list, with its own proof."""
    if conclusion.replaced:
        return conclusion
    evidence, replies = list(conclusion.evidence), [conclusion.reply]
    for finding in weighed:
        draft = finding.draft
        if draft and draft.chance.is_enough and not any(wording.is_same(draft.reply, reply) for reply in replies):
            evidence.append(finding)
            replies.append(draft.reply)
    return replace(conclusion, evidence=evidence, reply=", ".join(replies), is_a_list=len(replies) > 1)


def _as_weighed(leading: Drafted) -> Conclusion:
    """For a draft whose chance is already that of the final reply."""
    finding, draft = leading
    if not draft.chance.is_enough:
        return Conclusion([finding])
    return Conclusion([finding], draft.reply, draft.chance.probability, replaced=draft.replaced)


def _as_drafted(leading: Drafted, verifier: Verifier) -> Conclusion:
    finding, draft = leading
    chance = verifier.chance("answer", draft.chance.odds)
    return Conclusion([finding], draft.reply, chance.probability) if chance.is_enough else Conclusion([finding])


def _yes_or_no(leading: Drafted, later: Sequence[Finding], inquiry: Inquiry, verifier: Verifier) -> Conclusion:
    """The last proof stands, unless something later speaks against it or could not be made out."""
    drafted = [leading, *((finding, finding.draft) for finding in later if finding.draft)]
    sure = [(finding, draft) for finding, draft in drafted if draft.chance.is_enough]
    finding, draft = standing = sure[-1] if sure else leading
    doubts = doubts_about(standing, later)
    evidence = list(dict.fromkeys([*doubts, finding, leading[0]]))
    if doubts or not draft.chance.is_enough:
        return Conclusion(evidence)
    chance, stated = weigh_verdict(leading, standing, inquiry, verifier)
    return stated if chance.is_enough else Conclusion(evidence)


def doubts_about(verdict: Drafted, later: Sequence[Finding]) -> list[Finding]:
    """What speaks against a Yes or a No since, or could not be made out. The latest comes first."""
    finding, draft = verdict
    since = (other for other in reversed(later) if other.hit.at > finding.hit.at)
    return [other for other in since if not other.draft or other.draft.reply != draft.reply]


def weigh_verdict(
    leading: Drafted, standing: Drafted, inquiry: Inquiry, verifier: Verifier
) -> tuple[Chance, Conclusion]:
    """The chance of the Yes or No that is `standing`, and the conclusion if it is stated."""
    finding, draft = standing
    is_at_rest = inquiry.state is not None and inquiry.state.is_at_rest
    features = {
        "draft": draft.chance.odds,
        "a state": inquiry.is_about_a_state,
        "a state, and hours since": inquiry.is_about_a_state * math.log1p((inquiry.horizon - finding.hit.at) / 3600),
        "a state, and in use": inquiry.is_about_a_state and is_at_rest == (draft.reply == "No"),
    }
    chance = verifier.weigh("verdict", features, Claim(finding.hit.at, draft.reply))
    return chance, Conclusion(list(dict.fromkeys([finding, leading[0]])), draft.reply, chance.probability)


def _latest_word(
    leading: Drafted, later: Sequence[Finding], weighed: Sequence[Finding], inquiry: Inquiry, verifier: Verifier
) -> Conclusion:
    updates = [(finding, finding.draft) for finding in later if finding.draft and finding.draft.chance.is_enough]
    standing = max(updates, key=lambda update: _chance_of_standing(update, updates), default=leading)
    chance, stated = weigh_reply(leading, standing, later, weighed, inquiry, verifier)
    return stated if chance.is_enough else Conclusion(list(dict.fromkeys([standing[0], leading[0]])))


def weigh_reply(
    leading: Drafted, standing: Drafted, later: Sequence[Finding], weighed: Sequence[Finding], inquiry: Inquiry,
    verifier: Verifier,
) -> tuple[Chance, Conclusion]:  # fmt: skip
    """The chance of `standing`, which is the leading draft or a later one, and the conclusion if it is stated."""
    (first, first_draft), (finding, draft) = leading, standing
    is_replaced = finding is not first
    doubts = [other for other in later if other is not finding and other.hit.at >= finding.hit.at]
    others = [(other, other.draft) for other in weighed if other.draft and other.line != first.line]
    agreeing = [own.chance.probability for _, own in others if wording.is_same(own.reply, draft.reply)]
    rivals = [own.chance.probability for _, own in others if not wording.is_same(own.reply, draft.reply)]
    features = {
        "first draft": first_draft.chance.odds * (not is_replaced),
        "is replaced": is_replaced,
        "replaced draft": first_draft.chance.odds * is_replaced,
        "replacement": draft.chance.odds * is_replaced,
        "later draft": max((each.draft.chance.probability for each in doubts if each.draft), default=0),
        "later line": max((each.chance.probability for each in doubts), default=0),
        "agreement": max(agreeing, default=0),
        "rival": max(rivals, default=0) * (not is_replaced),
        "likelier moment": max((each.chance.probability for each in weighed), default=0) - first.chance.probability,
        "about the wearer": inquiry.is_about_the_wearer,
        "event": inquiry.kind == "when",
    }
    chance = verifier.weigh("answer", features, Claim(finding.hit.at, draft.reply))
    evidence = list(dict.fromkeys([finding, first]))
    if is_replaced:
        return chance, Conclusion(evidence, draft.reply, chance.probability, replaced=first_draft.reply)
    earlier, replaced = _what_it_replaced(leading, others, inquiry)
    return chance, Conclusion([*evidence, *earlier], draft.reply, chance.probability, replaced=replaced)


def _chance_of_standing(update: Drafted, updates: Sequence[Drafted]) -> float:
    """That it replaced the first draft, and that nothing after it did."""
    finding, draft = update
    overtaking = (own.chance.probability for other, own in updates if other.hit.at > finding.hit.at)
    return draft.chance.probability * math.prod(1 - chance for chance in overtaking)


def _what_it_replaced(leading: Drafted, others: Sequence[Drafted], inquiry: Inquiry) -> tuple[list[Finding], str]:
    """For a draft that was already the latest word."""
    finding, draft = leading
    text = finding.line.text if finding.line else ""
    if inquiry.wanted & {"day", "clock"} and (former := wording.former_time(text)):
        return [], former
    can_replace = clauses.is_repair(text) or (inquiry.kind == "where" and inquiry.is_about_the_present)
    earlier = [
        (other, own)
        for other, own in others
        if own.chance.odds > 0 and other.hit.at < finding.hit.at and not wording.is_same(own.reply, draft.reply)
    ]
    if not (can_replace and earlier and inquiry.is_about_the_wearer):
        return [], ""
    other, own = max(earlier, key=lambda pair: pair[0].hit.at)
    return [other], own.reply
