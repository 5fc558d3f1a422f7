"""A reply's words: what is kept from the reader, and how its few words are made to stand alone."""

import re
from datetime import datetime, timedelta

from egoscout.agent.question import clauses, dates
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.question.phrasing import addressed
from egoscout.agent.question.values import CLOCK, DAY, values_in, whole_value
from egoscout.search.words import stems
from egoscout.store.texts import StoredLine
from egoscout.time import spoken

_UNKNOWN_TOKEN = "<unk>"
_OWNER = r"(?:the|my|a|an|his|her|our|your|their|\w+'s)"
_PLACE = r"(?:in|into|on|onto|at|under|behind|beside|by|inside|near|next to|on top of|in front of)"
_FORMER_TIME = rf"\b(?:from|instead of|rather than|not(?: on| at)?) ({DAY}|{CLOCK})(?! (?:till|until))"
_FORMER_PLACE = rf" (?:from|out of|off) {_OWNER} [\w-]+(?: (?!and|to|in|into|on|onto|then)[\w-]+)?"
# Older than this, a weekday alone would be taken for the coming one.
_WEEK = timedelta(days=7)


def without_retracted(text: str, inquiry: Inquiry, earlier_reply: str = "") -> str:
    """Without where a thing was taken from, the day that something was moved from, or a value that is taken back."""
    if inquiry.kind == "where" and inquiry.is_about_the_present:
        text = re.sub(_FORMER_PLACE, "", text)
    if inquiry.wanted & {"day", "clock"}:
        text = without_former_time(text)
    if earlier_reply:
        old = rf"(?:{_OWNER} )?{re.escape(earlier_reply)}\b"
        text = re.sub(rf"(?i)\b(?:not|instead of|rather than|from|said) {old}", "", text)
        if clauses.is_repair(text) or clauses.opens_with_no(text):
            parts = clauses.sentences(text)
            text = " ".join(part for part in parts if not re.search(rf"(?i)\b{old}", part)) or text
    return text


def without_former_time(text: str) -> str:
    return re.sub(_FORMER_TIME, "", text, flags=re.IGNORECASE)


def former_time(text: str) -> str:
    """ "Thursday", in "It has moved from Thursday to Friday"."""
    found = re.search(_FORMER_TIME, text, re.IGNORECASE)
    return found[1] if found else ""


def restored(reply: str, exhibit: str) -> str:
    """With the letters that the reader's vocabulary lacks taken from the exhibit, or empty if they cannot be."""
    if _UNKNOWN_TOKEN not in reply:
        return reply.strip(" .,")
    parts = [re.escape(part.strip()) for part in reply.split(_UNKNOWN_TOKEN)]
    found = re.search(r" ?[^\x00-\x7f]+ ?".join(parts[:4]), exhibit) if len(parts) <= 4 and any(parts) else None
    return found[0].strip(" .,") if found else ""


def is_grounded(reply: str, exhibit: str) -> bool:
    """Whether its figures, and most of its words, are the exhibit's. A small reader makes up what it cannot find."""
    words, given = stems(reply), stems(exhibit)
    has_figures = all(figure in exhibit for figure in re.findall(r"\d+", reply))
    return has_figures and (len(words & given) > len(words) / 2 or reply.lower() in exhibit.lower())


def is_ruled_out(reply: str, exhibit: str) -> bool:
    """Whether it only ever comes after "not", as mycoplasma does in "It was yeast, not mycoplasma"."""
    mentions = re.findall(rf"(?i)(\bnot (?:{_OWNER} )?)?\b{re.escape(reply)}\b", exhibit)
    return bool(mentions) and all(mentions)


def can_answer(reply: str, inquiry: Inquiry) -> bool:
    """A day is no answer to "what time", nor to "how many" or "where"."""
    sorts = values_in(reply)
    if re.search(r"(?i)\bhow (?:many|much)\b", inquiry.question):
        return "number" in sorts or "day" not in values_in(f"the {reply}")
    if inquiry.wanted == {"clock"}:
        return bool(sorts & {"clock", "number"})
    if inquiry.kind in ("where", "who") and not stems(re.sub(DAY, "", reply, flags=re.IGNORECASE)):
        return inquiry.kind == "who" and "day" not in sorts
    return True


def finished(reply: str, source: str, inquiry: Inquiry, said: datetime, *, is_own: bool) -> str:
    """`source` is the line that it came from, and `is_own` whether that is the wearer's."""
    reply = whole_value(reply, source)
    if inquiry.kind == "where" and (
        place := re.search(rf"(?i)\b{_PLACE} {_OWNER} (?:\w+ )?{re.escape(reply)}", source)
    ):
        reply = re.sub(r"^(in|on)to ", r"\1 ", place[0])
    if inquiry.wanted >= {"day", "clock"}:
        reply = _with_day_and_clock(reply, source)
    if inquiry.wanted & {"day", "clock"}:
        reply = dates.anchored(reply, said)
        if inquiry.now - said > _WEEK and re.search(r"(?i)day\b(?! \d| (?:before|after|of) )", reply):
            reply = f"{reply} (as said on {dates.long_date(said)})"
    return addressed(reply) if is_own else reply


def time_of_event(line: StoredLine, clause: str, inquiry: Inquiry) -> tuple[str, bool]:
    """When it happened, and whether the line itself says so."""
    said = datetime.fromtimestamp(line.start, inquiry.now.tzinfo)
    if line.kind != "speech":
        return f"On {spoken(said)}", False
    if told := dates.told_date(clause, said) or dates.told_date(line.text, said):
        clock = re.search(CLOCK, clause, re.IGNORECASE)
        return f"{told} {clock[0]}" if clock else told, True
    if named := [found[0] for pattern in (DAY, CLOCK) if (found := re.search(pattern, clause, re.IGNORECASE))]:
        return f"{' '.join(named)} (as said on {dates.long_date(said)})", True
    return f"By {dates.long_date(said)}" if inquiry.now - said > _WEEK else f"By {spoken(said)}", False


def as_a_sentence(text: str) -> str:
    return text if text.rstrip('"').endswith((".", "!", "?")) else f"{text}."


def likeness(first: str, second: str) -> float:
    """The share of their words that two phrases have in common."""
    own, other = (stems(text) or {text.lower()} for text in (first, second))
    return 2 * len(own & other) / (len(own) + len(other))


def is_same(first: str, second: str) -> bool:
    """Whether one only adds to the other, as "in the blue bowl" does to "bowl"."""
    own, other = (stems(text) | set(re.findall(r"\bone\b", text.lower())) or {text.lower()} for text in (first, second))
    return own <= other or other <= own


def _with_day_and_clock(reply: str, source: str) -> str:
    """A small reader gives the day or the hour, where the sentence has both."""
    sentence = next((each for each in clauses.sentences(source) if reply.lower() in each.lower()), "")
    sentence = without_former_time(sentence)
    days, clocks = (re.findall(pattern, sentence, re.IGNORECASE) for pattern in (DAY, CLOCK))
    if len(days) == len(clocks) == 1 and any(is_same(reply, each) for each in (*days, *clocks)):
        return f"{days[0]} {clocks[0]}" if clocks[0].lower().startswith(("at ", "by ")) else f"{days[0]} at {clocks[0]}"
    return reply
