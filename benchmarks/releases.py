"""Running this checkout and an earlier commit side by side, so that a comparison is of one machine at one time."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import click
import platformdirs
from measure import Cost, timed

CHECKOUT = Path(__file__).parents[1]
SOURCE_ROOTS = ("device", "export")


@dataclass(frozen=True)
class Release:
    name: str
    folder: Path

    @property
    def environment(self) -> dict[str, str]:
        """An earlier commit prepares models of its own, and reads the settings file that it came with."""
        own = {
            "PYTHONPATH": os.pathsep.join(str(self.folder / root) for root in SOURCE_ROOTS),
            "SCOUT_CONFIG": str(self.folder / "config.toml"),
        }
        if self.folder != CHECKOUT:
            own["SCOUT_MODELS__CACHE"] = str(self.folder / "models")
        return os.environ | own

    def scout(self, *arguments: object) -> Cost:
        return timed(["-m", "egoscout", *arguments], self.environment)

    def python(self, *arguments: object) -> str:
        """What a program prints when it runs on this release."""
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, env=self.environment, stdout=subprocess.PIPE, text=True, check=True).stdout


PRESENT = Release(name="now", folder=CHECKOUT)


def release_at(commit: str) -> Release:
    folder = platformdirs.user_cache_path("egoscout") / "releases" / commit
    if not (folder / "config.toml").exists():
        folder.mkdir(parents=True, exist_ok=True)
        archive = subprocess.run(["git", "-C", CHECKOUT, "archive", commit], stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return Release(name=commit, folder=folder)


def _both(_context: click.Context, _option: click.Parameter, commit: str | None) -> list[Release]:
    return [release_at(commit), PRESENT] if commit else [PRESENT]


beside_option = click.option(
    "--beside", "releases", metavar="COMMIT", callback=_both, help="Measure this earlier commit too, in the same run."
)
