"""Options that every subcommand takes, before or after its name."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from egoscout.errors import LibraryError
from egoscout.starting import import_sqlite_utils_alone

if TYPE_CHECKING:
    from egoscout.config import Settings
    from egoscout.memory import Memory

Command = TypeVar("Command", bound=Callable[..., Any])

SOME_FILES_FAILED = 3

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def shared_options(command: Command) -> Command:
    def remember(context: click.Context, parameter: click.Parameter, value: str | None) -> None:
        if value is not None:
            context.meta[f"egoscout.{parameter.name}"] = value

    for name, metavar, text in (("--config", "FILE", "The settings file."), ("--library", "FOLDER", "The library.")):
        command = click.option(name, metavar=metavar, help=text, expose_value=False, callback=remember)(command)
    return command


def named_config() -> str | None:
    return click.get_current_context().meta.get("egoscout.config")


def current_settings(**ask_flags: Any) -> "Settings":
    from egoscout.config import load_settings

    settings = load_settings(named_config())
    library = click.get_current_context().meta.get("egoscout.library", settings.library)
    ask = settings.ask.model_copy(update={name: value for name, value in ask_flags.items() if value is not None})
    return settings.model_copy(update={"library": library, "ask": ask})


def range_options(command: Command) -> Command:
    for name, text in (("--before", "Up to this time."), ("--since", "From this time on.")):
        command = click.option(name, metavar="TIME", help=text)(command)
    return command


def open_memory(settings: "Settings | None" = None, *, create: bool = True, needs_content: bool = False) -> "Memory":
    import_sqlite_utils_alone()
    from egoscout.memory import Memory

    opened = Memory.open(settings=settings or current_settings(), create=create and not needs_content)
    memory = click.get_current_context().with_resource(opened)
    if needs_content:
        require_content(memory)
    return memory


def require_content(memory: "Memory") -> None:
    if memory.is_empty():
        raise LibraryError(f"The library in {memory.library.folder} is empty. Run 'scout index FOLDER' first.")
