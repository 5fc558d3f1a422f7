"""The last check of a reply that rests on transcribed speech: were the words heard rightly, and whose are they?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from egoscout.agent.answer.combine import Conclusion
from egoscout.agent.answer.cues import Cues
from egoscout.agent.answer.verifier import Verifier, chance_of_a_word, odds_of
from egoscout.agent.question import clauses
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.question.people import WEARER
from egoscout.errors import ScoutError
from egoscout.heard import Word
from egoscout.hearing.fitted import fitted
from egoscout.hearing.second_hearing import heard_again, signs_of
from egoscout.hearing.sound import sound_of
from egoscout.search.originals import original
from egoscout.search.searcher import Searcher
from egoscout.search.words import stems
from egoscout.store.texts import StoredLine
from egoscout.time import Span

UNKNOWN_SPEAKER = "Someone said this, and I cannot tell who."
UNMARKED_OWNER = "I do not know your voice yet. Mark it under People, or with 'scout people me'."


def checked_by_ear(
    conclusion: Conclusion, searcher: Searcher, inquiry: Inquiry, cues: Cues, verifier: Verifier
) -> tuple[Conclusion, list[str]]:
    """The conclusion as it then stands, and what to tell the user. One that fails is only shown."""
    line = conclusion.evidence[0].line
    assert line
    shown = Conclusion(conclusion.evidence)
    if inquiry.is_about_words and cues.cannot_tell_if_said_by(inquiry.doer, line):
        return shown, [UNKNOWN_SPEAKER]
    notes = _on_the_speaker(line, inquiry, cues, has_reply=bool(conclusion.reply))
    if not (conclusion.reply and line.words):
        return conclusion, notes
    again = _listen_again(searcher, line, inquiry.horizon)
    differs = [f'On listening again I heard: "{again}"'] if again else []
    if again and clauses.has_negation(again) != clauses.has_negation(line.text):
        return shown, notes + differs
    signs = dict(zip(line.words, signs_of(line.words, again), strict=True))
    telling = _telling_words(line.words, conclusion.reply, inquiry)
    confidence = conclusion.confidence * min((chance_of_a_word(signs[word]) for word in telling), default=1)
    if doubtful := [word.text.strip(" .,!?") for word in telling if word.confidence < fitted().doubtful]:
        notes.append(f"I may have misheard: {', '.join(doubtful)}.")
    if any(signs[word]["heard otherwise"] for word in telling):
        notes += differs
    if not verifier.chance("verdict" if inquiry.kind == "yes_no" else "answer", odds_of(confidence)).is_enough:
        return shown, notes
    return replace(conclusion, confidence=confidence), notes


def rests_on_recorded_speech(conclusion: Conclusion) -> bool:
    line = conclusion.evidence[0].line if conclusion.evidence and not conclusion.is_a_list else None
    return line is not None and line.is_transcribed


def _on_the_speaker(line: StoredLine, inquiry: Inquiry, cues: Cues, *, has_reply: bool) -> list[str]:
    if line.speaker or not inquiry.is_about_the_wearer:
        return []
    if WEARER in cues.known_by_voice:
        return [UNKNOWN_SPEAKER]
    return [UNMARKED_OWNER] if line.voice and inquiry.kind == "yes_no" and not has_reply else []


def _listen_again(searcher: Searcher, line: StoredLine, horizon: float) -> str | None:
    """None where the original or the model is out of reach, which is no reason to fail a question."""
    library = searcher.library
    recording = library.recordings.get(line.recording_id)
    if not (path := original(library, recording)):
        return None
    offsets, bounds = (
        span.shifted(-recording.start)
        for span in (Span(line.start, line.end), recording.span.within(Span(end=horizon)))
    )
    try:
        return heard_again(
            offsets, bounds, partial(sound_of, library, recording, path), searcher.models.for_questions.transcribe
        )
    except ScoutError:
        return None


def _telling_words(words: Sequence[Word], reply: str, inquiry: Inquiry) -> list[Word]:
    """Those of the reply and each denial. A Yes or a No rests on the question's own words."""
    wanted = stems(inquiry.topic if inquiry.kind in ("yes_no", "when") else reply)
    return [word for word in words if stems(word.text) & wanted or clauses.has_negation(word.text)]
