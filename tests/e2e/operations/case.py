"""What a case of the walk through every interface is. Each `cases_*.py` beside this file has some.

Such a module has `CASES`. It may also have `furnish(world)`, which sets the running product up and returns
names for the cases' strings; `ACCESS`, for the test of scopes; and `FOR_AGENTS`, the operations that outside
agents may call.
"""

import re
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

ADMINS, ANYONE = True, False
LOOK, MANAGE, CHAT, CONTENT, ADMIN = {"read", "manage"}, {"manage"}, {"chat"}, {"content"}, {"admin"}


@dataclass(frozen=True)
class Post:
    path: str
    fields: dict = field(default_factory=dict)
    # The page whose form is filled in. Without one, only the fields are posted.
    form: str | None = None


@dataclass(frozen=True)
class Case:
    operation: str
    arguments: dict = field(default_factory=dict)
    command: str | None = None
    console: Post | None = None
    # How each entry that the log gains begins, with semicolons between them.
    logs: str = ""
    # A code, and the names to replace so that every interface refuses with it.
    refusal: tuple[str, dict] | None = None
    # Operations, with their arguments, that are run first.
    before: list = field(default_factory=list)
    names: dict = field(default_factory=dict)
    # Keys of the result, columns and tables that may differ between interfaces.
    varies: tuple = ()


def filled(template, names):
    """Puts the names into every string. One that is nothing but a name takes that name's type."""
    if isinstance(template, dict):
        return {key: filled(value, names) for key, value in template.items()}
    if isinstance(template, list):
        return [filled(each, names) for each in template]
    if not isinstance(template, str):
        return template
    if (whole := re.fullmatch(r"\{(\w+)\}", template)) and whole[1] in names:
        return names[whole[1]]
    return re.sub(r"\{(\w+)\}", lambda found: str(names.get(found[1], found[0])), template)


def case_modules():
    """Those of tasks come first, as others use their names."""
    paths = sorted(
        Path(__file__).parent.glob("cases_*.py"), key=lambda path: (path.stem != "cases_tasks", path)
    )
    return [import_module(f"tests.e2e.operations.{path.stem}") for path in paths]


def all_cases():
    return [case for module in case_modules() for case in module.CASES]
