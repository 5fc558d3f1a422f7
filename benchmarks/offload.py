"""What offloading costs, with a real server on loopback whose vision model is larger than the device's."""

import json
import os
import random
import signal
import sqlite3
import statistics
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count, cycle
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import psutil
from offload_rig import Server, paired_server

from egoscout import Memory
from egoscout.config import Settings, load_settings
from egoscout.evaluation.questions import read_questions
from egoscout.models.model_loader import Models
from egoscout.models.offload.link import Link
from egoscout.models.offload.remote import RemoteModel

EXISTING = click.Path(exists=True, path_type=Path)
# A caption's words depend on which model wrote it. Nothing else may depend on where the work ran.
ROWS = (
    "fingerprint, start, duration FROM recordings",
    "* FROM passes",
    "* FROM thumbnails",
    "* FROM vectors WHERE space GLOB 'image:*'",
    "recording_id, start, kind FROM lines WHERE kind != 'speech'",
    "count(*) FROM keys WHERE model IS NULL",
)


@click.group(help=__doc__)
def main() -> None:
    pass


@dataclass
class Call:
    sent: int = 0
    model_seconds: float = 0.0
    seconds: float = 0.0


@contextmanager
def recorded_calls() -> Iterator[dict[str, list[Call]]]:
    """A call is timed from before its frames are encoded until its result is unpacked."""
    calls: dict[str, list[Call]] = defaultdict(list)
    current = [Call()]
    whole, linked, exchanged = RemoteModel._call, Link.call, Link._exchange

    def timed(self: RemoteModel, route: str, *rest: Any, **query: Any) -> Any:
        current[0], began = Call(), time.perf_counter()
        if not (made := whole(self, route, *rest, **query)):
            sys.exit(f"A call to {route} ran on the device.")
        current[0].seconds = time.perf_counter() - began
        calls[f"{self._errand.priority} {route}"].append(current[0])
        return made

    def answered(*arguments: Any) -> Any:
        current[0].model_seconds = (reply := linked(*arguments)).model_seconds
        return reply

    def counted(self: Link, method: str, route: str, body: bytes, *rest: Any) -> bytes:
        current[0].sent += len(body)
        return exchanged(self, method, route, body, *rest)

    with patch.object(RemoteModel, "_call", timed), patch.multiple(Link, call=answered, _exchange=counted):
        yield calls


@main.command()
@click.argument("paths", nargs=-1, required=True, type=EXISTING)
@click.option("--library", required=True, type=EXISTING, help="An indexed library to ask.")
@click.option("--questions", required=True, type=EXISTING)
@click.option("--count", "wanted", default=4, help="How many of the questions.")
def calls(paths: tuple[Path, ...], library: Path, questions: Path, wanted: int) -> None:
    """Indexes PATHS and asks questions through the server, and lists each kind of call's bytes and overhead."""
    with paired_server() as server, recorded_calls() as recorded:
        with Memory.open(server.folder / "library") as memory:
            memory.index(paths)
            click.echo(f"Indexed: {[each.state for each in memory.recordings()]}")
        with Memory.open(library) as memory:
            for number, question in enumerate(read_questions(questions, memory.settings.zone)[:wanted]):
                answer = memory.ask(question.text, question.asked_at, question.choices if number % 2 else None)
                steps = ", ".join(f"{step.tool} on the {step.ran_on}" for step in answer.steps)
                click.echo(f"{question.text} {answer.reply or 'Not found'}. {steps}")
    click.echo("| call | count | kB sent, median | in the model, median s | overhead, median ms | most ms |")
    for name, each in recorded.items():
        overheads = [1000 * (call.seconds - call.model_seconds) for call in each]
        sent, in_model = statistics.median(c.sent for c in each), statistics.median(c.model_seconds for c in each)
        figures = f"{sent / 1000:.0f} | {in_model:.2f} | {statistics.median(overheads):.0f} | {max(overheads):.0f}"
        click.echo(f"| {name} | {len(each)} | {figures} |")


class _Loaded(Models):
    def __init__(self, settings: Settings, loaded: Models) -> None:
        super().__init__(settings)
        roles = ("image", "text", "reranker", "reader", "vision", "signs")
        self.__dict__.update({role: getattr(loaded, role) for role in roles})


@main.command()
@click.argument("question")
@click.option("--library", required=True, type=EXISTING)
@click.option("--rounds", default=5)
def absent(question: str, library: Path, rounds: int) -> None:
    """Times a question with a server that is frozen, and one that is dead, against the same with offloading off.

    The models stay loaded, which is the worst case: a command would probe while it loads them.
    """
    seconds: dict[str, list[float]] = defaultdict(list)

    def ask(name: str) -> None:
        # As in a new command, which knows of the server only what is on the disk.
        settings = load_settings()
        began = time.perf_counter()
        with Memory(library, settings, _Loaded(settings, models)) as memory:
            if not memory.ask(question).looks:
                sys.exit("That question needs no look, so it would not be offloaded. Give another.")
        seconds[name].append(time.perf_counter() - began)

    with paired_server() as server:
        models = Models(load_settings())
        server.process.send_signal(signal.SIGSTOP)
        ask("warming")
        seconds.clear()
        for state in ("silent", "dead"):
            for _ in range(rounds):
                with patch.dict(os.environ, SCOUT_SERVER__OFFLOAD="never"):
                    ask(f"{state}, offloading off")
                server.forget_health()
                ask(f"{state}, first")
                ask(f"{state}, next")
            server.process.kill()
    for name, each in seconds.items():
        base = seconds[name.partition(",")[0] + ", offloading off"]
        added = [ours - theirs for ours, theirs in zip(each, base, strict=True)]
        spread = f"{statistics.median(added):+.2f} s ({min(added):+.2f} to {max(added):+.2f})"
        click.echo(f"{name}: median {statistics.median(each):.2f} s, added {spread}")


def _rows(library: Path) -> list[list[Any]]:
    with closing(sqlite3.connect(library / "library.db")) as db:
        return [sorted(db.execute(f"SELECT {query}")) for query in ROWS]


def _run(library: Path, *arguments: object) -> Any:
    command = [sys.executable, "-m", "egoscout", "--library", str(library), *map(str, arguments), "--json"]
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode or "Traceback" in done.stderr:
        sys.exit(f"{' '.join(command)} failed: {done.stderr}")
    return json.loads(done.stdout)


def _is_in_a_call(server: Server) -> bool:
    return any(each.status == psutil.CONN_ESTABLISHED for each in psutil.Process(server.process.pid).net_connections())


@main.command()
@click.argument("paths", nargs=-1, required=True, type=EXISTING)
@click.option("--question", "questions", multiple=True, required=True, help="A question that PATHS answer.")
@click.option("--kills", default=20)
@click.option("--seed", default=0)
def kills(paths: tuple[Path, ...], questions: tuple[str, ...], kills: int, seed: int) -> None:
    """Kills the server at random moments of its work, while PATHS are indexed and asked about in turn."""
    chance, asked, found, mixed = random.Random(seed), cycle(questions), [], 0
    done: list[tuple[str, bool]] = []
    activity = ["indexing"]

    def kill_again_and_again() -> None:
        while len(done) < kills:
            while not _is_in_a_call(server):
                time.sleep(0.02)
            time.sleep(chance.uniform(0, 4))
            done.append((activity[0], _is_in_a_call(server)))
            server.kill()
            server.start()

    with paired_server() as server:
        with patch.dict(os.environ, SCOUT_SERVER__OFFLOAD="never"):
            _run(clean := server.folder / "clean", "index", *paths)
        (killer := threading.Thread(target=kill_again_and_again, daemon=True)).start()
        for rounds in count(1):
            activity[0], library = "indexing", server.folder / f"round-{rounds}"
            _run(library, "index", *paths)
            if {each["state"] for each in _run(library, "recordings")} != {"indexed"} or _rows(library) != _rows(clean):
                sys.exit("A library differs from the one indexed with no server.")
            activity[0] = "a question"
            for _ in range(3):
                answer = _run(library, "ask", next(asked))
                found.append(answer["found"])
                mixed += any(step["ran_on"] == "server" for step in answer["steps"])
            if len(done) >= kills:
                break
        killer.join()
    during = ", ".join(f"{sum(each == name for each, _ in done)} during {name}" for name in ("indexing", "a question"))
    click.echo(f"{len(done)} kills: {during}; {sum(in_call for _, in_call in done)} in mid-call.")
    click.echo(f"{rounds} libraries equal the one indexed with no server.")
    click.echo(f"{len(found)} questions answered, {sum(found)} with evidence, {mixed} with a step on the server.")


if __name__ == "__main__":
    main()
