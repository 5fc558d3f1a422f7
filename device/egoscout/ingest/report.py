"""What became of each file in a run of indexing."""

from dataclasses import dataclass, field

CRASH_ADVICE = "Convert it to another format, or name it alone to 'scout index' to try again"
"""Ends the problem of a file that crashed or hung its reader, and so tells later runs to leave it alone."""


@dataclass
class IndexReport:
    """`indexed` and `unchanged` are paths. `failed` and `skipped` give each path its reason."""

    indexed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
