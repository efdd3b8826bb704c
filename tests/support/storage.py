"""A workspace and its threads in the database alone, with no process around them."""

from sqlalchemy import select

from lockstitch.config.installation import home_workspace
from lockstitch.conversations.inbox import Incoming, Place, open_conversation, receive
from lockstitch.conversations.models import SurfaceName
from lockstitch.identity.models import MembershipStatus
from lockstitch.identity.people import Profile, record_profile, slack_person
from lockstitch.surfaces.slack.inbound.messages import ts_time


def connect_slack(tx, team_id, bot_user_id, sealed_token=None):
    workspace = home_workspace(tx)
    workspace.slack_team_id, workspace.slack_bot_user_id = team_id, bot_user_id
    workspace.slack_bot_name, workspace.sealed_slack_bot_token = "agent", sealed_token


def deliver(tx, ts, *, thread="1.0", channel="C1", user="U1", **fields):
    """A member's mention. The thread's workflow id is its `ts`."""
    workspace = home_workspace(tx)
    place = Place(workspace.id, thread, SurfaceName.SLACK, channel, thread, is_direct=False)
    conversation = open_conversation(tx, place)
    author = slack_person(tx, workspace.id, user)
    if author.checked_at is None:
        record_profile(tx, workspace.id, user, Profile(user, MembershipStatus.MEMBER))
    return receive(tx, conversation, author, Incoming(ts, ts_time(ts), **{"addresses_agent": True} | fields))


def rows(tx, table):
    return list(tx.scalars(select(table).order_by(*table.__table__.primary_key)))
