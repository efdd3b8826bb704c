"""The `list_files` tool, and what the model is told of the projects that it can reach."""

import json
from collections.abc import Collection

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from lockstitch.agent.prompt.context import PromptContext
from lockstitch.agent.runtime import Runtime
from lockstitch.agent.tools.definition import Tool, ToolContext, ToolResult, only_reads, typed
from lockstitch.agent.tools.file_access import shared_here, volume_named, volumes_of
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.storage.volumes.contents import contents_of, has_outside_names
from lockstitch.storage.volumes.manifest import manifest_of
from lockstitch.storage.volumes.models import VolumeKind
from lockstitch.storage.volumes.paths import SHARED, parse_address
from lockstitch.storage.volumes.reach import reachable_projects
from lockstitch.text import one_line

_LISTED_DESCRIPTION = 300


class ListFiles(BaseModel):
    path: str = Field(default="", max_length=400)


async def brief_on_projects(runtime: Runtime, attempt: StepAttempt, tools: Collection[str]) -> PromptContext:
    projects = await runtime.database.read(reachable_projects, attempt) if attempt.stock.projects else []
    if not projects:
        return PromptContext()
    lines = (
        f"{each.project}: {one_line(manifest_of(each).description, _LISTED_DESCRIPTION)}" for each in projects
    )
    return PromptContext("\n- ".join(["Projects, whose files and tables list_files shows:", *lines]))


async def _list(context: ToolContext, arguments: ListFiles) -> ToolResult:
    address, volumes = parse_address(arguments.path), await volumes_of(context.runtime, context.attempt)
    name, folder = address.volume, address.path
    if name is None and (folder in volumes or folder == SHARED):  # The colon is easily left out.
        name, folder = folder, ""
    chosen = (
        [] if name == SHARED else [await volume_named(context, name)] if name or folder else volumes.values()
    )

    def describe(tx: Session) -> ToolResult:
        listing = {
            each.name: contents_of(tx, each.name, each.volume, folder)
            for each in chosen
            if each.volume or not each.is_a_bundle
        }
        if name == SHARED or not (name or folder):
            shared = shared_here(tx, context.attempt.conversation.id)
            named = [{"path": f"{SHARED}:{each.id}", "name": each.name, "size": each.size} for each in shared]
            listing[SHARED] = {"files": named}
        # What is in scratch was named in this very conversation.
        kept = (each.volume for each in chosen if each.volume and each.kind is not VolumeKind.SCRATCH)
        is_outside_content = any(has_outside_names(tx, volume, folder) for volume in kept)
        return ToolResult(
            json.dumps(listing, ensure_ascii=False), is_outside_content, given="", value=listing
        )

    return await context.database.read(describe)


LIST_FILES = Tool(
    name="list_files",
    description=(
        "List files and tables. A path is VOLUME:name, in scratch (this conversation's, the default), "
        "home (the person's own, not in channels), shared (attachments), or a project or skill."
    ),
    arguments=typed(ListFiles),
    run=_list,
    title=lambda _: "Listing files",
    effect=only_reads,
    stays_inside=True,
)
