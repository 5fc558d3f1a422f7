"""Commands about the models and the machine that runs them."""

import platform
import sqlite3
from typing import Any

import click

from egoscout.cli.common import current_settings, json_option, named_config, shared_options
from egoscout.cli.output import say, say_json, say_table
from egoscout.errors import InputError, ScoutError


@click.command()
@click.argument("words", nargs=-1, metavar="[prepare [ROLE]...]")
@click.option("--prepare", is_flag=True, help="The same as 'prepare'.")
@json_option
@shared_options
def models(words: tuple[str, ...], prepare: bool, as_json: bool) -> None:
    """List each role's model, or download and convert them now.

    With no ROLE, 'prepare' takes all that the settings use. First use prepares a model by itself. Preparing the
    reader measures this machine again, and repeats the large reader's self-test.
    """
    from egoscout.agent.answer.self_test import SelfTest
    from egoscout.config import is_endpoint
    from egoscout.models.cache import identity
    from egoscout.models.files import ROLES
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
                loader.prepare(role)
            if wanted and role == "reader":
                loader.large_readers.prepare(SelfTest())
    sources = {role: loader.source(role) for role in ROLES}
    rows: list[dict[str, Any]] = [
        {"role": role, "model": identity(source) if is_endpoint(source) else source, "ready": loader.is_ready(role)}
        for role, source in sources.items()
    ]
    reader, pick = rows[ROLES.index("reader")], loader.large_readers.pick(SelfTest())
    if pick.source:
        rows.append(reader | {"role": "small reader"})
        reader |= {"model": identity(pick.source) if is_endpoint(pick.source) else pick.source, "ready": pick.is_ready}
    reader["why"] = pick.why
    if as_json:
        say_json(rows)
        return
    say_table([[str(row["role"]), "ready" if row["ready"] else "not prepared", str(row["model"])] for row in rows])
    say(f"The reader is {reader['model']}. {pick.why}")
    say(f"Kept in {settings.models.cache_path}")


@click.command()
@json_option
@shared_options
def doctor(as_json: bool) -> None:
    """Load each prepared model and say where it really runs. Exits with status 1 if something is broken."""
    from egoscout.agent.answer.self_test import SelfTest
    from egoscout.config import find_config
    from egoscout.media.video import hardware_present
    from egoscout.memory import Memory
    from egoscout.models.files import ROLES
    from egoscout.models.model_loader import Models
    from egoscout.models.offload.home import NEEDS_THE_OWNER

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
                with Memory.open(settings=settings) as memory:
                    facts[name] = f"{memory.library.folder}, {len(memory.recordings())} recordings"
            elif name == "large reader":
                facts[name] = loader.large_readers.report(SelfTest())
            elif name in ROLES and not loader.is_ready(name):
                facts[name] = f"not prepared. First use or 'scout models prepare {name}' does it."
            else:
                facts[name] = getattr(loader, name).runs_on
        except ScoutError as error:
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
