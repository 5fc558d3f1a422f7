"""Where a registered thing is: its last sighting, weighed against what the loop made of the same question.

A sighting shows a place and does not name it, so alone it is `shown`. The loop's reply stands where it is about the
same occasion, or rests on later words such as "I put the keys in the drawer". Any other is mentioned with its time.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice

from egoscout.agent.answer.render import UNCERTAIN_TIME, place_of
from egoscout.agent.question.inquiry import read_inquiry
from egoscout.agent.types import Answer, Step
from egoscout.search.meals import with_real_meal_time
from egoscout.search.moment import Moment
from egoscout.search.searcher import Searcher, at_the_right_time
from egoscout.search.traces import TracingSearcher
from egoscout.search.when import When
from egoscout.spotting.names import plain_name
from egoscout.spotting.sightings import GAP_SECONDS, as_moment, footage_in_words, sightings
from egoscout.store.library import Library
from egoscout.store.things import StoredThing
from egoscout.time import Span, is_uncertain, spoken

SIGHTINGS_CITED = 5

_LEAVING = r"(?:leave|left|put|see|seen|saw|have|had|place|placed|set|drop|dropped|lose|lost|use|used)(?: down)?"
_OPENINGS = (
    r"where(?: on earth)?(?:'?s|'re| is| are| was| were| has| have| did)",
    rf"where(?: on earth)?(?:'d| did| have| had| could| might) (?:i|we|you) (?:have )?(?:last )?{_LEAVING}",
    rf"where (?:i|we) (?:have |had )?(?:last )?{_LEAVING}",
    r"when (?:did|have) (?:i|we|you) last (?:see|seen)",
    r"(?:have you seen|(?:(?:can|could) you )?(?:help me )?find|i (?:can't|cannot) find|i(?:'ve| have)? lost|where)",
)
_ENDING = r"(?:,? (?:is|are|was|were|last|seen|now|right now|again|down|go|gone|got to|at|please))*"


def thing_asked_about(library: Library, topic: str) -> StoredThing | None:
    """`topic` is a question without its time words. It has to ask for the thing's place, and for nothing else."""
    asked = re.sub(r"^(?:(?:please|hey|ok|so|and),? )+", "", topic.lower().strip(" ?!."))
    for opening in _OPENINGS:
        if found := re.match(rf"{opening} (.+)", asked):
            for name in (found[1], re.sub(rf"{_ENDING}$", "", found[1])):
                if thing := library.things.named(plain_name(name)):
                    return thing
    return None


def with_sightings(
    answer: Answer, searcher: Searcher, question: str, now: datetime, on_step: Callable[[Step], None] | None
) -> Answer:
    """The answer as it is, unless the question is where a registered thing is."""
    library, inquiry = searcher.library, read_inquiry(question, (), now)
    # A name may hold a time word, as "night cream" does.
    if thing := thing_asked_about(library, inquiry.question):
        when = When(question)
    elif thing := thing_asked_about(library, inquiry.topic):
        when = with_real_meal_time(inquiry.when, library, now)
    else:
        return answer
    span = (Span() if when.hours else when.span).within(Span(end=inquiry.horizon))
    seen = (each for each in sightings(library, thing, span) if not when.hours or at_the_right_time(each.at, when, now))
    found = list(islice(seen, SIGHTINGS_CITED))
    moments = [as_moment(searcher, thing, each, span) for each in found]
    since = Span(moments[0].start.timestamp() if moments else Span().start).within(span)
    notes = _unsearched(searcher, thing, since)
    if isinstance(searcher, TracingSearcher):
        searcher.things.add(thing.key)
    if not found:
        return replace(answer, text=" ".join([answer.text, *notes]), notes=[*answer.notes, *notes])

    if is_uncertain(moments[0].time_source):
        notes.append(UNCERTAIN_TIME)
    occasion = found[0].span.widened(GAP_SECONDS)
    merged = _merged(answer, searcher, thing, moments, occasion, is_bounded=bool(when.phrase))
    notes = [note for note in notes if note not in merged.notes]
    step = Step(
        turn=answer.steps[-1].turn + 1 if answer.steps else 1,
        thought="It is a registered thing, so I look up where it was seen.",
        tool="things",
        arguments={"name": thing.name},
        observation=" ".join(f"Seen on {_when(each)}." for each in moments),
        move="answer",
    )
    if on_step:
        on_step(step)
    return replace(
        merged, text=" ".join([merged.text, *notes]), notes=[*merged.notes, *notes], steps=[*answer.steps, step]
    )


def _merged(
    answer: Answer,
    searcher: Searcher,
    thing: StoredThing,
    moments: Sequence[Moment],
    occasion: Span,
    *,
    is_bounded: bool,
) -> Answer:
    last, place = moments[0], place_of(moments[0])
    told = f"{'In that time, I' if is_bounded else 'I'} last saw your {thing.name} on {_when(last)}, in {place}."
    caveat = "It may have been moved since."
    shown = replace(
        answer,
        text=f"{told} {caveat}",
        found=True,
        reply="",
        confidence=0,
        evidence=[*moments],
        candidates=[],
        notes=[],
    )
    if not answer.evidence:
        return shown
    cited = answer.evidence[0]
    at, is_in_words = (cited.at or cited.start).timestamp(), _rests_on_words(searcher, cited)
    if answer.reply and is_in_words and at > occasion.end - GAP_SECONDS:
        return replace(answer, text=f"{answer.text} Before that, {told}", evidence=[*answer.evidence, *moments])
    if answer.reply and occasion.hides(at, at):
        return replace(answer, text=f"{answer.text} {told} {caveat}", evidence=[last, cited, *moments[1:]])
    if answer.reply:
        aside = (
            f"{'Later' if at > occasion.end else 'Earlier'}, on {_when(cited)}, the record suggests: {answer.reply}."
        )
    elif is_in_words and at > occasion.start:
        aside = f"On {_when(cited)} there is also this: {cited.text}"
    else:
        return shown
    return replace(shown, text=f"{shown.text} {aside}", evidence=[last, cited, *moments[1:]], notes=[aside])


def _rests_on_words(searcher: Searcher, moment: Moment) -> bool:
    span = Span(moment.start.timestamp(), moment.end.timestamp())
    lines = searcher.library.texts.within(span.widened(1e-3))
    return any(line.kind in ("speech", "caption") and line.text in moment.text for line in lines)


def _unsearched(searcher: Searcher, thing: StoredThing, span: Span) -> list[str]:
    things = searcher.library.things
    if not things.count_examples(thing.id):
        return [f"I have no picture of your {thing.name} left to search by; add one with 'scout things add'."]
    seconds = things.unsearched(thing.id, searcher.models.identity("things"), span)
    advice = f"is not yet searched for your {thing.name}; 'scout things search' does that."
    return [f"About {footage_in_words(seconds)} of footage {advice}"] if seconds else []


def _when(moment: Moment) -> str:
    return spoken(moment.at or moment.start)
