"""Finds the commands of features, and builds only the one that was typed.

Importing every feature takes seconds. So a feature's package lists its commands' first words and their help
as `COMMANDS` in its `__init__.py`, and its `operations` module is imported only when one of them is typed.
A module of that word's name in `cli/management` can add commands that are written by hand.
"""

import pkgutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_command, get_group

import lockstitch.features
from cli.output import AsJson

if TYPE_CHECKING:
    from lockstitch.operations.definition import Operation


class RootGroup(TyperGroup):
    """`lockstitch` itself. Until it is typed, a feature's command is only a name and a line of help."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._packages: dict[str, list[str]] = {}
        for package in _feature_packages():
            for word, about in getattr(import_module(package), "COMMANDS", {}).items():
                self._packages.setdefault(word, []).append(package)
                self.commands[word] = TyperCommand(word, help=about)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        self.load(args[0])
        return super().resolve_command(ctx, args)

    def load(self, word: str) -> None:
        if packages := self._packages.pop(word, None):
            self.commands[word] = _command(word, self.commands[word].help, _operations_of(packages))


def _feature_packages() -> Iterator[str]:
    for module in pkgutil.iter_modules(lockstitch.features.__path__, "lockstitch.features."):
        if module.ispkg:
            yield module.name
    for entry in entry_points(group="lockstitch.features"):
        with suppress(ImportError):  # Starting Lockstitch reports it.
            if package := entry.module.rpartition(".")[0]:
                yield import_module(package).__name__


def _operations_of(packages: Iterable[str]) -> list["Operation[Any, Any]"]:
    from lockstitch.operations.definition import operations_in

    return [each for package in packages for each in operations_in(import_module(f"{package}.operations"))]


def _command(word: str, about: str | None, operations: Iterable["Operation[Any, Any]"]) -> Any:
    from cli.operations import typer_function, words_of

    group = typer.Typer(name=word, help=about, no_args_is_help=True, add_completion=False)
    for operation in operations:
        for command in operation.commands:
            first, *rest = words_of(command)
            if first == word:
                group.command(rest[0] if rest else word)(typer_function(operation, command))
                if not rest:
                    return get_command(group)
    if find_spec(by_hand := f"cli.management.{word.replace('-', '_')}"):
        group.registered_commands += import_module(by_hand).app.registered_commands
    if any(each.name == "list" for each in group.registered_commands):
        group.info.no_args_is_help = False
        group.callback(invoke_without_command=True)(_list_by_default)
    return get_group(group)


def _list_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        assert isinstance(context.command, TyperGroup)
        listing = context.command.commands["list"]
        listing.invoke(listing.make_context("list", ["--json"] if as_json else [], parent=context))
    elif as_json:
        raise typer.BadParameter(f"write it after `{context.invoked_subcommand}`.", param_hint="--json")
