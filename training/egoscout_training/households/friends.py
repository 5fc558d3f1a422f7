"""Two friends who catch up in long chats over months, and questions about what each told the other."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta, tzinfo
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

import tomli

from egoscout.evaluation.questions import Question
from egoscout.time import Span
from egoscout_training.households.household import Household

_CHATS_A_DAY, _TOPICS_A_DAY, _TRAPS_A_DAY = 3, 4, 3
_FEWEST_TURNS, _MOST_TURNS, _FEWEST_WORDS = 14, 22, 15
_WORDS_A_SECOND = 2.6
# Of every 15 questions, so many come from each pool.
_QUESTIONS_A_DAY = {"fact": 4.2, "when": 2.3, "trap": 2.2, "inference": 3.0, "wrong friend": 2.5, "untold": 0.8}
_SLOT = re.compile(r"\[(.*?)\]")

Item = TypeVar("Item")


@dataclass
class _Turn:
    """`point` is what the turn is there to say. Without one it is small talk."""

    speaker: str
    point: str = ""
    role: str = "new subject"
    span: Span | None = None


@dataclass(frozen=True)
class _Draft:
    """A question whose turns have no times yet."""

    pool: str
    kind: str
    text: str
    answers: tuple[str, ...] = ()
    proof: tuple[_Turn, ...] = ()
    wrong: tuple[str, ...] = ()


@dataclass
class _Chat:
    start: datetime
    passages: list[list[_Turn]] = field(default_factory=list)


def invent_friends(seed: str, days: int, zone: tzinfo) -> Household:
    """The topics last for about eleven `days`. Beyond that there is more small talk, but no more questions."""
    friends = _Friends(random.Random(f"friends {seed}"), days, zone)
    drafts = friends.tell_stories()
    lines = [line for chat in friends.chats for line in friends.spoken_lines(chat)]
    asked_at = friends.chats[-1].start + timedelta(days=friends.chance.randint(8, 20))
    questions = [
        Question("", each.text, (), asked_at, None, _evidence(each), each.kind, each.answers, each.wrong)
        for each in _balanced(drafts, days, friends.chance)
    ]
    return Household(lines, questions)


class _Friends:
    def __init__(self, chance: random.Random, days: int, zone: tzinfo) -> None:
        self.chance, self.days = chance, days
        self.names: list[str] = chance.sample(_wording("talk")["names"], 2)
        self.chats = [_Chat(start) for start in _chat_starts(days * _CHATS_A_DAY, zone, chance)]

    def tell_stories(self) -> list[_Draft]:
        """Fills the chats. What proves an answer goes in first, and vague talk takes the room that is left."""
        traps = self._some(_wording("traps")["traps"], _TRAPS_A_DAY * self.days)
        topics = self._some(list(_wording("topics").values()), _TOPICS_A_DAY * self.days)
        # The last chat opens nothing, so that every story can be returned to.
        opening_chats = min(len(self.chats) - 1, len(topics))
        drafts: list[_Draft] = []
        opened = []
        for number, topic in enumerate(topics):
            teller, chat = self.names[number % 2], number * opening_chats // len(topics)
            drafts += self._open_topic(topic, teller, chat)
            opened.append((topic, teller, chat))
        for number, trap in enumerate(traps):
            drafts += self._set_trap(trap, self.chance.choice(self.names), number * opening_chats // len(traps))
        for topic, teller, chat in opened:
            drafts += self._drop_clue(topic, teller, chat)
        for revisit in range(2):
            for topic, teller, chat in opened:
                self._place([_Turn(teller, topic["vague"][revisit])], after=chat)
        return drafts

    def spoken_lines(self, chat: _Chat) -> Iterator[dict[str, Any]]:
        """Also gives each turn its span."""
        turns = self._alternating(chat.passages)
        for _ in range(self.chance.randint(_FEWEST_TURNS, _MOST_TURNS) - len(turns)):
            turns.append(_Turn(self._other(turns[-1].speaker)))
        at, was_asked_back = chat.start, False
        for number, turn in enumerate(turns):
            may_ask_back = 0 < number < len(turns) - 1 and turns[number + 1].role == "new subject"
            asks_back = may_ask_back and not was_asked_back and self.chance.random() < 0.4
            text = self._chatty(turn, _opener_list(turn, number, was_asked_back), asks_back)
            end = at + timedelta(seconds=round(len(text.split()) / _WORDS_A_SECOND))
            turn.span = Span(at.timestamp(), end.timestamp())
            yield {
                "start": at.isoformat(),
                "end": end.isoformat(),
                "kind": "speech",
                "text": text,
                "speaker": turn.speaker,
            }
            at, was_asked_back = end + timedelta(seconds=self.chance.randint(1, 3)), asks_back

    def _open_topic(self, topic: dict[str, Any], teller: str, chat: int) -> list[_Draft]:
        friend = self._other(teller)
        when, dates = self.chance.choice(_ways_to_say_when(self.chats[chat].start.date()))
        reply, reply_answers = self._filled(topic["reply"][1])
        aside, aside_answers = self._filled(topic["aside"][0])
        news = _Turn(teller, topic["news"][0].format(when=when).replace(" .", "."))
        replying, adding = _Turn(teller, reply, "reply"), _Turn(teller, aside, "same subject")
        asking, listening = _Turn(friend, topic["reply"][0], "question"), _Turn(friend, role="listening")
        if not self._fit([news, asking, replying, listening, adding], self.chats[chat]):
            return []
        told = [
            _Draft("when", "when", topic["news"][1], dates, (news,)),
            _Draft("fact", "fact", topic["reply"][2], reply_answers, (replying,)),
            _Draft("fact", "fact", topic["aside"][1], aside_answers, (adding,)),
        ]
        return [
            *(replace(each, text=each.text.format(who=teller)) for each in told),
            _Draft("wrong friend", "absent", self.chance.choice(told).text.format(who=friend)),
            _Draft("untold", "absent", topic["untold"].format(who=teller)),
        ]

    def _drop_clue(self, topic: dict[str, Any], teller: str, chat: int) -> list[_Draft]:
        clue, answers = self._filled(topic["clue"][0])
        turn = _Turn(teller, clue)
        if self._place([turn], after=chat) is None:
            return []
        return [_Draft("inference", "inference", topic["clue"][1].format(who=teller), answers, (turn,))]

    def _set_trap(self, trap: dict[str, Any], teller: str, chat: int) -> list[_Draft]:
        right, wrong = self.chance.sample(trap["values"], 2)
        first_speaker = self._other(teller) if trap["sort"] == "both" else teller
        earlier = _Turn(first_speaker, trap["earlier"].format(right=right, wrong=wrong))
        later = _Turn(teller, trap["later"].format(right=right))
        earlier_chat = self._place([earlier], after=chat - 1, reach=1)
        if earlier_chat is None or self._place([later], after=earlier_chat) is None:
            return []
        text = trap["question"].format(who=teller)
        if trap["sort"] == "joined":
            return [_Draft("inference", "inference", text, (right,), (earlier, later), (wrong,))]
        kind = "corrected" if trap["sort"] == "corrected" else "fact"
        return [_Draft("trap", kind, text, (right,), (later,), (wrong,))]

    def _place(self, passage: list[_Turn], after: int, reach: int = 4) -> int | None:
        """The number of the later chat that had room for it, if any. The next `reach` chats are tried first."""
        later = range(after + 1, len(self.chats))
        for number in (*self._some(list(later[:reach]), reach), *later[reach:]):
            if self._fit(passage, self.chats[number]):
                return number
        return None

    def _fit(self, passage: list[_Turn], chat: _Chat) -> bool:
        """Puts it where it needs the least small talk around it, unless the chat would grow too long."""
        places = self._some(list(range(len(chat.passages) + 1)), _MOST_TURNS)
        orders = ([*chat.passages[:place], passage, *chat.passages[place:]] for place in places)
        shortest = min(orders, key=lambda order: len(self._alternating(order)))
        if len(self._alternating(shortest)) > _MOST_TURNS:
            return False
        chat.passages = shortest
        return True

    def _alternating(self, passages: list[list[_Turn]]) -> list[_Turn]:
        turns = [_Turn(self._other(passages[0][0].speaker) if passages else self.names[0])]
        for passage in passages:
            if passage[0].speaker == turns[-1].speaker:
                turns.append(_Turn(self._other(passage[0].speaker)))
            turns += passage
        return turns

    def _chatty(self, turn: _Turn, openers: str, asks_back: bool) -> str:
        """The turn's point, wrapped in talk that carries no facts."""

        def phrase(sort: str) -> str:
            return str(self.chance.choice(_wording("talk")[sort])).format(friend=self._other(turn.speaker))

        if turn.role == "question":
            return f"{phrase(openers)} {phrase('before_a_question')} {turn.point}"
        point = turn.point or phrase("encouragements" if turn.role == "listening" else "small_talk")
        if turn.point and turn.role == "new subject":
            point = f"{phrase('changes_of_subject')} {_mid_sentence(point)}"
        text = f"{phrase(openers)} {point}"
        if asks_back:
            return f"{text} {phrase('questions_back')}"
        is_short = len(text.split()) < _FEWEST_WORDS
        return f"{text} {phrase('musings')}" if is_short or self.chance.random() < 0.4 else text

    def _filled(self, template: str) -> tuple[str, tuple[str, ...]]:
        """The line with one option in its slot, and the answers that this option makes right."""
        before, options, after = _SLOT.split(template)
        clue, _, accepted = self.chance.choice(options.split("|")).rpartition(">")
        answers = tuple(accepted.split("/"))
        return f"{before}{clue or answers[0]}{after}", answers

    def _other(self, name: str) -> str:
        return self.names[1 - self.names.index(name)]

    def _some(self, items: list[Item], most: int) -> list[Item]:
        return self.chance.sample(items, min(most, len(items)))


@cache
def _wording(name: str) -> dict[str, Any]:
    return tomli.loads((files("egoscout_training.households") / "wording" / f"friends_{name}.toml").read_text("utf-8"))


def _chat_starts(count: int, zone: tzinfo, chance: random.Random) -> Iterator[datetime]:
    day = datetime(2016, 1, 1, tzinfo=zone) + timedelta(days=chance.randrange(8 * 365))
    longest_gap = max(4, min(50, 300 // count))
    for _ in range(count):
        day += timedelta(days=chance.randint(longest_gap // 2, longest_gap))
        yield day + timedelta(seconds=chance.randrange(9 * 3600, 21 * 3600))


def _ways_to_say_when(said: date) -> list[tuple[str, tuple[str, ...]]]:
    """Each with the replies that are right: the calendar days, and the product's own wording."""

    def days_ago(*counts: int) -> tuple[str, ...]:
        return tuple((said - timedelta(days=count)).isoformat() for count in counts)

    before, weekday = f"before {said.day} {said:%B}", said.weekday()
    ways = [
        ("", days_ago(0)),
        ("yesterday", days_ago(1)),
        ("two days ago", days_ago(2)),
        ("last week", (f"week {before}", *days_ago(*range(weekday + 1, weekday + 8)))),
    ]
    # Later in the week, "last Friday" could mean either of two.
    return [*ways, ("last Friday", (f"Friday {before}", *days_ago(weekday + 3)))] if weekday < 4 else ways


def _opener_list(turn: _Turn, number: int, was_asked_back: bool) -> str:
    if number < 2:
        return ("greetings", "greetings_back")[number]
    if was_asked_back:
        return "answers_back"
    return {"reply": "before_a_reply", "same subject": "before_a_detail"}.get(turn.role, "reactions")


def _mid_sentence(text: str) -> str:
    return text if text.startswith(("I ", "Dad ", "Mum ")) else text[0].lower() + text[1:]


def _evidence(draft: _Draft) -> tuple[Span, ...]:
    return tuple(turn.span for turn in draft.proof if turn.span is not None)


def _balanced(drafts: list[_Draft], days: int, chance: random.Random) -> list[_Draft]:
    """The pools keep their shares even when the topics have run out."""
    days_of_topics = min(days, len(_wording("topics")) / _TOPICS_A_DAY)
    chosen: list[_Draft] = []
    for pool, rate in _QUESTIONS_A_DAY.items():
        members = [draft for draft in drafts if draft.pool == pool]
        chosen += chance.sample(members, min(len(members), round(rate * days_of_topics)))
    chance.shuffle(chosen)
    return chosen
