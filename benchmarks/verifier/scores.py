"""The figures of a run, for each group of wearers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from egoscout.agent.answer.render import in_words
from egoscout.evaluation.replies import begins_with, grade, token_f1
from egoscout.evaluation.report import figure_of
from verifier.asking import PICTURE_GROUPS, Asked

Score = tuple[str, float]


def print_scores(asked: Sequence[Asked]) -> None:
    values: dict[tuple[str, str], list[float]] = defaultdict(list)
    for each in asked:
        for measure, value in _scores(each):
            values[each.truth.group, measure].append(float(value))
    for (group, measure), own in sorted(values.items()):
        print(f"{group:14}{measure:44}{figure_of('', '', measure, own)!s:18} {sum(own):.0f} of {len(own)}")


def _scores(asked: Asked) -> Iterator[Score]:
    question, answer = asked.truth.question, asked.answer
    if asked.truth.is_a_list:
        yield from _of_a_list(asked)
    elif question.choices:
        yield "choices: right", answer.choice == question.answer
        yield "choices: stated", bool(answer.reply)
        if answer.reply:
            yield "choices: stated, and right", answer.choice == question.answer
    else:
        yield from _of_the_moment(asked)
        if question.answers is not None or question.is_absent:
            yield from _of_the_reply(asked)


def _of_the_moment(asked: Asked) -> Iterator[Score]:
    question, answer = asked.truth.question, asked.answer
    if question.is_absent:
        yield "no answer: no reply", not answer.reply
        yield "no answer: not found", not answer.found
    elif question.evidence:
        hits = [question.is_hit(moment.at.timestamp()) for moment in answer.evidence if moment.at]
        yield "answerable: found", answer.found
        yield "answerable: stated", bool(answer.reply)
        yield "answerable: first citation hits", any(hits[:1])
        yield "answerable: a citation hits", any(hits)
        shown = answer.evidence + answer.candidates
        yield (
            "answerable: among the three shown",
            any(question.is_hit(each.at.timestamp()) for each in shown[:3] if each.at),
        )
        if asked.truth.group in PICTURE_GROUPS:
            yield "answerable: right", asked.truth.is_right(answer.reply)
            yield (
                "answerable: first shown hits",
                any(question.is_hit(each.at.timestamp()) for each in shown[:1] if each.at),
            )
            yield "search alone: first hits", any(map(question.is_hit, asked.searched[:1]))
            yield "search alone: among three", any(map(question.is_hit, asked.searched))


def _of_the_reply(asked: Asked) -> Iterator[Score]:
    question, answer = asked.truth.question, asked.answer
    if asked.truth.group != "conversations":
        yield from ((f"replies: {name}", grade(question, answer.reply) == name) for name in ("right", "wrong"))
    elif question.answers:
        yield "F1", token_f1(answer.reply, question.answers)
    if question.answers == ("no",) or (question.is_absent and asked.is_yes_or_no):
        yield "Yes to what was not so", begins_with(answer.reply, "yes")
    if answer.reply:
        is_right = asked.truth.is_right(answer.reply) or grade(question, answer.reply) == "right"
        yield "stated: right", is_right
        yield f"stated with {in_words(answer.confidence)} confidence: right", is_right


def _of_a_list(asked: Asked) -> Iterator[Score]:
    question, answer = asked.truth.question, asked.answer
    if question.kind == "count":
        yield "count: exact", grade(question, answer.reply.partition(":")[0]) == "right"
        return
    cited = [moment.at.timestamp() for moment in answer.evidence if moment.at and answer.reply]
    if question.kind == "visitors":
        named, wanted = set(filter(None, answer.reply.split(", "))), set(question.answers or ())
        yield from (("visitors: items that belong", name in wanted) for name in named)
        yield from (("visitors: items found", name in named) for name in wanted)
        return
    yield from ((f"{question.kind}: items that belong", question.is_hit(at)) for at in cited)
    for span in question.evidence:
        yield f"{question.kind}: items found", any(span.widened(15).start <= at <= span.end + 15 for at in cited)
