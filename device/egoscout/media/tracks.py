"""How long a file's picture and sound last, and which of its tracks are left out."""

from pathlib import Path

import av

from egoscout.media import container as media


def length_of(path: Path) -> float:
    """The seconds that a video or audio file lasts."""
    with media.open_media(path) as container:
        if container.duration:
            return container.duration / av.time_base
        # A recorder that was cut off, or that streams, never wrote the length.
        stamps = (float(p.pts * p.time_base) for p in container.demux() if p.pts is not None and p.time_base)
        return max(stamps, default=0.0) - media.origin(container)


def remarks_on(path: Path) -> tuple[str, ...]:
    """A clause for each part of a video or audio file that is not indexed."""
    with media.open_media(path) as container:
        if container.streams.audio and not media.audio_stream(container):
            return ("its sound cannot be decoded, so it has no speech. Convert its sound to AAC",)
    return ()
