"""From what a device sent to what a model may be given. Nothing here takes a path or a URL."""

import base64
import io
import re
from collections.abc import Sequence

import numpy as np
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from egoscout.agent import decisions, turns
from egoscout.arrays import Floats, Picture
from egoscout.models.interfaces import Message
from egoscout.models.offload import wire
from egoscout.models.offload.packing import unpack_sound
from egoscout.models.offload.wire import MAX_PIXELS, MAX_SIDE, MAX_SOUND_SECONDS, MIN_SIDE, SAMPLE_RATE
from egoscout_server.refusals import RefusedError

_HEAD, _, _TAIL = turns.grammar([], []).partition(")\n")
_LITERAL = r'"(?:[ !#-\[\]-~]|\\["\\]){1,200}"'
_TURN_GRAMMAR = re.compile(rf"{re.escape(_HEAD)}(?: \| {_LITERAL}){{0,1000}}\)\n{re.escape(_TAIL)}")
_OPENING, _, _RULES = decisions.grammar([], may_search=False).partition(")\n")
_MOVE = r'(?:"[a-z]+(?: #[0-9]{1,4})?"|"search " words)'
_DECISION_GRAMMAR = re.compile(rf"{re.escape(_OPENING)}{_MOVE}(?: \| {_MOVE}){{0,1000}}\)\n{re.escape(_RULES)}")


def read_pictures(packed: Sequence[str]) -> list[Picture]:
    """Sizes are read from the headers, so that too many pixels are refused before any is decoded."""
    try:
        images = [_opened(base64.b64decode(each, validate=True)) for each in packed]
        if any(max(image.size) > MAX_SIDE for image in images):
            raise RefusedError("too_large", f"A picture has a side of over {MAX_SIDE:,} pixels.")
        if sum(image.width * image.height for image in images) > MAX_PIXELS:
            raise RefusedError("too_large", f"The pictures have over {MAX_PIXELS:,} pixels in all.")
        if any(min(image.size) < MIN_SIDE for image in images):
            raise RefusedError("invalid", f"A picture has a side of under {MIN_SIDE} pixels.")
        return [np.asarray(image.convert("RGB")) for image in images]
    except RefusedError:
        raise
    except Exception:  # Pillow's errors for a damaged file share no narrower base.
        raise RefusedError("invalid", "A picture is not a whole JPEG or PNG file in base64.") from None


def _opened(content: bytes) -> ImageFile:
    return (PngImageFile if content.startswith(b"\x89PNG") else JpegImageFile)(io.BytesIO(content))


def read_sound(sound: bytes) -> Floats:
    if len(sound) > 2 * SAMPLE_RATE * MAX_SOUND_SECONDS:
        raise RefusedError("too_large", f"The sound is over {MAX_SOUND_SECONDS} s long.")
    if not sound or len(sound) % 2:
        raise RefusedError("invalid", "The sound is not 16-bit samples.")
    return unpack_sound(sound)


def read_messages(said: Sequence[wire.Said]) -> list[Message]:
    if sum(len(each.content) for each in said) > wire.MAX_CONVERSATION_CHARACTERS:
        raise RefusedError("too_large", f"The conversation is over {wire.MAX_CONVERSATION_CHARACTERS:,} characters.")
    return [Message(each.role, each.content) for each in said]


def check_grammar(grammar: str | None) -> None:
    """llama.cpp prints a grammar that it cannot read, and some that it can read end the process."""
    if grammar is not None and not (_TURN_GRAMMAR.fullmatch(grammar) or _DECISION_GRAMMAR.fullmatch(grammar)):
        raise RefusedError("invalid", "The grammar is not one that the agent writes for a turn.")
