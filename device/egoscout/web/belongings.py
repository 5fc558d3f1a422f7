"""The owner's things: adding them, where they were seen, and forgetting them."""

import io
from typing import Annotated

from fastapi import Query, Response
from PIL import Image

from egoscout import Memory, Moment
from egoscout.errors import InputError, UnreadableFileError
from egoscout.media.pictures import read_photo
from egoscout.media.probe import MAX_PIXELS
from egoscout.things.catalogue import Thing
from egoscout.things.pictures import checked_box
from egoscout.web.reading import Photo
from egoscout.web.seeker import Seeker
from egoscout.web.shapes import BoxedThing, ListedThing, WrongSighting

SIGHTINGS = 10
# A small thing in a large photo keeps its detail.
UNCUT_SIDE = 3072


class Belongings:
    """A change returns at once, and the footage is searched afterwards."""

    def __init__(self, seeker: Seeker) -> None:
        self._seeker = seeker

    def things(self, memory: Memory) -> list[ListedThing]:
        """Each thing, by name, with its last sighting."""
        has_work, trouble = self._seeker.has_work(memory.outline()), self._seeker.trouble
        return [
            ListedThing(
                **vars(thing), is_searching=is_due and has_work and not trouble, trouble=trouble if is_due else None
            )
            for thing in memory.things.list()
            for is_due in [thing.unsearched_seconds > 0]
        ]

    def add_thing(self, memory: Memory, asked: BoxedThing) -> Thing:
        """Adds a thing from a box on a frame. A name that is in use gets one more example."""
        return self._sought(
            memory.things.add_from_frame(asked.name, asked.recording_id, asked.offset, asked.box, wait=False)
        )

    def add_thing_from_photo(
        self,
        memory: Memory,
        photo: Photo,
        name: str,
        box: Annotated[
            str | None, Query(description="Left,top,right,bottom, as fractions of the upright photo.")
        ] = None,
    ) -> Thing:
        """Adds a thing from the photo that is the body. A name that is in use gets one more example."""
        return self._sought(memory.things.add(name, photo if box is None else _cut(photo, box), wait=False))

    def reject_sighting(self, memory: Memory, asked: WrongSighting) -> Thing:
        """Removes a sighting, and in time those that look the same."""
        return self._sought(memory.things.not_this(asked.name, asked.recording_id, asked.offset, wait=False))

    def _sought(self, thing: Thing) -> Thing:
        self._seeker.wake()
        return thing


def sightings(memory: Memory, name: str, before: str | None = None, limit: int = SIGHTINGS) -> list[Moment]:
    """Where a thing was seen, latest first, each with its `box`."""
    return memory.things.where(name, before, limit)


def thing_picture(memory: Memory, name: str) -> Response:
    """A small picture of a thing's first example."""
    return Response(memory.things.picture(name), media_type="image/jpeg")


def forget_thing(memory: Memory, name: str) -> None:
    """Erases a thing's name, pictures, sightings and saved answers for good. The footage remains."""
    memory.things.forget(name)


def _cut(photo: bytes, box: str) -> bytes:
    left, top, right, bottom = checked_box(box.split(","))
    try:
        whole = Image.fromarray(read_photo(photo, UNCUT_SIDE, MAX_PIXELS))
    except UnreadableFileError as error:
        raise InputError(f"Cannot use that photo: {error}.") from error
    x, y = int(left * whole.width), int(top * whole.height)
    part = whole.crop((x, y, max(round(right * whole.width), x + 1), max(round(bottom * whole.height), y + 1)))
    part.save(encoded := io.BytesIO(), "PNG", compress_level=1)
    return encoded.getvalue()
