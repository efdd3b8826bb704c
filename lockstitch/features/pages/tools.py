"""The tool that publishes a page. It never grants link access: the asker does, on the page itself."""

import asyncio
import secrets
from datetime import timedelta
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from lockstitch.agent.tools.definition import Tool, ToolContext, ToolResult, leaves_nothing, typed
from lockstitch.agent.tools.made_files import MadeFile, can_show_files, file_stem, show_file, store_made
from lockstitch.approvals.arguments import BadArguments
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.models import Conversation, SurfaceName
from lockstitch.db.columns import now
from lockstitch.errors import LockstitchError
from lockstitch.features.pages.models import Page
from lockstitch.features.pages.sandbox import standalone_document
from lockstitch.features.pages.service import (
    KEY_BYTES,
    NOT_KEPT,
    PAGES_PATH,
    READERS,
    access_to,
    erase_from_transcript,
    store_page,
)
from lockstitch.features.pages.settings import PageSettings
from lockstitch.identity.models import MembershipStatus, Person
from lockstitch.storage.models import File
from lockstitch.text import one_line

_LONGEST_TITLE = 120
# The model can revise a page that it still sees, but pays for it in every later step.
_LONGEST_LEFT_IN_VIEW = 20_000


class PublishPage(BaseModel):
    # An unknown argument could hold a copy of the page that nothing would erase.
    model_config = ConfigDict(extra="forbid")

    title: str = Field(pattern=r"\S", max_length=500)
    html: str = Field(pattern=r"\S")
    access: Literal["members", "link"] | None = None
    days: Literal[7, 30, 90] | None = None


def _asker(attempt: StepAttempt) -> Person:
    return attempt.run.owner if attempt.run else attempt.asker


def _is_offered(attempt: StepAttempt) -> bool:
    is_external = attempt.asker.standing.is_external or _asker(attempt).standing.is_external
    return attempt.settings.of(PageSettings).publishing and not is_external


def _check(arguments: PublishPage, attempt: StepAttempt) -> None:
    if (size := len(arguments.html.encode())) > (most := attempt.settings.of(PageSettings).largest_page):
        raise BadArguments({"html": f"it has {size:,} bytes, and a page can have {most:,}"})
    if arguments.html == NOT_KEPT:
        raise BadArguments({"html": "that is a placeholder, so write the page out in full"})


async def _publish(context: ToolContext, arguments: PublishPage) -> ToolResult:
    attempt = context.attempt
    if not _is_offered(attempt):  # The call may have waited for approval.
        raise LockstitchError("Not published: publishing is now off, or the asker is no longer a member.")
    place = await context.runtime.audiences.place(attempt)
    if place.surface is SurfaceName.SLACK and not context.runtime.environment.public_url:
        told = await _upload(context, arguments)
    else:
        told = await _host(context, arguments, place)
    return ToolResult(told, is_outside_content=False)


async def _host(context: ToolContext, arguments: PublishPage, place: Conversation) -> str:
    attempt, asker = context.attempt, _asker(context.attempt)
    settings = attempt.settings.of(PageSettings)
    audience = await context.runtime.audiences.now(attempt)
    is_a_channel = place.surface is not SurfaceName.NONE and audience.sole_reader_id is None
    has_a_person = asker.standing is not MembershipStatus.BOT
    if not (is_a_channel or has_a_person):
        raise LockstitchError("Not published: this run has no channel and no person who could open a page.")
    wants_link = (arguments.access or settings.page_access) == "link"
    page = Page(
        workspace_id=attempt.workspace.id,
        key=secrets.token_hex(KEY_BYTES),
        call_id=context.call_id,
        asker_id=asker.id,
        title=one_line(arguments.title, _LONGEST_TITLE),
        html=arguments.html,
        channel=place.channel if is_a_channel else None,
        is_private=audience.is_private,
        offers_link=wants_link and attempt.settings.page_links and has_a_person,
        expires_at=now() + timedelta(days=arguments.days or settings.page_days),
    )
    page = await context.database.write(_store, context, page, arguments)

    address = f"{context.runtime.environment.public_url or ''}{PAGES_PATH}{page.key}"
    told = [
        f"Published for {READERS[access_to(page, attempt.workspace)]}, until {page.expires_at:%Y-%m-%d}.",
        f"Put this link in your reply: [Open the page]({address})",
    ]
    if page.offers_link:
        told.append("To open it to anyone with the link, the asker clicks the button above it. Say so.")
    elif wants_link:
        is_allowed = attempt.settings.page_links
        why = "no person asked who could confirm it" if is_allowed else "an admin has forbidden it"
        told.append(f"It cannot be opened to anyone with the link: {why}.")
    if not audience.has_only_members:
        told.append("Guests and people from other companies cannot sign in.")
    return "\n".join(told)


def _store(tx: Session, context: ToolContext, page: Page, arguments: PublishPage) -> Page:
    stored = store_page(tx, page)
    if stored is page and arguments.html == NOT_KEPT:
        raise LockstitchError("The page was published, and has since been deleted.")
    _lighten_transcript(tx, context, arguments)
    return stored


async def _upload(context: ToolContext, arguments: PublishPage) -> str:
    if not can_show_files(context.attempt):
        raise LockstitchError(
            "Not published: LOCKSTITCH_PUBLIC_URL is not set, and a background task cannot post a file. "
            "Put the content in your result."
        )
    title = one_line(arguments.title, _LONGEST_TITLE)
    name = file_stem(title).rstrip("-") or "page"
    document = await asyncio.to_thread(
        standalone_document, title, arguments.html, is_held=context.follows_outside_content
    )
    made = MadeFile(f"{name}.html", "text/html", document.encode(), title)

    def store(tx: Session) -> File:
        _lighten_transcript(tx, context, arguments)
        return store_made(tx, context, made)

    await show_file(context, await context.database.write(store))
    return (
        f"There is no public address for pages, so it was posted here as the file {made.name}, "
        "to be downloaded and opened in a browser. It has no link."
    )


def _lighten_transcript(tx: Session, context: ToolContext, arguments: PublishPage) -> None:
    if len(arguments.html) > _LONGEST_LEFT_IN_VIEW:
        erase_from_transcript(tx, context.call_id)


PUBLISH_PAGE = Tool(
    name="publish_page",
    description="Publish a self-contained HTML page. Scripts run, with no network, storage or links out.",
    arguments=typed(PublishPage),
    run=_publish,
    title=lambda _: "Publishing a page",
    is_idempotent=True,
    is_own=True,
    footprint=leaves_nothing,  # Only those who can read the conversation can open it.
    most_per_answer=lambda settings: settings.of(PageSettings).answer_pages,
    is_offered=_is_offered,
    check=_check,
)
