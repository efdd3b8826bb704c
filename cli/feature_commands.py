"""Finds the commands of features, and builds only the one that was typed.

Importing every feature takes seconds. So a feature's package lists its commands' first words and their help
as `COMMANDS` in its `__init__.py`, and its `operations` module is imported only when one of them is typed.
A module of that word's name in `cli/management` can add commands that are written by hand.
"""

import pkgutil
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from importlib import import_module
from importlib.metadata import EntryPoint
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

import typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_command, get_group

import lockstitch.features
from cli.output import AsJson
from lockstitch import installed

if TYPE_CHECKING:
    from lockstitch.operations.definition import Operation


class _Package(NamedTuple):
    name: str
    # Set if another package has installed it.
    entry: EntryPoint | None = None


class RootGroup(TyperGroup):
    """`lockstitch` itself. Until it is typed, a feature's command is only a name and a line of help."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        own = set(self.commands)
        self._packages: dict[str, list[_Package]] = {}
        for package in _feature_packages():
            for word, about in getattr(import_module(package.name), "COMMANDS", {}).items():
                if word in own and package.entry:  # An installed feature cannot replace `backup`, say.
                    continue
                self._packages.setdefault(word, []).append(package)
                if about:  # A feature that only adds to another's group leaves its help empty.
                    self.commands[word] = TyperCommand(word, help=about)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        self.load(args[0])
        return super().resolve_command(ctx, args)

    def load(self, word: str) -> None:
        """Builds the command. An installed feature's is found even without `COMMANDS`, but slowly."""
        if packages := self._packages.pop(word, None):
            about = self.commands[word].help if word in self.commands else None
            self.commands[word] = _command(word, about, _operations_of(packages))
        elif word not in self.commands and installed.entry_points():
            from lockstitch.wiring import OPERATIONS

            if any(command.words[0] == word for each in OPERATIONS for command in each.commands):
                self.commands[word] = _command(word, None, OPERATIONS)


def _feature_packages() -> Iterator[_Package]:
    for module in pkgutil.iter_modules(lockstitch.features.__path__, "lockstitch.features."):
        if module.ispkg:
            yield _Package(module.name)
    for entry in installed.entry_points():
        with suppress(Exception):  # Starting Lockstitch reports a broken package. The other commands work.
            if name := entry.module.rpartition(".")[0]:
                yield _Package(import_module(name).__name__, entry)


def _operations_of(packages: Iterable[_Package]) -> Iterator["Operation[Any, Any]"]:
    from lockstitch.operations.definition import operations_in

    for package in packages:
        with installed.blaming(package.entry) if package.entry else nullcontext():
            module = import_module(f"{package.name}.operations")
        yield from operations_in(module)


def _command(word: str, about: str | None, operations: Iterable["Operation[Any, Any]"]) -> Any:
    from cli.operations import typer_function

    group = typer.Typer(name=word, help=about, no_args_is_help=True, add_completion=False)
    for operation in operations:
        for command in operation.commands:
            first, *rest = command.words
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
