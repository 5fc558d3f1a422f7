"""The words of an answer: the reply, its proof, and what the user should know besides."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

from egoscout.agent.answer.combine import Conclusion
from egoscout.agent.answer.wording import as_a_sentence
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.question.sayings import MOST_SAYINGS
from egoscout.search.coverage import unindexed
from egoscout.search.moment import Moment, quoted
from egoscout.search.originals import is_offline
from egoscout.search.searcher import Searcher
from egoscout.time import Span, is_uncertain, offset_of, spoken

SHOWN = "This looks like the moment, but I cannot make out the answer."
NOT_FOUND = "I have no record of that."
NO_ACCOUNT = "I can show that time, but not tell it. It has no words or captions yet."
UNCERTAIN_TIME = "The time is uncertain, because the file does not state it in full; 'scout retime' corrects it."
CANNOT_ACT = "I cannot do that: I only answer questions about what was recorded."


def render(
    conclusion: Conclusion, proof: Sequence[Moment], inquiry: Inquiry, choice: str | None, *, one_video: bool
) -> str:
    """`choice` is its letter and text."""
    guess = f" A guess: {choice.rstrip('.')}." if choice else ""
    if not proof:
        return CANNOT_ACT if inquiry.kind == "request" else NOT_FOUND + guess
    if not conclusion.reply and inquiry.kind == "visitors":
        heard = ", ".join(finding.draft.reply for finding in conclusion.evidence if finding.draft)
        return f"I cannot tell whether any of these was a visitor: {heard}."
    if not conclusion.reply and conclusion.is_a_list:
        return NO_ACCOUNT + guess
    if not conclusion.reply:
        return f"{SHOWN} {_source(proof[0], without_time=one_video)}{guess}"
    reply = (choice or conclusion.reply[:1].upper() + conclusion.reply[1:]).rstrip(". ")
    parts = [as_a_sentence(reply + _replaced(conclusion, inquiry))]
    if not conclusion.is_a_list:
        line = conclusion.evidence[0].line
        parts += [_state(conclusion, proof[0], inquiry), quoted(line) if line and not inquiry.side else ""]
        tells_the_time = one_video or spoken(proof[0].at or proof[0].start) in reply
        parts.append(_source(proof[0], without_time=tells_the_time))
    return " ".join(filter(None, [*parts, f"Confidence: {in_words(conclusion.confidence)}."]))


def in_words(confidence: float) -> str:
    return "high" if confidence >= 0.8 else "medium" if confidence >= 0.5 else "low"


def notes(
    searcher: Searcher, inquiry: Inquiry, proof: Sequence[Moment], missing: Mapping[str, str], *, one_video: bool
) -> list[str]:
    """`missing` are the originals for which thumbnails stood in, each with the reason."""
    library, said = searcher.library, []
    asked, names_a_time = inquiry.when.span.within(Span(end=inquiry.horizon)), inquiry.when.span != Span()
    if inquiry.kind == "request":
        return []
    if not proof and inquiry.kind != "agenda" and (asked.length < 0 or not library.recordings.any_within(asked)):
        said.append(f"Nothing was recorded {'at that time' if names_a_time else 'before the time of asking'}.")
    if names_a_time and any(map(asked.overlaps, library.ranges.on_clock(offset_of(inquiry.now)))):
        said.append("Some of that time has been forgotten.")
    if not one_video and unindexed(library, searcher.models.identity("image"), inquiry.scope):
        said.append("Some of that time is not yet indexed; run 'scout index' on it.")
    if inquiry.kind == "sayings" and len(proof) == MOST_SAYINGS:
        said.append("Those are the last lines; 'scout transcript' has them all.")
    if names_a_time and not proof and library.spoken.unclear_within(asked):
        said.append("Some speech in that time could not be made out.")
    if path := min(missing, default=None):
        said.append(f"The original {Path(path).name} {missing[path]}, so only its thumbnails were seen.")
    elif proof and proof[0].is_playable and is_offline(library, library.recordings.get(proof[0].recording_id)):
        said.append(f"The original {Path(proof[0].path).name} is offline.")
    if proof and is_uncertain(proof[0].time_source) and not one_video:
        said.append(UNCERTAIN_TIME)
    if complaint := searcher.models.server.complaint:
        said.append(complaint)
    return said


def _replaced(conclusion: Conclusion, inquiry: Inquiry) -> str:
    if not conclusion.replaced:
        return ""
    how = "moved from" if inquiry.wanted & {"day", "clock"} else "earlier:" if inquiry.kind == "where" else "instead of"
    return f" ({how} {conclusion.replaced})"


def _state(conclusion: Conclusion, moment: Moment, inquiry: Inquiry) -> str:
    """A state is only the last change that was seen, so it comes with its time."""
    state, line = inquiry.state, conclusion.evidence[0].line
    if not (state and inquiry.is_about_a_state and line and line.kind == "caption" and moment.at):
        return ""
    holds, other = (state.name, state.opposite) if conclusion.reply == "Yes" else (state.opposite, state.name)
    since = f"{moment.at:%H:%M}" if moment.at.date() == inquiry.now.date() else f"{moment.at:%A at %H:%M}"
    change = {"on": "turned on", "off": "turned off", "open": "opened"}.get(other, other)
    return f"{holds.capitalize()} since {since}; I have not seen it {change}."


def place_of(moment: Moment) -> str:
    minutes, seconds = divmod(int(moment.offset), 60)
    return Path(moment.path).name + (f" at {minutes}:{seconds:02}" if moment.is_playable else "")


def _source(moment: Moment, *, without_time: bool) -> str:
    place = place_of(moment)
    at: datetime = moment.at or moment.start
    return f"That is in {place}." if without_time else f"That was on {spoken(at)}, in {place}."
