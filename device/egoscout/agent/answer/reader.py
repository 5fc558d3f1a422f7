"""From an exhibit to a draft. The reader words the reply, and the verifier says how likely it is to be right."""

import math
import re
from dataclasses import dataclass, replace
from datetime import datetime

from egoscout.agent.answer import wording
from egoscout.agent.answer.cues import Cues
from egoscout.agent.answer.exhibit import Exhibit
from egoscout.agent.answer.proof import is_by_a_known_voice, objection_to
from egoscout.agent.answer.verifier import NAMED, Chance, Claim, Features, HeadName, Verifier
from egoscout.agent.findings import Draft
from egoscout.agent.prompts import prompt
from egoscout.agent.question import clauses
from egoscout.agent.question.inquiry import Inquiry
from egoscout.agent.question.values import Value, values_in
from egoscout.models.interfaces import Reply
from egoscout.models.model_loader import Models
from egoscout.search.words import stem, stems, terms
from egoscout.store.texts import StoredLine

REFUSAL = "unanswerable"
ALTERNATIVES = 3
# Stands for a likelihood too small to be among the alternatives.
NEGLIGIBLE = -10.0


@dataclass(frozen=True)
class Reading:
    """`chance` is that this is the moment asked about, and `source` is the line on which the draft rests."""

    chance: Chance
    source: StoredLine
    draft: Draft | None


class Drafter:
    def __init__(self, models: Models, inquiry: Inquiry, cues: Cues, verifier: Verifier) -> None:
        self._models, self._inquiry, self._cues, self._verifier = models, inquiry, cues, verifier

    def read(self, exhibit: Exhibit, listed: Features, chance: Chance) -> Reading:
        """`listed` and `chance` are what was known of the line before."""
        if self._inquiry.kind in ("yes_no", "count"):
            return Reading(chance, exhibit.line, self.judge(exhibit, listed))
        if self._inquiry.kind == "when":
            source, reply, read = exhibit.line, *self._date(exhibit)
        else:
            source, reply, read = self._extract(exhibit)
        features = {**listed, **read, **self._likeness(exhibit)}
        watched = chance if chance == NAMED else self._verifier.weigh("watched", features, Claim(exhibit.line.start))
        if chance == NAMED and self._inquiry.kind == "when":
            return Reading(chance, source, Draft(reply, chance))
        if not reply or objection_to(self._cues.statement(exhibit, source), self._inquiry, self._cues.speakers):
            return Reading(watched, exhibit.line, None)
        return Reading(
            watched, source, Draft(reply, self._verifier.weigh("reply", features, Claim(source.start, reply)))
        )

    def judge(self, exhibit: Exhibit, listed: Features) -> Draft | None:
        """Grammar says which of Yes and No a line could prove, and the verifier whether it does."""
        statement = self._cues.statement(exhibit, exhibit.line)
        agreement = self._cues.state_agreement(statement.clause)
        is_undone = agreement < 0 and statement.mood == "fact" and self._inquiry.is_about_a_state
        if (agreement < 0 and not is_undone) or not is_by_a_known_voice(statement, self._inquiry):
            return None
        if self._cues.names_another_of_its_kind(exhibit.text):
            return None
        head: HeadName = "no" if is_undone or statement.mood == "denial" else "yes"
        features = {
            **listed,
            **self._entailment(exhibit),
            **self._likeness(exhibit),
            "sets the state": agreement != 0,
            "state not named": self._inquiry.state is not None and agreement == 0,
            "words in the clause": self._cues.coverage(statement.clause),
            "says no": clauses.opens_with_no(exhibit.line.text),
            "negation elsewhere": head == "yes" and clauses.has_negation(exhibit.line.text),
        }
        reply = head.capitalize()
        return Draft(reply, self._verifier.weigh(head, features, Claim(exhibit.line.start, reply)))

    def reread(self, later: StoredLine, earlier: Draft, follows: Features) -> Draft | None:
        """What a later line makes of the answer. It often names the old one too, which a small reader would repeat."""
        text = wording.without_retracted(later.text, self._inquiry, earlier.reply)
        sorts = self._inquiry.wanted or values_in(earlier.reply)
        reply, read = self._best_reply(replace(later, text=text).said, sorts)
        if not reply or wording.is_same(reply, earlier.reply):
            return None
        reply = self._worded(reply, later)
        vectors = self._models.text.embed_texts([reply, earlier.reply])
        features = {**follows, **read, "like the old reply": float(vectors[0] @ vectors[1])}
        return Draft(reply, self._verifier.weigh("replaces", features, Claim(later.start, reply, earlier.reply)))

    def pick(self, exhibit: Exhibit) -> tuple[float, ...]:
        """The reader's belief in each choice. They are listed in sorted order, so the user's order cannot matter."""
        inquiry = self._inquiry
        options = "\n".join(f"- {choice}" for choice in sorted(set(inquiry.choices)))
        replies = self._replies("choose", exhibit.text, question=inquiry.question, options=options)
        return tuple(
            sum(math.exp(reply.likelihood) * wording.likeness(reply.text, choice) ** 2 for reply in replies)
            for choice in inquiry.choices
        )

    def _extract(self, exhibit: Exhibit) -> tuple[StoredLine, str, Features]:
        text = wording.without_retracted(exhibit.text, self._inquiry)
        reply, features = self._best_reply(text, self._inquiry.wanted)
        source = exhibit.source_of(reply)
        statement = self._cues.statement(exhibit, source)
        sentence = next((each for each in clauses.sentences(source.text) if reply.lower() in each.lower()), source.text)
        of_source = {f"source: {name}": value for name, value in self._cues.of_statement(statement).items()}
        return source, self._worded(reply, source), {
            **features,
            **of_source,
            "from the line": source == exhibit.line,
            "from a line before": source.start < exhibit.line.start,
            "from a question": sentence.endswith("?"),
            "words in the sentence": self._cues.coverage(sentence),
            "words in the source": self._cues.coverage(f"{exhibit.lead_in_to(source)} {source.text}"),
        }  # fmt: skip

    def _best_reply(self, text: str, sorts: frozenset[Value] | set[Value]) -> tuple[str, Features]:
        """The likeliest reply that says something new, of a wanted sort if there is one."""
        replies = self._replies("read", text, question=self._inquiry.topic)
        refusal = next((reply.likelihood for reply in replies if reply.text.lower() == REFUSAL), NEGLIGIBLE)
        asked = stems(self._inquiry.question)
        offered = [replace(reply, text=wording.restored(reply.text, text)) for reply in replies]
        offered = [reply for reply in offered if reply.text and reply.text.lower() not in (REFUSAL, "yes", "no")]
        offered = [each for each in offered if wording.is_grounded(each.text, text)]
        offered = [each for each in offered if not wording.is_ruled_out(each.text, text)]
        offered = [each for each in offered if wording.can_answer(each.text, self._inquiry)]
        offered.sort(key=lambda reply: (not sorts & values_in(reply.text), stems(reply.text) <= asked))
        best = offered[0] if offered else Reply("", NEGLIGIBLE)
        words, likelihood = stems(best.text), max(best.likelihood, NEGLIGIBLE)
        agreeing = sum(math.exp(other.likelihood) * wording.likeness(best.text, other.text) for other in offered)
        return best.text, {
            "likelihood": likelihood,
            "likelihood a word": likelihood / (len(best.text.split()) + 1),
            "belief": agreeing,
            "refusal": max(refusal, NEGLIGIBLE),
            "refusal's share": math.exp(refusal),
            "reply's length": math.log1p(len(best.text.split())),
            "repeats the question": len(words & asked) / len(words) if words else 1,
            "not in the exhibit": len(words - stems(text)) / len(words) if words else 0,
            "of the wanted sort": bool(sorts & values_in(best.text)),
            "of another sort": bool(sorts) and not sorts & values_in(best.text),
            "asks where": self._inquiry.kind == "where",
            "asks why or how": bool(re.match(r"(?i)why|how (did|do|was|is|has)", self._inquiry.question)),
        }

    def _date(self, exhibit: Exhibit) -> tuple[str, Features]:
        """The time of an event is the line's own or the one that it names, so the reader only checks the event."""
        line = exhibit.line
        reply, is_told = wording.time_of_event(line, self._cues.statement(exhibit, line).clause, self._inquiry)
        features = {f"event: {name}": value for name, value in self._entailment(exhibit).items()}
        return reply, {**features, "event": 1, "event's time is told": is_told}

    def _entailment(self, exhibit: Exhibit) -> Features:
        # The wearer's own words need no label, and read better without one.
        is_own = self._cues.statement(exhibit, exhibit.line).voice == {"i"}
        text = f"{exhibit.lead_in_to(exhibit.line)} {exhibit.line.text if is_own else exhibit.line.said}".strip()
        asked = self._prompt("judge", text, question=self._inquiry.as_yes_or_no)
        yes, unknown, no = self._models.reader.weigh(asked, ["yes", "it", "no"])
        return {"yes over no": yes - no, "yes over unknown": yes - unknown, "yes's share": math.exp(yes)}

    def _likeness(self, exhibit: Exhibit) -> Features:
        """Word by word, since a sentence on a wallet is much like one on a passport, but the two words are not."""
        asked, given = self._cues.words, list(dict.fromkeys(terms(exhibit.text)))
        if not (asked and given):
            return {}
        vectors, present = self._models.text.embed_texts([*asked, *given]), stems(exhibit.text)
        nearest = (vectors[: len(asked)] @ vectors[len(asked) :].T).max(axis=1)
        likeness = {word: 1 if stem(word) in present else float(own) for word, own in zip(asked, nearest, strict=True)}
        return {
            "thing's likeness": min((likeness.get(words[-1], 1) for words in self._cues.things), default=1),
            "least likeness": min(likeness.values()),
            "mean likeness": sum(likeness.values()) / len(likeness),
        }

    def _worded(self, reply: str, source: StoredLine) -> str:
        is_own = self._cues.statement(Exhibit(source, (source,)), source).voice == {"i"}
        said = datetime.fromtimestamp(source.start, self._inquiry.now.tzinfo)
        return wording.finished(reply, source.text, self._inquiry, said, is_own=is_own)

    def _replies(self, name: str, text: str, **values: str) -> list[Reply]:
        return self._models.reader.replies(self._prompt(name, text, **values), ALTERNATIVES)

    def _prompt(self, name: str, text: str, **values: str) -> str:
        return prompt(name, exhibit=text[: self._models.reader.context_characters], **values)
