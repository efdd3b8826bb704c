"""Ratings as an admin may read them, in the console and on the command line."""

from sqlalchemy.orm import Session

from api.console.sources import find_sources
from lockstitch.conversations.feedback import answer_words
from lockstitch.db.database import Database
from lockstitch.db.records import Record
from lockstitch.identity.models import Person
from lockstitch.surfaces.slack.directory import Directory
from lockstitch.surfaces.web.answer_log import may_read


async def with_readable_words(
    database: Database, directory: Directory, admin: Person, ratings: list[Record]
) -> list[Record]:
    """Adds the request and the reply to each rating whose conversation this admin could read anyway."""
    closed = {each["conversation"] for each in ratings if each["request"] is None}
    sources = await find_sources(database, directory, admin, closed)

    def is_readable(tx: Session, rating: Record) -> bool:
        if not (source := sources.get(rating["conversation"])) or source.is_shut_out:
            return False
        return source.shows_replies or may_read(tx, admin, rating["conversation"], rating["answer"])

    return await database.read(
        lambda tx: [
            each | answer_words(tx, each["answer"]) if is_readable(tx, each) else each for each in ratings
        ]
    )
