"""Progress bars, on standard error."""

import sys
from typing import NoReturn

from tqdm import tqdm


def progress_bar(label: str, seconds: float, *, shown: bool) -> "tqdm[NoReturn]":
    """A bar over seconds of recorded time, or any other amount. In a log file it is redrawn seldom."""
    return tqdm(
        desc=label,
        total=max(seconds, 1e-3),
        disable=not shown,
        mininterval=0.5 if sys.stderr.isatty() else 30,
        bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}",
    )
