"""Putting a wearer's questions to the product, and keeping what its verifier was asked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timezone
from functools import cache, partial
from pathlib import Path

from egoscout import Answer, Memory
from egoscout.agent.answer.verifier import Chance, Claim, Features, HeadName, Heads, Setting, Verifier
from egoscout.agent.ask import Method, equip, pursue
from egoscout.agent.policies.planner import Planner, Strategy
from egoscout.agent.tools.toolset import Tools
from egoscout.config import IndexSettings, ModelSettings, ServerSettings, Settings
from egoscout.evaluation.questions import Question
from egoscout.models.cache import SMALL_READER
from egoscout.search.searcher import Searcher
from egoscout.time import Span
from verifier.fitting import Example
from verifier.labels import Truth
from verifier.remembered import RememberedModels
from verifier.wearers import Wearer

SETTINGS = Settings(
    timezone="UTC",
    models=ModelSettings(threads=1, reader=SMALL_READER),
    index=IndexSettings(captions_per_minute=0, readings_per_minute=0),
    server=ServerSettings(offload="never"),
)
EXACTLY_TIMED_GROUPS = ("diaries", "own", "conversations")
PICTURE_GROUPS = ("kitchens", "footage")
PICTURE_HEADS: tuple[HeadName, ...] = ("picture", "present", "colour", "day")


@dataclass(frozen=True)
class Asked:
    wearer: str
    truth: Truth
    answer: Answer
    examples: list[Example]
    is_yes_or_no: bool
    searched: list[float]
    """The times of the first three results of a plain search for a question on pictures."""


class _Recording(Verifier):
    def __init__(self, heads: Heads, setting: Callable[[], Setting]) -> None:
        super().__init__(heads, setting)
        self.weighed: dict[tuple[HeadName, Claim], Features] = {}

    def weigh(self, name: HeadName, features: Features, claim: Claim) -> Chance:
        self.weighed[name, claim] = features
        return super().weigh(name, features, claim)


@cache
def _models(work: Path) -> RememberedModels:
    return RememberedModels(SETTINGS, work / "calls.sqlite")


def index(work: Path, wearer: Wearer) -> None:
    with Memory.open(work / wearer.group / wearer.name, settings=SETTINGS) as memory:
        memory.index(wearer.sources)


def ask_all(work: Path, wearer: Wearer, heads: Heads, strategy: Strategy) -> list[Asked]:
    with Memory(work / wearer.group / wearer.name, SETTINGS, _models(work)) as memory:
        lines = memory.library.texts.within(Span()) if wearer.group in EXACTLY_TIMED_GROUPS else []
        texts = {line.start: line.text for line in lines}
        truths = (Truth(wearer.group, question, texts) for question in wearer.questions)
        return [_ask(memory, wearer, truth, heads, strategy) for truth in truths]


def _ask(memory: Memory, wearer: Wearer, truth: Truth, heads: Heads, strategy: Strategy) -> Asked:
    """Only the question's text, choices and time reach the agent."""
    question: Question = truth.question
    method, searcher = Method.configured(SETTINGS), Searcher(memory.library, memory.models)
    now, make_tools = (
        question.asked_at.astimezone(timezone.utc),
        partial(Tools, make_verifier=partial(_Recording, heads)),
    )
    toolbox = equip(searcher, question.text, question.choices, now, method, make_tools=make_tools)
    answer = pursue(Planner(strategy), toolbox, method)
    verifier, name = toolbox.tools.verifier, f"{wearer.group}/{wearer.name}/{question.id}"
    assert isinstance(verifier, _Recording)
    examples = [
        Example(
            head=head,
            setting=verifier.setting(),
            features=features,
            is_true=is_true,
            question=name,
            # The week's words hold nothing of what the footage shows.
            is_absent=question.is_absent or wearer.group == "mixed",
            fold=wearer.fold,
        )
        for (head, claim), features in verifier.weighed.items()
        # The mixed library's pictures are the footage's, and must not count twice.
        if not (wearer.group == "mixed" and head in PICTURE_HEADS)
        if (is_true := truth.label(head, claim)) is not None
    ]
    results = memory.search(question.text, before=now, limit=3) if wearer.group in PICTURE_GROUPS else []
    searched = [each.at.timestamp() for each in results if each.at]
    return Asked(wearer.name, replace(truth, lines={}), answer, examples, toolbox.inquiry.kind == "yes_no", searched)
