"""The web chat and a run's page as a surface. They draw themselves from SQL, so writing there is enough."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from lockstitch.conversations.attempts import StepAttempt, fenced_answer
from lockstitch.conversations.audience import WEB_CHANNEL, Audience
from lockstitch.conversations.models import Conversation, Notice, SurfaceName
from lockstitch.conversations.reply import Reply
from lockstitch.conversations.uploads import load_upload
from lockstitch.db.changes import wake_only
from lockstitch.db.database import Database
from lockstitch.faults import fault_point
from lockstitch.identity.models import Person, Workspace
from lockstitch.runs.models import Run
from lockstitch.storage.models import File
from lockstitch.surfaces.interface import ChannelListing, FileUnavailable, PlaceInfo, Surface


class WebSurface:
    def __init__(self, database: Database, slack: Surface) -> None:
        self._database = database
        self._slack = slack

    async def check_person(self, workspace: Workspace, person: Person) -> None:
        # Only people with a linked Slack account are checked, and Slack decides their standing.
        await self._slack.check_person(workspace, person)

    async def read_missed(self, workspace: Workspace, conversation: Conversation) -> None:
        """Does nothing, as nothing can be said in a web chat while Lockstitch is down."""

    async def announce_run(self, workspace: Workspace, conversation: Conversation, run: Run) -> None:
        """Does nothing, as a run's page shows the run's own row."""

    async def prepare(self, attempt: StepAttempt) -> PlaceInfo:
        return PlaceInfo("" if attempt.run else "You are in a private web chat with one person.")

    async def audience(self, workspace: Workspace, place: Conversation, asker: Person) -> Audience:
        if place.surface is SurfaceName.NONE:
            return Audience(workspace.id, place.workflow_id, "a webhook's run", True, True)
        return Audience(workspace.id, WEB_CHANNEL, "a web chat", True, True, asker.id)

    async def send_file(self, attempt: StepAttempt, file: File) -> None:
        """Does nothing, as the page shows the file's own row."""

    async def fetch_file(self, workspace: Workspace, key: str, most_bytes: int) -> bytes | None:
        """Loads an upload, which was held to the size limit when it was sent."""
        if not (upload := await self._database.read(load_upload, key)):
            raise FileUnavailable("it has been deleted.")
        return upload.data

    async def searchable_channels(
        self, workspace: Workspace, audience: Audience, reader: Person
    ) -> ChannelListing:
        """Lists nothing, as a web chat is in no channel."""
        return ChannelListing({})

    def side_by_side(self, answers: Sequence[tuple[str, str]]) -> str:
        return "\n\n".join(f"{heading}\n\n{body}" for heading, body in answers)

    def reply_writer(self, attempt: StepAttempt) -> "WebReplyWriter":
        return WebReplyWriter(self._database, attempt)

    async def send_notice(self, workspace: Workspace, conversation: Conversation, notice: Notice) -> None:
        """Does nothing, as the page shows the notice's own row."""


class WebReplyWriter:
    """Stores the text that is being written in the answer's row, which wakes the open pages."""

    pause_seconds = 0.1

    def __init__(self, database: Database, attempt: StepAttempt) -> None:
        self._database = database
        self._attempt = attempt

    async def show_working(self) -> None:
        """Does nothing, as the page shows any unfinished answer as working."""

    async def show(self, reply: Reply) -> None:
        await self._database.write(self._set_live_text, reply.text)
        if reply.text:
            fault_point("mid_stream")

    async def keep_alive(self, reply: Reply) -> None:
        """Does nothing, as nothing expires here."""

    async def pause(self, reply: Reply) -> None:
        await self._database.write(self._set_live_text, "")

    async def finish(self, reply: Reply) -> None:
        await self._database.write(self._set_live_text, "")

    async def hand_over(self) -> None:
        """Does nothing, as SQL already holds what is showing."""

    def _set_live_text(self, tx: Session, text: str) -> None:
        fenced_answer(tx, self._attempt).live_text = text
        wake_only(self._attempt.conversation.id, and_its_channel=False)
