"""Reading the wording of home life, and turning its templates into sentences."""

import random
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import tomli

_FIELD = re.compile(r"\{(\w+)\}")
_ALTERNATIVES = re.compile(r"\[([^\[\]]*)\]")
_SENTENCE_START = re.compile(r"(^|[.?!] )[a-z]")


@cache
def read_wording(name: str) -> dict[str, Any]:
    path = files("egoscout_training.households") / "wording" / f"home_{name}.toml"
    return tomli.loads(path.read_text(encoding="utf-8"))


def subjects_of(family: str) -> list[dict[str, str]]:
    """Each row of a family's table, by the names of its columns."""
    table = read_wording("subjects")[family]
    return [dict(zip(table["columns"], row.split(" ; "), strict=True)) for row in table["rows"].strip().splitlines()]


def draw_values(pool: str, chance: random.Random) -> dict[str, str]:
    """Four different values: `v1` is how the first is said, `v1_phrases` what a reply may call it, and so on."""
    fields = {}
    for number, value in enumerate(chance.sample(read_wording("subjects")["values"][pool].split("; "), 4), 1):
        said, _, phrases = value.strip().partition("=")
        fields[f"v{number}"], fields[f"v{number}_phrases"] = said, phrases or said
    return fields


def filled(template: str, fields: Mapping[str, str], chance: random.Random) -> str:
    """Fills each {field}, which may hold further fields, and picks one of each [this|that]."""
    while _FIELD.search(template):
        template = _FIELD.sub(lambda found: fields[found[1]], template)
    while _ALTERNATIVES.search(template):
        template = _ALTERNATIVES.sub(lambda found: chance.choice(found[1].split("|")), template)
    return template


def capitalised(text: str) -> str:
    return _SENTENCE_START.sub(lambda found: found[0].upper(), text)
