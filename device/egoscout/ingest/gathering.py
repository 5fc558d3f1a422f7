"""Keeping up the indexes that make a large library quick to search. A search is right without them, only slower."""

import logging
from collections.abc import Iterator

from egoscout.models.model_loader import Models
from egoscout.store.library import Library
from egoscout.store.vectors import image_space, text_space

log = logging.getLogger(__name__)

PAGES_PER_UNIT, STEPS_BEFORE_A_NOTE = 64, 4
# A shard with fewer of its blocks left spends a search's codes on nothing.
LEAST_SHARE_LEFT = 0.75


def gather(library: Library, models: Models) -> Iterator[float]:
    """Yields after each small transaction, and not at all where there is nothing to do."""
    shards, key_pages = library.vectors.shards, library.texts.key_pages
    pages = key_pages.missing()
    for first in range(0, len(pages), PAGES_PER_UNIT):
        with library.transaction():
            key_pages.fill(pages[first : first + PAGES_PER_UNIT])
        yield 0
    if worn := shards.worn(LEAST_SHARE_LEFT):
        with library.transaction():
            shards.dissolve(worn)
    for space in (text_space(models.identity("text")), image_space(models.identity("image"))):
        while draft := shards.draft(space):
            with library.transaction():
                is_stored = shards.add(draft)
            if not is_stored:  # Another indexer is at work on those blocks, and will gather them when it is done.
                break
            yield 0


def gather_all(library: Library, models: Models, *, shown: bool = False) -> None:
    for steps, _ in enumerate(gather(library, models)):
        if shown and steps == STEPS_BEFORE_A_NOTE:
            log.warning("Building the search index. A year of footage takes a few minutes, once.")
