"""Replies that are made of several moments: a list, an account, a count, or a usual time of day."""

import math
import statistics
from collections.abc import Sequence
from datetime import datetime

from egoscout.agent.answer.wording import as_a_sentence
from egoscout.agent.findings import Finding
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.question.values import quantity_of
from egoscout.journal.digest import WORDLESS

Tally = tuple[list[Finding], str, float]
"""The moments in order, the reply, and the chance that it holds no false item."""

OCCASION_GAP_SECONDS = 120
# Making a cup of tea and drinking it are one cup.
SERVING_SECONDS = 1200
LISTED_TO_COUNT = 30


def listing(items: Sequence[Finding], inquiry: Inquiry) -> Tally:
    in_order = sorted(items, key=lambda finding: finding.hit.at)
    if all(finding.text == WORDLESS for finding in items):
        return in_order, "", 0.0
    if inquiry.kind == "visitors":
        reply = ", ".join(finding.draft.reply for finding in in_order if finding.draft)
    else:
        reply = " ".join(f"{_local(finding, inquiry):%a %H:%M}: {as_a_sentence(finding.text)}" for finding in in_order)
    # An account only quotes the record, and claims nothing about it.
    return in_order, reply, math.prod(finding.draft.chance.probability for finding in items if finding.draft)


def occasions(findings: Sequence[Finding], inquiry: Inquiry) -> Tally | None:
    """Each occasion needs its own proof, so a count says how many were found and not how many there were."""
    gap = SERVING_SECONDS if inquiry.counted else OCCASION_GAP_SECONDS
    proven: list[Finding] = []
    for finding in sorted(findings, key=lambda finding: finding.hit.at):
        is_new = not proven or finding.hit.at - proven[-1].hit.at >= gap
        if is_new and finding.draft and finding.draft.chance.is_enough:
            proven.append(finding)
    if not proven:
        return None
    times = [_local(finding, inquiry) for finding in proven]
    if inquiry.kind == "count":
        unproven = (each for each in findings if all(abs(each.hit.at - own.hit.at) >= gap for own in proven))
        may_be_more = len(proven) >= LISTED_TO_COUNT or any(map(_may_be_an_occasion, unproven))
        listed = ", ".join(f"{time:%a %d %b %H:%M}" for time in times)
        reply = f"{'At least ' * may_be_more}{_how_many(proven, inquiry)} that I found: {listed}"
    else:
        hour, minute = statistics.median_low((time.hour, time.minute) for time in times)
        reply = f"Usually around {hour:02}:{minute:02}, going by {len(times)} occasion{'s' * (len(times) > 1)}"
    return proven, reply, math.prod(finding.draft.chance.probability for finding in proven if finding.draft)


def _may_be_an_occasion(finding: Finding) -> bool:
    return finding.is_evidence or bool(finding.draft and finding.draft.chance.is_hopeful)


def _how_many(proven: Sequence[Finding], inquiry: Inquiry) -> str:
    if not inquiry.counted:
        return f"{len(proven)} time{'s' * (len(proven) > 1)}"
    noun = inquiry.counted.partition(" of ")[0].split()[-1]
    return str(sum(quantity_of(noun, finding.line.text) if finding.line else 1 for finding in proven))


def _local(finding: Finding, inquiry: Inquiry) -> datetime:
    return datetime.fromtimestamp(finding.hit.at, inquiry.now.tzinfo)
