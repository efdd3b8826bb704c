"""What people do with their Home tab."""

from itertools import takewhile

from sqlalchemy import select

from lockstitch.conversations.models import Conversation
from lockstitch.features.memory.models import Note
from lockstitch.identity.models import Person


async def redrawn(world, user, act):
    before = world.slack.home(user)
    await act
    return await world.until(lambda: world.slack.home(user) is not before and world.slack.home(user))


async def open_home(world, user):
    return await redrawn(world, user, world.slack.open_home(user))


async def press(world, user, button, **more):
    return await redrawn(world, user, world.slack.click_home(user, button, **more))


def waiting_links(home):
    blocks = takewhile(lambda block: block.get("text", {}).get("text") != "Your tasks", home.view["blocks"])
    return [block["accessory"]["url"] for block in blocks if "url" in block.get("accessory", {})]


async def change(world, user, **fields):
    changed = {"id": user, "team_id": world.slack.team_id, "name": "changed", **fields}
    await world.slack.send_event({"type": "user_change", "user": changed})
    await world.slack.settled()


async def newcomer(world):
    """A member who has asked one thing."""
    user = world.slack.add_user("newcomer")
    await world.answered(await world.ask(world.script("Hello."), user=user))
    return user


async def add_notes(world, user, *texts, is_todo=True):
    def add(tx):
        author = tx.scalars(select(Person.id).filter_by(slack_user_id=user)).one()
        place = {"conversation_id": tx.scalar(select(Conversation.id)), "channel": "D1", "source": "a test"}
        flags = dict.fromkeys(["is_shared", "is_pinned", "is_unasked", "is_outside_content"], False)
        notes = [
            Note(workspace_id=1, author_id=author, text=text, is_todo=is_todo, **place, **flags)
            for text in texts
        ]
        tx.add_all(notes)
        tx.flush()
        return [note.id for note in notes]

    return await world.in_database(add)
