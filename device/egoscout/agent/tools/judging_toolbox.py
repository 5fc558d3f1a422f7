"""The toolbox of turn format 2. Its observations pass no verdict: they give words, drafts and chances to be judged.

#1 62 3h Mum: The church hall in Peckham.         a result: its chance of being the moment in percent, age and words
#5 71 3h Mum: The church hall in Peckham.         the same once it is read,
= Peckham 58                                      with the reader's draft, and the chance that stating it is right
"""

from collections.abc import Sequence
from string import ascii_uppercase

from egoscout.agent.answer import trusting
from egoscout.agent.answer.combine import Conclusion
from egoscout.agent.findings import Finding
from egoscout.agent.question import clauses
from egoscout.agent.tools.arguments import Clock, Request
from egoscout.agent.tools.toolbox import Toolbox
from egoscout.agent.tools.toolset import Tools
from egoscout.agent.turns import cited, inert
from egoscout.search.words import stems
from egoscout.store.texts import with_a_speaker

FIRST_RESULTS, FURTHER_RESULTS = 4, 2
LISTED_CHARACTERS, READ_CHARACTERS, DRAFT_CHARACTERS, SPEAKER_CHARACTERS = 48, 110, 40, 20


class JudgingToolbox(Toolbox):
    def __init__(self, tools: Tools, names: Sequence[str], clock: Clock) -> None:
        super().__init__(tools, names, clock, brief=True)
        self._unlisted: list[Finding] = []

    def if_trusted(self, finding: Finding) -> Conclusion:
        if not self.inquiry.choices:
            return trusting.if_trusted(finding, self.case, self.inquiry, self.tools.verifier)
        index, chance = self._likeliest_choice()
        return trusting.if_chosen(finding, self.case, self.inquiry.choices[index], chance)

    def is_overtaken(self, finding: Finding) -> bool:
        """Whether a later look has found another reply since, which is likelier. The latest word wins."""
        own = self.if_trusted(finding)
        since = (self.if_trusted(each) for each in self.case.later_than(finding.lead) if each.hit.at > finding.hit.at)
        return any(other.reply != own.reply and other.confidence > own.confidence for other in since)

    def concluded(self, said: str) -> tuple[str | None, Conclusion]:
        """The letter of a choice, if only as a guess, and what follows from the policy's last word and no more."""
        letter = ascii_uppercase[self._likeliest_choice()[0]] if self.inquiry.choices else None
        if not (finding := next(filter(None, map(self.case.get, cited(said))), None)):
            return letter, Conclusion()
        return letter, self.if_trusted(finding) if said.startswith("trust") else trusting.if_shown(finding, self.case)

    def _likeliest_choice(self) -> tuple[int, float]:
        return trusting.likeliest_choice([*self.case.leads(), *self._unlisted], self.inquiry, self.tools.verifier)

    def _kept(self, found: list[Finding], request: Request) -> list[Finding]:
        """A search lists only what is new. Results that it has no room for still vote among choices."""
        if not all(finding.depth == "listed" for finding in found):
            return found
        if not self.case.findings:
            self._unlisted = found[FIRST_RESULTS:]
            return found[:FIRST_RESULTS]
        return [finding for finding in found if not self.case.holds(finding)][:FURTHER_RESULTS]

    def _text(self, findings: Sequence[Finding], request: Request) -> str:
        if self.inquiry.kind != "yes_no":
            # A later line with nothing to state only lowers the anchor's chance, which the last line tells.
            findings = [each for each in findings if each.depth != "later" or self.if_trusted(each).reply]
        lines = [line for finding in findings for line in self._lines_of(finding)] or ["Nothing."]
        if (anchor := request.parent) and request.part == "later":
            lines.append(f"Now #{anchor.handle} {_percent(self.if_trusted(anchor).confidence)}")
        return "\n".join(lines)

    def _lines_of(self, finding: Finding) -> list[str]:
        head = f"#{finding.handle} {_percent(self._chance_of(finding))} {self.clock.show_briefly(finding.hit.at)}"
        if finding.depth == "listed":
            return [f"{head} {_words_of(finding, self.inquiry.topic, LISTED_CHARACTERS)}"]
        stated = self.if_trusted(finding)
        reply = finding.draft.reply if finding.draft else stated.reply
        draft = f"= {_plain(reply)[:DRAFT_CHARACTERS]} {_percent(stated.confidence)}" if reply else "= cannot tell"
        return [f"{head} {_words_of(finding, f'{reply} {self.inquiry.topic}', READ_CHARACTERS)}", draft]

    def _chance_of(self, finding: Finding) -> float:
        """Many frames may show a thing, each unlikely to be the very moment. So the likeliest has the chance that the
        footage shows the thing at all, and the others have less in proportion."""
        if "present" not in finding.features:
            return finding.chance.probability
        likeliest = max(each.chance.probability for each in self.case.findings if each.is_seen)
        return finding.features["present"] * finding.chance.probability / (likeliest or 1)


def _percent(probability: float) -> str:
    """Always two digits, so that the first alone says most."""
    return f"{min(int(100 * probability), 99):02}"


def _plain(text: str) -> str:
    return " ".join(inert(text).split())


def _words_of(finding: Finding, about: str, room: int) -> str:
    if not (line := finding.line):
        return f"In view {_plain(finding.text)[:room]}".rstrip()
    speaker = with_a_speaker(line).speaker if line.kind == "speech" else None
    excerpt = _excerpt(_plain(line.text), stems(about), room)
    return f"{_plain(speaker)[:SPEAKER_CHARACTERS]}: {excerpt}" if speaker else excerpt


def _excerpt(text: str, wanted: frozenset[str] | set[str], room: int) -> str:
    """From the sentence that has most of the wanted words, and from no earlier than shows the first of them."""
    if len(text) <= room:
        return text
    sentences = clauses.sentences(text)
    best = max(range(len(sentences)), key=lambda index: len(stems(sentences[index]) & wanted))
    words = " ".join(sentences[best:]).split()
    first = next((index for index, word in enumerate(words) if stems(word) & wanted), 0)
    start = next(index for index in range(first + 1) if len(" ".join(words[index:first])) <= room // 2)
    cut = " ".join(words[start:])
    return cut if len(cut) <= room else cut[:room].rsplit(" ", 1)[0]
