"""SRT and WebVTT subtitles, and the recording that they belong to."""

from egoscout.media.subtitles.pairing import subtitled_file, subtitled_stems, subtitles_of
from egoscout.media.subtitles.reading import read_subtitles, remarks_on_subtitles

__all__ = ["read_subtitles", "remarks_on_subtitles", "subtitled_file", "subtitled_stems", "subtitles_of"]
