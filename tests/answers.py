"""Answers of each outcome about the `day` fixture, which depend on no fitted weight."""

from dataclasses import replace
from datetime import timedelta

from egoscout import Answer, Step
from egoscout.agent.answer.render import CANNOT_ACT, NOT_FOUND, SHOWN

NOTE = "Some of that time has been forgotten."
STATE = "On since 08:01; I have not seen it turned off."
SOURCE = "That was on Monday 4 March 2024 at 08:01:05, in VID_20240304_080000.mp4 at 1:05."


def give_fixed_answers(memory, day, monkeypatch):
    """Indexes the day, and has each of these questions get its answer, however it is asked."""
    memory.index(day, quick=True)
    answers = _answers(memory)
    for module in ("memory", "conversation"):
        monkeypatch.setattr(f"egoscout.{module}.ask", lambda searcher, question, *_: answers[question])


def _answers(memory):
    moments = keys, apple, frog = [memory.search(thing, limit=1)[0] for thing in ("keys", "apple", "frog")]
    end = keys.start + timedelta(minutes=5)
    search = Step(1, "I search the index.", "rag", {}, "", "search", start=apple.start, end=frog.end)
    later = Step(
        2, "Something later may have changed it.", "video_seg", {"moment": "#1", "part": "later"},
        "Nothing later changes it.", "zoom", "supports", start=keys.start, end=end,
    )  # fmt: skip
    last = Step(3, "I answer.", "answer", {}, "", "answer", "uninformative")

    def answer(text, evidence=(), steps=(search, last), **fields):
        return Answer(text=text, found=bool(evidence), choice=None, evidence=[*evidence], steps=[*steps], **fields)

    return {
        "When is the dentist?": answer(
            f"Friday (moved from Thursday). {SOURCE} Confidence: high. {NOTE}", [keys, apple],
            [search, later, replace(last, reason="inconsistent")], reply="Friday", confidence=0.9, notes=[NOTE],
        ),
        "Is the hob on?": answer(
            f"Yes. {STATE} {SOURCE} Confidence: medium.", [keys], [search, later, last], reply="Yes", confidence=0.6
        ),
        "What did I see?": answer(
            "Keys; an apple; a frog. Confidence: low.", moments, reply="keys; an apple; a frog", confidence=0.4
        ),
        "What colour are my keys?": answer(f"{SHOWN} {SOURCE}", moments),
        "Where is the violin?": answer(f"{NOT_FOUND} {NOTE}", candidates=[frog, apple], notes=[NOTE]),
        "Remind me to call Ann.": answer(CANNOT_ACT, steps=[last]),
    }  # fmt: skip
