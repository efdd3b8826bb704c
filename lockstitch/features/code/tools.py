"""The `run_code` tool, and the scripts that bundles declare as tools."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from lockstitch.agent.runtime import Runtime
from lockstitch.agent.tools.definition import (
    Always,
    Footprint,
    Permissions,
    Tool,
    ToolContext,
    ToolResult,
    described_by,
    typed,
)
from lockstitch.agent.tools.file_access import volume_footprint, volume_named, volumes_of
from lockstitch.config.schema import Host
from lockstitch.conversations.answer_models import Effect
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.errors import LockstitchError
from lockstitch.features.code.sandbox.process import IS_SUPPORTED
from lockstitch.features.code.scripts import run_inline, run_stored
from lockstitch.features.skills.models import Skill
from lockstitch.storage.volumes.manifest import DeclaredTool, manifest_of, script_path, tool_name
from lockstitch.storage.volumes.models import Volume
from lockstitch.storage.volumes.paths import parse_address

_DESCRIPTION = """\
Run TypeScript with no packages, network or files. What it logs is the result. `await tools.NAME({…})` calls \
your tools. Only there: tools.parse_csv({path, sheet}) gives a CSV's or workbook's exact {fields, rows}, for \
create_table and save."""
_REACHES_OUT = "This script could download from these hosts, and upload to them whatever the agent can read."


class RunCode(BaseModel):
    code: str = Field(default="", max_length=200_000)
    script: Annotated[str, Field(max_length=400, description="Or a stored VOLUME:scripts/NAME.ts")] = ""
    input: dict[str, Any] = {}
    hosts: Annotated[
        list[Host], Field(max_length=10, description="That the code uploads to. Needs approval")
    ] = []
    changes: Annotated[
        list[str],
        Field(max_length=10, description="Projects or skills that it writes to; home, if it overwrites"),
    ] = []

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.code.strip()) == bool(self.script):
            raise ValueError("give either code or script")
        if self.script and self.hosts:
            raise ValueError(
                "hosts go with code, which an approver can read; a stored script has its bundle's"
            )
        return self


async def _run_code(context: ToolContext, arguments: RunCode) -> ToolResult:
    if not arguments.script:
        return await run_inline(context, arguments.code, arguments.input, arguments.hosts, arguments.changes)
    address = parse_address(arguments.script)
    volume = await volume_named(context, address.volume)
    # By its path, it would get round the tool's schema and its approval.
    if name := next((each for each in volume.manifest.tools if script_path(each) == address.path), None):
        raise LockstitchError(f"That script is the tool {tool_name(volume.name, name)}. Call that tool.")
    return await run_stored(context, arguments.script, arguments.input, arguments.changes)


async def _footprint(context: ToolContext, volumes: Sequence[str]) -> Footprint:
    """A script cannot wait for a click, so one click beforehand covers all that it may do in these."""
    reached = [await volume_named(context, name) for name in volumes]
    each = [volume_footprint(volume, destroys=f"any files and rows in {volume.name}") for volume in reached]
    return Footprint(
        destroys=" and ".join(filter(None, (one.destroys for one in each))),
        shows_in=" and ".join(filter(None, (one.shows_in for one in each))),
        volume=volumes[0] if len(volumes) == 1 else "",
    )


async def declared_tools(runtime: Runtime, attempt: StepAttempt) -> list[Tool[Any]]:
    volumes = await volumes_of(runtime, attempt) if attempt.stock.skills or attempt.stock.projects else {}
    return [
        _as_tool(bundle, name, declared)
        for bundle, reachable in volumes.items()
        for name, declared in reachable.manifest.tools.items()
    ]


def every_declared_tool(tx: Session, workspace_id: int) -> list[Tool[Any]]:
    """Those of all projects and skills. Which of them an answer gets depends on where it is asked."""
    bundle = func.coalesce(Volume.project, Skill.name)
    bundles = select(bundle, Volume).select_from(Volume).outerjoin(Skill, Skill.id == Volume.skill_id)
    found = tx.execute(
        bundles.where(Volume.workspace_id == workspace_id, bundle.is_not(None)).order_by(bundle)
    )
    return [
        _as_tool(bundle_name, name, declared)
        for bundle_name, volume in found
        for name, declared in manifest_of(volume).tools.items()
    ]


def _as_tool(bundle: str, name: str, declared: DeclaredTool) -> Tool[Any]:
    effect = Effect(declared.effect)
    changes = [] if effect is Effect.READ else [bundle]

    async def run(context: ToolContext, arguments: dict[str, Any]) -> ToolResult:
        return await run_stored(
            context, f"{bundle}:{script_path(name)}", arguments, changes, only_reads=effect is Effect.READ
        )

    return Tool(
        name=tool_name(bundle, name),
        description=declared.description,
        arguments=described_by(declared.arguments),
        run=run,
        title=lambda _: f"{bundle}: {name}",
        effect=Always(effect),
        footprint=lambda context, _: _footprint(context, changes),
        is_idempotent=True,
        stays_inside=True,
        is_model_only=declared.model_only,
        runs_a_script=True,
        is_offered=lambda _: IS_SUPPORTED,
    )


def _effect(arguments: RunCode, _: Permissions) -> Effect:
    return Effect.SEND if arguments.hosts else Effect.WRITE


# It is repeated after a crash only until it has written something, which the bridge sees to.
RUN_CODE = Tool(
    name="run_code",
    description=_DESCRIPTION,
    arguments=typed(RunCode),
    run=_run_code,
    title=lambda _: "Running code",
    effect=_effect,
    footprint=lambda context, arguments: _footprint(context, arguments.changes),
    is_idempotent=True,
    is_own=True,
    discloses=lambda arguments, _: _REACHES_OUT if arguments.hosts else "",
    stays_inside=True,
    is_model_only=True,
    runs_a_script=True,
    is_offered=lambda _: IS_SUPPORTED,
)
