"""The words of a question that say what to look for."""

import re

from egoscout.store.texts import UNSPACED

MAX_TERMS = 32

_FUNCTION_WORDS = frozenset(
    """a about after again ago all also always am an and any anyone anything are as at be because been before being both but
    by can could d did didn do does doesn doing don done during each earlier else ever first for from get got had has have
    having he her here hers him his how i if in into is isn it its just kind last later ll m many may me might mine most much
    my myself no not now of often on one or other our ours previous previously re recently right s she should so some someone
    something t than that the their them then there these they thing things this those time times to today too type us usually
    ve very was wasn we were what when where whether which while who whom whose why will with would yesterday you your""".split()  # noqa: SIM905
)


def terms(text: str) -> list[str]:
    """Distinct content words, in order. Scripts without spaces give overlapping pairs of characters."""
    words: list[str] = []
    for run, word in re.findall(rf"([{UNSPACED}]+)|((?:(?![{UNSPACED}])[^\W_]|[\u0300-\u0963])+)", text.lower()):
        words += [word] if word else [run[index : index + 2] for index in range(max(len(run) - 1, 1))]
    return list(dict.fromkeys(word for word in words if word not in _FUNCTION_WORDS))[:MAX_TERMS]
