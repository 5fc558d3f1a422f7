"""Commands about the models and the machine that runs them."""

import platform
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from egoscout.cli.common import current_settings, json_option, named_config, shared_options
from egoscout.cli.output import say, say_json, say_table
from egoscout.errors import InputError, LibraryError, ScoutError


@click.command()
@click.argument("words", nargs=-1, metavar="[prepare [ROLE]...]")
@click.option("--prepare", is_flag=True, help="The same as 'prepare'.")
@json_option
@shared_options
def models(words: tuple[str, ...], prepare: bool, as_json: bool) -> None:
    """List each role's model, or download and convert them now.

    With no ROLE, 'prepare' takes all that the settings use. It also mends a damaged model. First use prepares
    a model by itself. Preparing the reader measures this machine again, and repeats the large reader's self-test.
    """
    from egoscout.agent.answer.self_test import SelfTest
    from egoscout.config import is_endpoint
    from egoscout.models.cache import identity
    from egoscout.models.files import ROLES
    from egoscout.models.mending import mend
    from egoscout.models.model_loader import Models

    settings = current_settings()
    loader = Models(settings)
    named = [word.lower() for word in words if word.lower() not in ("prepare", "list")]
    if unknown := set(named) - set(ROLES):
        raise InputError(f"There is no role '{min(unknown)}'. Choose from {', '.join(ROLES)}.")
    if prepare or "prepare" in words:
        for role in ROLES:
            wanted = role in named if named else role != "policy" or settings.ask.policy == "model"
            if wanted and not is_endpoint(loader.source(role)):
                mend(role, loader.source(role), settings)
                loader.prepare(role)
            if wanted and role == "reader":
                for source in loader.large_readers.local_sources():
                    mend("vision", source, settings)
                loader.large_readers.prepare(SelfTest())
    sources = {role: loader.source(role) for role in ROLES}
    rows: list[dict[str, Any]] = [
        {"role": role, "model": identity(source) if is_endpoint(source) else source, "ready": loader.is_ready(role)}
        for role, source in sources.items()
    ]
    for role, row in zip(ROLES, rows, strict=True):
        if loader.is_damaged(role):
            row |= {"ready": False, "damaged": True}
    reader, pick = rows[ROLES.index("reader")], loader.large_readers.pick(SelfTest())
    if pick.source:
        rows.append(reader | {"role": "small reader"})
        reader |= {"model": identity(pick.source) if is_endpoint(pick.source) else pick.source, "ready": pick.is_ready}
        reader.pop("damaged", None)
    reader["why"] = pick.why
    if as_json:
        say_json(rows)
        return
    states = ["ready" if row["ready"] else "damaged" if "damaged" in row else "not prepared" for row in rows]
    say_table([[str(row["role"]), state, str(row["model"])] for row, state in zip(rows, states, strict=True)])
    say(f"The reader is {reader['model']}. {pick.why}")
    say(f"Kept in {settings.models.cache_path}")


@click.command()
@json_option
@shared_options
def doctor(as_json: bool) -> None:
    """Check the library and each prepared model, and say where the models really run.

    It reads every page of the library and every file of the models. Exits with status 1 if something is broken.
    """
    from egoscout.agent.answer.self_test import SelfTest
    from egoscout.config import find_config
    from egoscout.media.video import hardware_present
    from egoscout.models.files import ROLES
    from egoscout.models.model_loader import Models
    from egoscout.models.offload.home import NEEDS_THE_OWNER
    from egoscout.models.trials import try_out

    settings = current_settings()
    loader = Models(settings)
    facts: dict[str, Any] = {
        "system": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "threads": settings.models.thread_count,
        "settings": str(find_config(named_config()) or "defaults"),
        "sqlite": sqlite3.sqlite_version,
        "decoding": (settings.index.hardware_decoding and ", ".join(hardware_present())) or "software",
    }
    broken = []
    for name in ("library", *ROLES, "large reader", "signs"):
        try:
            if name == "library":
                facts[name] = _checked_library(settings.library_path.absolute())
            elif name == "large reader":
                facts[name] = loader.large_readers.report(SelfTest())
            elif name not in ROLES:
                try_out(name, loader.signs)
                facts[name] = loader.signs.runs_on
            elif not (loader.is_ready(name) or loader.is_damaged(name)):
                facts[name] = f"not prepared. First use or 'scout models prepare {name}' does it."
            else:
                facts[name] = loader.check(name)
        except (ScoutError, OSError) as error:
            facts[name] = f"BROKEN: {error}"
            broken.append(name)
        loader.unload(*ROLES)
    server = loader.server.state()
    # A server that is merely away is no fault: the device carries on without it.
    if server.state in NEEDS_THE_OWNER:
        broken.append("server")
    served = "".join(f" {role}: {model}." for role, model in server.models.items())
    verdict = "BROKEN" if "server" in broken else server.url if server.state == "ready" else server.state
    facts["server"] = f"{verdict}: {server.detail}{served}"
    if as_json:
        say_json(facts)
    else:
        say_table([[name, str(fact)] for name, fact in facts.items()])
    if broken:
        raise ScoutError(f"Not working: {', '.join(broken)}. The report says how to mend each.")


def _checked_library(folder: Path) -> str:
    from egoscout.store.library import FILE_NAME, Library, holds_a_library

    if not (file := folder / FILE_NAME).exists():
        return f"none in {folder} yet. 'scout index FOLDER' makes it."
    problems = ["it is empty"]
    if holds_a_library(folder):
        with closing(Library(folder)) as library, library.guarded():
            if not (problems := library.problems()):
                return f"{folder}, {len(library.recordings.ids())} recordings" + ", read-only" * library.is_read_only
    first = problems[0].removeprefix("*** in database main ***").strip().partition("\n")[0]
    raise LibraryError(f"{file} is damaged: {first}. Put a backup in its place with 'scout restore'.")
