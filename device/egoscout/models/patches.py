"""What the search for things may ask of a model."""

from typing import Protocol

from egoscout.arrays import Floats, Picture
from egoscout.models.interfaces import Backend

PATCH_SIDE = 14


class PatchEmbedder(Backend, Protocol):
    def embed_patches(self, picture: Picture) -> Floats:
        """One unit vector for each patch of `PATCH_SIDE` pixels, by row and column."""
