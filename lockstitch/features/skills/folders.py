"""Reads and writes a skill as a `SKILL.md`: YAML with its name and description, and then its instructions."""

import re
from pathlib import Path
from typing import Annotated, Any

import frontmatter
import yaml
from frontmatter.default_handlers import YAMLHandler
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from lockstitch.config.settings import Settings
from lockstitch.documents.document import Unreadable
from lockstitch.documents.plain_text import read_text
from lockstitch.errors import LockstitchError
from lockstitch.storage.volumes.folders import Bundle, read_folder
from lockstitch.storage.volumes.paths import SKILL_FILE

_LARGEST_FILE = 500_000


def _as_name(typed: str) -> str:
    """Turns "Weekly Report" into weekly-report, which can also be the name of a folder."""
    if not 0 < len(name := "-".join(re.findall(r"[^\W_]+", typed.lower()))) <= 64:
        raise ValueError("a name is up to 64 letters, digits and hyphens")
    return name


SkillName = Annotated[str, AfterValidator(_as_name)]


class Lesson(BaseModel):
    """What a skill says."""

    model_config = ConfigDict(str_strip_whitespace=True)

    name: SkillName
    description: Annotated[str, Field(pattern=r"\S", max_length=1_024, description="When to use it")]
    instructions: str = Field(pattern=r"\S", max_length=50_000)


def skill_files(path: Path) -> list[Path]:
    """Finds each SKILL.md, given one such file, a skill's folder, or a folder of such folders."""
    if path.is_file():
        return [path]
    for pattern in ("*", "*/*"):
        if files := sorted(
            each for each in path.glob(pattern) if each.name.casefold() == SKILL_FILE.casefold()
        ):
            return files
    raise LockstitchError(f"There is no {SKILL_FILE} in {path}, or in a folder directly under it.")


def read_skill_folders(path: Path, settings: Settings) -> list[tuple[Lesson, Bundle]]:
    # A file that is named by itself may stand in any folder, whose other files are not the skill's.
    return [
        (read_lesson(file), Bundle() if path.is_file() else read_folder(file.parent, settings))
        for file in skill_files(path)
    ]


def read_lesson(file: Path) -> Lesson:
    try:
        with file.open("rb") as opened:
            data = opened.read(_LARGEST_FILE + 1)
        if len(data) > _LARGEST_FILE:
            raise Unreadable(f"it is larger than {_LARGEST_FILE:,} bytes.")
        return parse_lesson(read_text(data, "text/markdown").text, file.absolute().parent.name)
    except OSError as error:
        raise LockstitchError(f"{file} cannot be read: {error.strerror}.") from None
    except LockstitchError as error:
        raise LockstitchError(f"{file} cannot be used: {error}") from None


def parse_lesson(text: str, default_name: str) -> Lesson:
    try:
        # Every value is text, so that a skill can be called 2024 or "no".
        fields, body = frontmatter.parse(text, handler=_TextOnly())
        return Lesson.model_validate({"name": default_name, **fields, "instructions": body})
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" on line {mark.line + 1}" if mark else ""
        raise LockstitchError(f"its heading is not YAML{where}. Quote a value that has a colon.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        is_missing = problem["type"] in ("missing", "string_pattern_mismatch")
        why = "is missing" if is_missing else f"is not valid: {problem['msg'].removeprefix('Value error, ')}"
        advice = (
            "Begin it with `name:` and `description:` between two lines of ---, and then the instructions."
        )
        raise LockstitchError(f"`{problem['loc'][0]}` {why}. {advice}") from None


def as_text(lesson: Lesson) -> str:
    post = frontmatter.Post(lesson.instructions, name=lesson.name, description=lesson.description)
    return frontmatter.dumps(post, sort_keys=False, width=10_000) + "\n"


class _TextOnly(YAMLHandler):
    def load(self, fm: str, **_: object) -> dict[str, Any]:
        fields = yaml.load(fm, yaml.BaseLoader)
        return fields if isinstance(fields, dict) else {}
