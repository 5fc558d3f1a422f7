"""What a clause asserts, by its grammar: whether a thing was done, and by whom."""

import re
from typing import Literal

Mood = Literal["fact", "plan", "question", "denial"]
"""A `plan` is anything that is not asserted: an intention, a wish, a duty, a condition or a guess."""
Subject = Literal["speaker", "listener", "another", "unstated"]

_COMMITMENT = r"\b(?:i|we)(?:'ll| will| shall| can| promise| swear|'m going to|'re going to|'m gonna)\b"
_UNASSERTED = (
    r"'ll\b|'d (?:better|like|love|rather)\b|\b(?:will|shall|would|should|could|might|must|ought|gonna|wanna|gotta|"
    r"let's|let me|if|unless|whether|tomorrow|later|soon|maybe|perhaps|probably|wish|hope|hoping|wonder|"
    r"(?:going|about|have|has|got|time|meant?|meaning|supposed|due|yet|ready|promised?|decide|decided|remember|"
    r"wants?|wanted|needs?|needed|plans?|planning|intend|try|trying|prepare|remind\w* \w+|reminder) to|"
    r"(?:think|thinking|thought) (?:about|of|i)|consider|next (?:week|month|year)(?!'s)|in a (?:minute|moment|bit)|"
    r"don't forget|not sure|(?:don't|can't) (?:know|remember|think))\b"
)
_NEGATION = (
    r"n't\b|(?<!-)\b(?:not|never|no|nope|nah|nobody|without|forg[eo]t|forgotten|nearly|almost|skip\w*|missed|"
    r"fail\w*)\b"
)
# How people take back or change what they said.
_REPAIR = (
    r"\b(?:sorry|apolog\w+|actually|instead|rather|wait|hang on|hold on|i mean|meant|correction|wrong|mistake\w*|"
    r"mis(?!s)\w{3,}|scratch that|scrap|what am i \w+|ignore|forget|make (?:that|it)|after all|turns out|tell a lie|"
    r"my bad|oops|chang\w+|moved?|switch\w*|shift\w*|push\w*|put back|brought forward|postpon\w+|reschedul\w+|"
    r"rebook\w+|now)\b"
)
_ASKING = r"(?:(?:and|so|but|oh|well),? )*(?:did|do|does|have|has|is|are|was|were|can|could|will|would) (?:i|you|we)\b"


def sentences(text: str) -> list[str]:
    return [part for part in re.split(r"(?<=[.!?])(?<!\bDr\.)(?<!\bMr\.)(?<!\bMrs\.) ", _plain(text)) if part]


def clauses(text: str) -> list[str]:
    """Parts that are true or not on their own. "After I have eaten" stays with the plan that it hangs on."""
    parts = (part for each in sentences(text) for part in re.split(r"; |,? (?:but|so|while|whereas) ", each))
    return [part for part in parts if part] or [text]


def mood_of(clause: str) -> Mood:
    clause = _plain(clause).lower()
    # A transcriber often leaves the question mark out.
    if clause.endswith("?") or re.match(_ASKING, clause):
        return "question"
    if re.search(_UNASSERTED, clause):
        return "plan"
    return "denial" if re.search(_NEGATION, clause) else "fact"


def subject_of_caption(clause: str) -> Subject:
    """A caption's speaker is the wearer, who may go unnamed, as in "open the door"."""
    is_bare = re.match(r"[a-z]|\w+ing\b|\w+ (?:the|a|an|my|up|off|on|out|down)\b", clause)
    subject = subject_of(clause)
    return "another" if subject != "speaker" and not (is_bare and subject == "unstated") else subject


def subject_of(clause: str) -> Subject:
    clause = _plain(clause)
    if re.search(r"\bI (?:watch|see|hear|ask|tell|let|remind|thank|pay|saw|asked|told|had|got) (?:as )?[A-Z]", clause):
        return "another"
    pronoun = re.search(r"(?i)\b(i|we|the (?:person|wearer)|you|he|she|they|someone|somebody)\b", clause)
    named = re.search(
        r"\b(?:[A-Z][a-z]+|(?:[Tt]he|[Mm]y|[Oo]ur|[Aa]) [a-z]+)(?:'s \w+(?:ed|en)| \w+(?:s|ed))\b", clause
    )
    if named and not is_assent(clause.partition(" ")[0]) and (not pronoun or named.end() < pronoun.start()):
        return "another"
    if not pronoun:
        return "unstated"
    word = pronoun[1].lower()
    return "listener" if word == "you" else "speaker" if word in ("i", "we") or word.startswith("the ") else "another"


def is_commitment(text: str) -> bool:
    return bool(re.search(_COMMITMENT, _plain(text), re.IGNORECASE))


def is_request(question: str) -> bool:
    """ "Could you post this?" is, so a yes to it is a promise and no deed."""
    return bool(re.search(r"(?i)\b(?:can|could|will|would|shall|couldn't|going to|gonna|want|mind)\b", question))


def is_assent(reply: str) -> bool:
    assent = r"(?:yes|yeah|yep|yup|aye|mm-?hm|uh-?huh|course|sure|done|already|all sorted|(?:i|you) (?:did|have))"
    return bool(re.search(rf"(?i)\b{assent}\b", reply))


def opens_with_no(text: str) -> bool:
    return bool(re.match(r"(?i)\W*(?:\w+, ){0,2}(?:no|nope|nah|not)\b", text))


def is_repair(text: str) -> bool:
    return bool(re.search(_REPAIR, _plain(text), re.IGNORECASE))


def has_negation(text: str) -> bool:
    return bool(re.search(_NEGATION, _plain(text), re.IGNORECASE))


def _plain(text: str) -> str:
    return text.replace("\u2019", "'").strip()
