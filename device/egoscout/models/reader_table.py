"""The large readers from which `models.reader = 'auto'` picks, and what each needs of a machine."""

from dataclasses import dataclass

from egoscout.models.interfaces import Sight

PATIENCE_SECONDS = 30
"""The longest that one comparison may take. A question needs about two."""
# Qwen3-VL makes a token of every 32 by 32 pixels, and its vision tower costs about this much for each.
_TOKEN_SIDE, _TOWER_GIGAFLOPS = 32, 3
_PROMPT_TOKENS = 700


@dataclass(frozen=True)
class Entry:
    """`memory` covers the files and the context, in GB, as `download` covers the files."""

    source: str
    billions: float
    download: float
    memory: float
    sight: Sight

    def seconds(self, gigaflops: float) -> float:
        """An estimate of one comparison on a CPU that does this many operations a second."""
        picture_tokens = self.sight.frames * (self.sight.side / 2 / _TOKEN_SIDE) ** 2
        work = (picture_tokens + _PROMPT_TOKENS) * 2 * self.billions + picture_tokens * _TOWER_GIGAFLOPS
        return work / gigaflops


# Best first. All are under Apache-2.0, and converted by their makers.
QWEN_8B = Entry("Qwen/Qwen3-VL-8B-Instruct-GGUF:Q4_K_M", 8.2, download=6.2, memory=9, sight=Sight(20, 1024))
QWEN_4B = Entry("Qwen/Qwen3-VL-4B-Instruct-GGUF:Q4_K_M", 4.0, download=3.4, memory=6, sight=Sight(15, 896))
QWEN_2B = Entry("Qwen/Qwen3-VL-2B-Instruct-GGUF:Q4_K_M", 1.7, download=2.0, memory=3.5, sight=Sight(12, 768))
TABLE = (QWEN_8B, QWEN_4B, QWEN_2B)

ENDPOINT_SIGHT = QWEN_8B.sight
"""Where a server's context is too small for it, less is shown."""


@dataclass(frozen=True)
class Machine:
    """`gigabytes` is what a reader may take. `gigaflops` is None on a GPU, whose speed the self-test measures."""

    name: str
    gigabytes: float
    gigaflops: float | None = None

    def shortfall(self, entry: Entry) -> str:
        """Why it cannot run a reader. Empty if it can."""
        if entry.memory > self.gigabytes:
            return f"needs {entry.memory:g} GB, and {self.name} can spare {self.gigabytes:.1f}"
        if self.gigaflops and (seconds := entry.seconds(self.gigaflops)) > PATIENCE_SECONDS:
            return f"would take about {seconds:.0f} s a look on {self.name}, and the limit is {PATIENCE_SECONDS}"
        return ""


def sight_for_file(gigabytes: float) -> Sight:
    """A model that is not in the table is shown as much as the entry nearest to it in size."""
    return min(TABLE, key=lambda entry: abs(entry.download - gigabytes)).sight


def context_tokens(sight: Sight) -> int:
    """Room for square frames at 28 pixels a token, the finest of the common models, and for the words and reply."""
    return 3072 + sight.frames * round(sight.side / 2 / 28) ** 2
