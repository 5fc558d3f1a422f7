"""`scout people` and `scout transcript`."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from egoscout.cli.common import json_option, open_memory, range_options, shared_options
from egoscout.cli.output import clipped, length, say, say_json, say_table

if TYPE_CHECKING:
    from egoscout.people.directory import People, Person, Voice

_FORMS = "list, name LABEL NAME, me LABEL or forget NAME"


@click.command()
@click.argument("words", nargs=-1, metavar="[list | name LABEL NAME | me LABEL | forget NAME]")
@range_options
@click.option("--limit", type=int, default=30, show_default=True, help="The most voices to list.")
@json_option
@shared_options
def people(words: tuple[str, ...], since: str | None, before: str | None, limit: int, as_json: bool) -> None:
    """List the voices that were heard, name one, mark your own, or forget a person.

    A name spreads to each voice that sounds the same, past and future. To mend a wrong one, name that voice again, or
    name it 'someone'. A LABEL is such as 'Voice 12' or just 12, or a name that is to be changed.
    """
    action, rest = (words[0].lower(), list(words[1:])) if words else ("list", [])
    if len(rest) > 1 and rest[0].lower() == "voice" and rest[1].isdigit():  # A label that was not quoted.
        rest[:2] = [" ".join(rest[:2])]
    least_words = {"list": 0, "name": 2, "me": 1, "forget": 1}
    if action not in least_words or len(rest) < least_words[action] or (action == "list" and rest):
        raise click.UsageError(f"Give {_FORMS}.")
    known = open_memory(needs_content=True).people
    if action == "list":
        named, voices = known.named(), known.voices(since, before, limit)
        say_json({"people": named, "voices": voices}) if as_json else _say_people(named, voices, limit)
    elif action == "forget":
        _forget(known, " ".join(rest), as_json)
    else:
        label, name = (" ".join(rest), "me") if action == "me" else _label_and_name(known, rest)
        person = known.name(label, name, progress=True)
        say_json(person) if as_json else say(_about(person) if person else "That voice now has no name.")


def _label_and_name(known: "People", words: list[str]) -> tuple[str, str]:
    """A label may be a name of several words that was not quoted."""
    names = {person.name.casefold() for person in known.named()}
    count = max((count for count in range(1, len(words)) if " ".join(words[:count]).casefold() in names), default=1)
    return " ".join(words[:count]), " ".join(words[count:])


def _forget(known: "People", name: str, as_json: bool) -> None:
    known.forget(name, progress=True)
    if as_json:
        say_json({"forgotten": name})
    else:
        say("The name and the voiceprint are erased. What was said stays; 'scout forget' erases that.")


def _about(person: "Person") -> str:
    recordings = f"{person.recordings} recording{'s' * (person.recordings != 1)}"
    lacking = "" if person.has_voiceprint else " There is no voiceprint, so the name does not spread."
    return f"{person.name}: {length(person.seconds)} of speech in {recordings}.{lacking}"


def _say_people(named: "list[Person]", voices: "list[Voice]", limit: int) -> None:
    for person in named:
        say(_about(person))
    if not voices:
        say("No voices have been told apart there. 'scout index FOLDER' does it, without --quick.")
        return
    rows = [
        [
            voice.label,
            (voice.name or "someone") + " (by sound)" * bool(voice.name and not voice.is_confirmed),
            length(voice.seconds),
            f"{voice.sample.at:%Y-%m-%d %H:%M:%S}",
            Path(voice.sample.path).name,
            clipped(voice.sample.text, 60),
        ]
        for voice in voices
    ]
    say_table([["label", "name", "spoke", "sample at", "in", "saying"], *rows])
    if len(voices) == limit:
        say("There may be earlier voices. Give --before, or a higher --limit.")
    if not any(person.is_owner for person in named):
        say("Mark your own voice with 'scout people me LABEL'. 'scout clip TIME' cuts a sample to listen to.")


@click.command()
@range_options
@click.option("--speaker", metavar="NAME", help="Only this person, or this voice's label.")
@json_option
@shared_options
def transcript(since: str | None, before: str | None, speaker: str | None, as_json: bool) -> None:
    """Print what was said, in order, with its speakers. A word that may be misheard is followed by (?)."""
    lines = open_memory(needs_content=True).transcript(since, before, speaker)
    if as_json:
        say_json(lines)
        return
    for day, own in groupby(lines, lambda line: line.start.date()):
        say(f"{day:%A %Y-%m-%d}")
        for line in own:
            say(f"{line.start:%H:%M:%S}  {line.speaker}: {line.marked_text}")
    if not lines:
        say("No speech of that speaker was recorded then." if speaker else "No speech was recorded then.", err=True)
