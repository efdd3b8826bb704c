"""Who the app is, who a user is, and where to open a socket."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from slacksim.errors import SlackError
from slacksim.methods.arguments import optional
from slacksim.serving import Json
from slacksim.workspace import Workspace

ORGANISATION = "E0SIM"


def auth_test(slack: Workspace, _args: Json) -> Json:
    """For an org-wide token, the organisation stands where a workspace would."""
    return {
        "url": f"{slack.server.url}/",
        "team": slack.team_name,
        "team_id": slack.team_id,
        "user": slack.users[slack.bot_user_id].name,
        "user_id": slack.bot_user_id,
        "bot_id": slack.bot_id,
        "is_enterprise_install": slack.org_wide,
    } | ({"team_id": ORGANISATION, "enterprise_id": ORGANISATION} if slack.org_wide else {})


def open_connection(slack: Workspace, _args: Json) -> Json:
    ticket = slack.sockets.issue_ticket()
    opened: Json = {"url": f"ws://127.0.0.1:{slack.server.port}/link/?ticket={ticket}&app_id={slack.app_id}"}
    if not slack.socket_mode:
        opened["response_metadata"] = {"messages": ["[WARN] Socket Mode is not turned on."]}
    return opened


def user_info(slack: Workspace, args: Json) -> Json:
    user = slack.users.get(optional(args, "user"))
    if user is None:
        raise SlackError("user_not_found")
    profile = {"real_name": user.name, "display_name": user.name, "team": user.team_id}
    if user.bot_id and user.app_id:
        profile |= {"bot_id": user.bot_id, "api_app_id": user.app_id}
    wire: Json = {
        "id": user.id,
        "team_id": user.team_id,
        "name": user.name,
        "deleted": user.deleted,
        "is_bot": user.bot_id is not None,
        "is_app_user": False,
        "profile": profile,
    }
    if user.team_id != slack.team_id:
        # An outsider's profile is reduced, and sharing a channel makes them no stranger.
        return {"user": wire | {"is_stranger": False}}
    if user.email and "users:read.email" in slack.scopes:
        profile["email"] = user.email
    wire |= {
        "real_name": user.name,
        "tz": user.tz,
        "tz_offset": _utc_offset(user.tz),
        "is_admin": user.admin,
        "is_owner": False,
        "is_restricted": user.guest,
        "is_ultra_restricted": False,
    }
    return {"user": wire}


def _utc_offset(zone: str) -> int:
    try:
        return int((datetime.now(ZoneInfo(zone)).utcoffset() or timedelta()).total_seconds())
    except (ZoneInfoNotFoundError, ValueError):
        return 0
