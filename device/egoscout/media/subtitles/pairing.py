"""Which video or audio file a subtitle file belongs to, going by their names."""

import os
import re
from functools import cache
from pathlib import Path

from egoscout.media.suffixes import AUDIO_SUFFIXES, SUBTITLE_SUFFIXES, VIDEO_SUFFIXES

_RECORDING_SUFFIXES = VIDEO_SUFFIXES + AUDIO_SUFFIXES
_FLAG = re.compile(
    r"forced|foreign|default|full|sdh|cc|hi|hoh|und|auto|generated|orig(inal)?|sub(title)?s?|captions?|transcript"
)
# These are also known by their own names, such as Deutsch. Loading every language's would take 100 MB.
_SELF_NAMED = "ar cs da de el es fi fr he hu it ja ko nl no pl pt ro ru sv tr uk zh"


def subtitled_stems(path: Path) -> list[Path]:
    """The paths, without a suffix, that the recording of these subtitles may have had. The closest is first."""
    stems = [path.with_suffix("")]
    while (ending := stems[-1].suffix.lower()) and (ending in _RECORDING_SUFFIXES or _is_tag(ending[1:])):
        stems.append(stems[-1].with_suffix(""))
    return stems


def subtitled_file(path: Path) -> Path | None:
    """The video or audio that a subtitle file belongs to."""
    if path.suffix.lower() not in SUBTITLE_SUFFIXES or not (others := recordings_named_like(path)):
        return None
    for stem in subtitled_stems(path):
        name = stem.name.lower()
        if matches := [other for other in others if name in (other.stem.lower(), other.name.lower())]:
            return min(matches, key=lambda other: (other.stem != stem.name, other.suffix.lower() in AUDIO_SUFFIXES))
    return None


def subtitles_of(path: Path) -> list[Path]:
    return [other for other in _beside(path, f"{path.stem}.", SUBTITLE_SUFFIXES) if subtitled_file(other) == path]


def recordings_named_like(path: Path) -> list[Path]:
    """The video and audio files whose stem, with a dot, begins this file's name."""
    alike = _beside(path, path.name.partition(".")[0] + ".", _RECORDING_SUFFIXES)
    return [other for other in alike if path.name.lower().startswith(f"{other.stem.lower()}.")]


def _beside(path: Path, opening: str, suffixes: tuple[str, ...]) -> list[Path]:
    opening, names = opening.lower(), os.listdir(path.parent)  # noqa: PTH208
    alike = (name for name in names if name.lower().startswith(opening) and name.lower().endswith(suffixes))
    return sorted(map(path.with_name, alike))


def _is_tag(text: str) -> bool:
    """Whether it names only a language and flags, as pt-BR, zh-Hans and "English (SDH)" do."""
    if not (words := [word for word in re.split(r"[-_ ,()\[\]]+", text) if word and not _FLAG.fullmatch(word)]):
        return bool(text)
    language_words, qualifiers = _language_words()
    is_named = words[0] in language_words or " ".join(words) in language_words
    return is_named and all(word in language_words or word in qualifiers for word in words[1:])


@cache
def _language_words() -> tuple[set[str], set[str]]:
    """The codes and names of languages, and those of the regions and scripts that may follow them."""
    from babel import Locale, localedata
    from babel.core import get_global

    english = Locale("en")
    # Nearly any three letters are some language's code, such as "new" and "old", so only those in wide use count.
    codes = {code for code in map(str, english.languages) if len(code) == 2 or localedata.exists(code)}
    names = {english.languages[code] for code in codes}
    names |= {Locale(code).languages[code] for code in _SELF_NAMED.split()}
    codes |= {alias for alias, code in get_global("language_aliases").items() if code in codes}
    qualifiers = {*english.territories, *english.territories.values(), *english.scripts, *english.scripts.values()}
    qualifiers |= {word for name in names for word in name.split()}
    return {word.lower() for word in codes | names}, {str(word).lower() for word in qualifiers}
