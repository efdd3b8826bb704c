"""Every command, route and operation that lets an admin change something logs it, with its name.

A new one fails the first test until it has a step in a walk here, or a reason to log nothing.
"""

import base64
import re
from contextlib import AsyncExitStack

import pytest
from typer.main import get_command

from api.rest.openapi import routed_operations
from cli.commands import app
from lockstitch.features.projects.service import create_project
from lockstitch.identity.sign_in import installer
from lockstitch.operations.audit_log import activity_records
from lockstitch.storage.volumes.archives import zipped
from tests.e2e.console import test_routes as listed
from tests.e2e.console.test_members import known
from tests.e2e.console.test_setup_slack import is_listening
from tests.e2e.features.home.opening import add_notes
from tests.e2e.workspaces.hosting import Browser, hosting_world
from tests.support.api_client import client
from tests.support.console.filling import open_form
from tests.support.console.furnishing import add_neighbour
from tests.support.console.records import SKILL, add_page, add_table
from tests.support.console.visitor import NO_MODEL_OR_SLACK
from tests.support.console.web_channel import create_channel, named
from tests.support.later import held, schedule, start_background

NOT_LOGGED = {
    "It changes nothing": """
        doctor, manifest, export, connections, activity, backup, demo, keys new, approvals list,
        approvals show, approvals failures, approvals export, tasks list, tasks runs, agents list,
        agents show, agents tools, agents test, agents try-triggers, agents feedback, memory list,
        skills list, skills export, projects list, projects export, projects trash, members list, pages list,
        tokens list, workspaces list, /setup/model/test, /setup/slack/check, /channels,
        /agents/{handle}/triggers/{key}/try
    """,
    "It only does what the settings ask for": "api, worker, housekeeping",
    "It is in the audit record, or is conversation": """
        approvals approve, approvals reject, approvals edit, approvals answer, chat, approve, reject,
        answer_question, start_conversation, send_message, stop_conversation,
        /approvals/{request_id}/{revision}/{choice}
    """,
    "It begins a sign-in elsewhere, whose end is logged": """
        /setup/slack-account, /connectors/{name}/sign-in, /slack/sign-in/callback
    """,
    "It is a person's own affair, in which an admin has no more rights": """
        remove_my_connection, /sign-in/home/{secret}, /sign-out, /web-channels, /notifications/push,
        /notifications/push/{subscription}/remove, /notifications/email/code, /notifications/email/{choice},
        /notifications/email/address, /chats/{key}/messages, /chats/{key}/stop,
        /chats/{key}/continue/{answer}, /chats/{key}/returned, /chats/{key}/share/{answer},
        /chats/{key}/unshare, /answers/{answer}/feedback, /p/{key}/{change}, /connections/{name},
        /connections/{name}/remove, /web-channels/{channel}/messages, /notes/{note}/undo,
        /web-channels/{channel}/threads/{topic}/messages, /web-channels/{channel}/threads/{topic}/stop,
        /web-channels/{channel}/threads/{topic}/continue/{answer}
    """,
}

# Each step is what to do, and after "=>" what the log must gain. A word in braces is filled in.
COMMANDS = """
    pause => workspace_paused {workspace}
    resume => workspace_resumed {workspace}
    sign-in => sign_in_link_made {admin}
    agents create sales => agent_created sales
    agents edit sales instructions="Sell." => agent_edited sales (instructions)
    agents route sales fetch_url C0ROUTE => agent_edited sales (tools)
    agents publish sales => agent_published sales, version 1
    agents off sales => agent_edited sales (slack)
    agents on sales => agent_edited sales (slack)
    agents rename sales shop => agent_edited sales, renamed to shop
    agents delete shop => agent_deleted shop
    apply first.toml => settings_saved answer_steps; models_saved openai-chat:small; channels_saved C0FILE; \
        connector_added wiki; webhook_added deploys; agent_created filed; agent_published filed, version 1
    apply first.toml =>
    apply second.toml => connector_removed wiki; webhook_edited deploys; agent_edited filed (approvers)
    tasks pause {task} => task_paused task {task} (asker)
    tasks resume {task} => task_resumed task {task} (asker)
    tasks run {task} => task_run task {task} (asker)
    tasks cancel {run} => run_cancelled run {run} (asker)
    tasks delete {task} => task_deleted task {task} (asker)
    close {workflow} => conversation_closed {workflow}
    memory delete {note} => note_deleted note {note} (asker)
    skills import weekly-report => skill_saved weekly-report ({admin})
    skills delete 1 => skill_deleted weekly-report ({admin})
    pages delete {page} => page_deleted page {page} ({admin})
    projects create plans => project_saved plans
    projects import plans => project_saved plans
    projects link plans C0LINK => project_linked plans (C0LINK)
    projects unlink plans C0LINK => project_unlinked plans (C0LINK)
    projects revert 1 => rows_restored stock
    projects drop-table stock orders --yes => project_saved stock (dropped the table orders)
    projects delete plans --yes => project_deleted plans
    tokens create script => token_created script ({admin})
    tokens revoke 1 => token_revoked script ({admin})
    members make-admin {person_id} => admin_made leaver
    members remove-admin {person_id} => admin_removed leaver
    members invite new@example.com => invitation_made new@example.com
    members withdraw new@example.com => invitation_withdrawn new@example.com
    members access invited => limited_to_invited {workspace}
    members erase {person_id} --yes => person_erased Erased person
    workspaces link Neighbours => install_link_made Neighbours
    workspaces withdraw {link} => install_link_withdrawn Neighbours
    workspaces trust Neighbour => workspace_trusted Neighbour
    workspaces confine Neighbour => workspace_confined Neighbour
    keys rotate => key_rotated the encryption key
    keys retire --yes => keys_retired the earlier encryption keys
"""
# These two need Lockstitch stopped.
WHILE_STOPPED = {"restore", "run"}

HOOK, CONNECTOR = (
    {"instructions": "Go."},
    {"name": "wiki", "url": "https://wiki.example/mcp", "oauth": "shared"},
)
API = [
    ("create_agent", {"handle": "sales"}, "agent_created sales"),
    ("edit_agent", {"values": {"instructions": "Sell."}}, "agent_edited sales (instructions)"),
    ("set_tool", {"settings": {"approval": "always"}}, "agent_edited sales (tools)"),
    ("set_route", {"route": {"channel": "C0ROUTE"}}, "agent_edited sales (tools)"),
    ("publish_agent", {}, "agent_published sales, version 1"),
    ("delete_agent", None, "agent_deleted sales"),
    ("add_connector", CONNECTOR, "connector_added wiki"),
    ("edit_connector", {"scopes": ["read"]}, "connector_edited wiki"),
    ("sign_everyone_out", {}, "connector_signed_out wiki"),
    ("remove_connector", None, "connector_removed wiki"),
    ("add_webhook", {"name": "wiki", "values": HOOK}, "webhook_added wiki"),
    ("edit_webhook", {"values": {"instructions": "Stop."}}, "webhook_edited wiki"),
    ("replace_webhook_secret", {}, "webhook_secret_replaced wiki"),
    ("remove_webhook", None, "webhook_removed wiki"),
    ("pause_task", {}, "task_paused task {task} (asker)"),
    ("resume_task", {}, "task_resumed task {task} (asker)"),
    ("run_task", {}, "task_run task {task} (asker)"),
    ("cancel_run", {}, "run_cancelled run"),
    ("delete_task", None, "task_deleted task {task} (asker)"),
]


def archive(files, name):
    return {"archive": base64.urlsafe_b64encode(zipped(files, name)).decode()}


# A route, what is posted, and what the log gains. "@" is the page whose form is filled in, and a word in
# braces gives that part of the path for this step.
CONSOLE = [
    ("/settings/pause", {"paused": "1"}, "workspace_paused {workspace}"),
    ("/settings/pause", {}, "workspace_resumed {workspace}"),
    ("/settings/{name}", {"{name}": "pages", "@": "", "page_days": "7"}, "settings_saved page_days"),
    ("/models/new", {"@": "/models", "model": "openai-chat:small"}, "models_saved openai-chat:small"),
    ("/models/{model_id}", {"@": "", "name": "Small"}, "models_saved openai-chat:small"),
    ("/models", {"@": "", "fast_model": "openai-chat:small"}, "settings_saved fast_model"),
    ("/channels/{channel}", {"{channel}": "C0ROOM", "@": "", "ambient": "on"}, "channels_saved C0ROOM"),
    ("/agents", {"@": "", "handle": "shop"}, "agent_created shop"),
    (
        "/agents/{handle}/rename",
        {"{handle}": "shop", "@": "/agents/shop/manage", "handle": "sales"},
        "agent_edited shop, renamed to sales",
    ),
    ("/agents/{handle}", {"@": "", "capabilities:slack": "on"}, "agent_edited sales (capabilities)"),
    ("/agents/{handle}/slack", {"@": "", "slack": None}, "agent_edited sales (slack)"),
    (
        "/agents/{handle}/tools/{name}",
        {"{name}": "fetch_url", "@": "", "enabled": None},
        "agent_edited sales (tools)",
    ),
    (
        "/agents/{handle}/triggers/{key}",
        {"{key}": "new", "@": "", "event": "message"},
        "agent_edited sales (triggers)",
    ),
    ("/agents/{handle}/versions", {"@": ""}, "agent_published sales, version 1"),
    ("/agents/{handle}/delete", {}, "agent_deleted sales"),
    ("/connectors", {"@": "", **CONNECTOR}, "connector_added wiki"),
    ("/connectors/{name}", {"@": "", "scopes": "read"}, "connector_edited wiki"),
    ("/connectors/{name}/sign-out", {}, "connector_signed_out wiki"),
    ("/connectors/{name}/remove", {}, "connector_removed wiki"),
    ("/webhooks", {"@": "", "name": "wiki", **HOOK}, "webhook_added wiki"),
    ("/webhooks/{name}", {"@": "", "instructions": "Stop."}, "webhook_edited wiki"),
    ("/webhooks/{name}/secret", {"@": "/webhooks/wiki"}, "webhook_secret_replaced wiki"),
    ("/webhooks/{name}/remove", {}, "webhook_removed wiki"),
    ("/tasks/{task}/{change}", {"{change}": "delete"}, "task_deleted task {task} (asker)"),
    ("/tasks/runs/{run}/cancel", {"{run}": "{later_run}"}, "run_cancelled run {later_run} (asker)"),
    ("/runs/{run}/cancel", {}, "run_cancelled run {run} (asker)"),
    ("/answers/{answer}/close", {}, "conversation_closed {workflow}"),
    ("/conversations/{conversation}/close", {}, "conversation_closed {other_workflow}"),
    ("/memory/{note}/delete", {}, "note_deleted note {note} (asker)"),
    ("/pages/{number}/delete", {"{number}": "{page}"}, "page_deleted page {page} ({admin})"),
    ("/skills", {"text": SKILL}, "skill_saved weekly-report (deputy)"),
    (
        "/skills/archive",
        archive({"SKILL.md": SKILL.encode()}, "weekly-report"),
        "skill_saved weekly-report (deputy)",
    ),
    (
        "/skills/{skill}",
        {"description": "New.", "instructions": "New."},
        "skill_saved weekly-report (deputy)",
    ),
    ("/skills/{skill}/delete", {}, "skill_deleted weekly-report (deputy)"),
    ("/projects", {"name": "wiki"}, "project_saved wiki"),
    ("/projects/{name}/archive", archive({"a.txt": b"a"}, "wiki"), "project_saved wiki"),
    ("/projects/{name}/hosts", {"hosts": "wiki.example"}, "project_saved wiki (hosts)"),
    ("/projects/{name}/link", {"channel": "C0LINK"}, "project_linked wiki (C0LINK)"),
    ("/projects/{name}/unlink", {"channel": "C0LINK"}, "project_unlinked wiki (C0LINK)"),
    (
        "/web-channels/{channel}/projects/{link}",
        {"{link}": "link", "project": "wiki"},
        "project_linked wiki (web:1)",
    ),
    ("/projects/{name}/delete", {"confirmation": "wiki"}, "project_deleted wiki"),
    ("/projects/{name}/trash/{removal}/revert", {"{name}": "stock"}, "rows_restored stock"),
    ("/web-channels/{channel}/details", {"name": "lounge"}, "web_channel_changed #lounge (details)"),
    (
        "/web-channels/{channel}/members/{member}/{role}",
        {"{role}": "add"},
        "web_channel_changed #lounge (members)",
    ),
    (
        "/web-channels/{channel}/messages/{message}/delete",
        {},
        "web_channel_changed #lounge (deleted a message)",
    ),
    (
        "/web-channels/{channel}/details/{switch}",
        {"{switch}": "archive"},
        "web_channel_changed #lounge (archiving)",
    ),
    ("/tokens", {"name": "script", "read": "on", "days": "30"}, "token_created script (deputy)"),
    ("/tokens/{token_id}/revoke", {}, "token_revoked script (deputy)"),
    ("/members/{person_id}/admin", {"admin": "yes"}, "admin_made leaver"),
    ("/members/invitations", {"email": "new@example.com"}, "invitation_made new@example.com"),
    ("/members/invitations/withdraw", {"email": "new@example.com"}, "invitation_withdrawn new@example.com"),
    ("/members/access", {"access": "invited"}, "limited_to_invited {workspace}"),
    ("/workspaces/links", {"label": "Neighbours"}, "install_link_made Neighbours"),
    ("/workspaces/links/{link}/withdraw", {}, "install_link_withdrawn Neighbours"),
    (
        "/workspaces/{workspace}/trust",
        {"{workspace}": "{tenant}", "trusted": "yes"},
        "workspace_trusted Neighbour",
    ),
    ("/members/{person_id}/erase", {"name": "leaver"}, "person_erased"),
    ("/setup/slack/disconnect", {}, "slack_disconnected {workspace}"),
]
# These need an installation that has nothing connected.
AT_SET_UP = {"/setup/model", "/setup/slack"}
# It shares its function with the route for a project's trash, but takes a removal that the agent made.
AS_ANOTHER = {"/removals/{removal}/revert"}


def steps_of_commands():
    return [
        [part.strip() for part in line.split("=>")]
        for line in COMMANDS.replace("\\\n", "").strip().splitlines()
    ]


def command_names(group, before=""):
    for word in list(group.commands) if not before else ():
        group.load(word)
    for name, command in group.commands.items():
        yield from command_names(command, f"{name} ") if hasattr(command, "commands") else [before + name]


def test_whatever_can_change_something_is_walked_here_or_has_a_reason_not_to_be():
    commands = set(command_names(get_command(app)))
    listings = (listed.OPEN, listed.MEMBERS, listed.OWNERS, listed.ADMINS, listed.OPERATORS, listed.LAST)
    routes = {path for method, path in listed.routes(*listings) if method == "POST"}
    operations = {each.name for each in routed_operations() if each.method != "GET"}
    typed = [f"{line} " for line, _ in steps_of_commands()]
    walked = {name for name in commands if any(line.startswith(f"{name} ") for line in typed)}
    walked |= {name for name, *_ in API + CONSOLE} | WHILE_STOPPED | AT_SET_UP | AS_ANOTHER
    excused = {name.strip() for names in NOT_LOGGED.values() for name in names.split(",")}

    assert (commands | routes | operations) ^ (walked | excused) == set()


class Log:
    """Tells what has been logged since it was last asked."""

    def __init__(self, world):
        self.world, self.seen = world, 0

    async def news(self):
        records = [each.model_dump() for each in await self.world.in_database(activity_records, 1, 20)]
        new = [each for each in reversed(records) if each["id"] > self.seen]
        self.seen = records[0]["id"] if records else 0
        return new

    async def gains(self, expected, by, names, step=""):
        wanted = [" ".join(each.split()) for each in expected.format(**names).split(";") if each]
        new = await self.news()
        lines = [f"{each['act']} {each['name']}" for each in new]
        assert [each for each in wanted if not any(line.startswith(each) for line in lines)] == [], (
            step,
            lines,
        )
        assert {each["by"]["name"] for each in new} == ({by} if wanted else set()), step


@pytest.fixture
async def furnished(new_world):
    """An installation with one of everything to change, the names of those things, and its log."""
    world = await hosting_world(new_world)
    product, slack = world.product, world.slack
    slack.scopes.add("users:read.email")
    await product.start()
    async with AsyncExitStack() as stack:
        operator = await (await Browser.open(stack, product)).sign_in(product.sign_in_link)
        await operator.go("/slack/install", slack, slack.add_user("operator"))
    task = await schedule(world)
    asked, run, _ = await start_background(world, held()[0])
    await world.answered(asked)
    asked, later_run, _ = await start_background(world, "Never.")
    await world.answered(asked)
    [note] = await add_notes(world, world.asker, "Buy thread")

    def add_the_rest(tx):
        create_project(tx, installer(tx, 1), "stock", "")
        add_table(tx, "stock")
        return {"page": add_page(tx, "Figures")[0], "person_id": known(tx, "leaver").id}

    names = await world.in_database(add_the_rest)
    names |= {
        "task": task.id,
        "run": run,
        "later_run": later_run,
        "note": note,
        "admin": "operator",
        "link": 1,
    }
    names |= {
        "tenant": await add_neighbour(world),
        "workspace": product.sql("select name from workspaces")[0][0],
    }
    for prefix in ("other_", ""):
        await world.answered(asked := await world.ask(world.script("Hello.")))
        names[f"{prefix}workflow"] = world.workflow_id(asked)
    [[names["answer"], newest]] = product.sql(
        "select id, conversation_id from answers order by id desc limit 1"
    )
    names["conversation"] = newest - 1
    await (log := Log(world)).news()
    return world, names, log


@pytest.mark.full
@pytest.mark.timeout(600)
async def test_every_changing_command_is_logged(furnished):
    world, names, log = furnished
    product, folder = world.product, world.product.folder
    hook = '[webhooks.deploys]\nsecret_env = "HOOK_SECRET"\ninstructions = "{}"\n'
    (folder / "first.toml").write_text(
        '[settings]\nanswer_steps = 7\n[models."openai-chat:small"]\n[channels.C0FILE]\nambient = true\n'
        f'[connectors.wiki]\nurl = "https://wiki.example/mcp"\n{hook.format("Go.")}[agents.filed]\n'
    )
    (folder / "second.toml").write_text(
        f"[connectors]\n{hook.format('Stop.')}[agents.filed]\napprovers = []\n"
    )
    for name, file, content in (("weekly-report", "SKILL.md", SKILL), ("plans", "a.txt", "a")):
        (folder / name).mkdir()
        (folder / name / file).write_text(content)

    for line, expected in steps_of_commands():
        code, printed = await product.command(*line.format(**names).split())
        assert code == 0, (line, printed)
        await log.gains(expected, "operator", names, line)

    await product.terminate()
    await product.command("backup", "last.backup")
    assert (await product.command("restore", "last.backup", "--replace"))[0] == 0
    await log.gains("backup_restored last.backup", "operator", names)
    product.configure("[settings]\nanswer_steps = 8")
    await product.start()
    await log.gains("settings_saved answer_steps", "operator", names)
    assert "operator: settings_saved answer_steps" in (await product.command("activity", "--limit", "1"))[1]


@pytest.mark.full
async def test_every_changing_operation_is_logged(furnished):
    world, names, log = furnished
    deputy = world.slack.add_user("deputy")
    await world.in_database(lambda tx: known(tx, deputy, admin=True))
    program, by_name = await client(world, who=deputy), {each.name: each for each in routed_operations()}
    await log.news()

    for name, body, expected in API:
        path = by_name[name].path.format(handle="sales", tool="fetch_url", name="wiki", id=names["task"])
        await program.ok(f"{by_name[name].method} {path.removeprefix('/api/v1')}", body)
        await log.gains(expected, deputy, names, name)


@pytest.mark.full
async def test_every_changing_route_is_logged(furnished, sign_in):
    world, names, log = furnished
    admin = await named(sign_in, world.product, "deputy", admin=True)
    await (await create_channel(await named(sign_in, world.product, "founder"), name="lounge")).say("Hello.")
    [[message]] = world.product.sql("select max(id) from messages")
    names |= {"handle": "sales", "name": "wiki", "model_id": "openai-chat%3Asmall", "message": message}
    names |= dict.fromkeys(["channel", "skill", "removal", "token_id"], 1) | {"member": names["person_id"]}

    for route, given, expected in CONSOLE:
        parts = {key[1:-1]: value.format(**names) for key, value in given.items() if key[0] == "{"}
        path, fields = route.format(**names | parts), {k: v for k, v in given.items() if k[0] not in "{@"}
        if "@" in given:
            page = await (await open_form(admin, given["@"] or path, path)).submit(fields)
        else:
            page = await admin.post(path, **fields)
        assert page.status in (200, 204), f"{route}: {page.text}"
        await log.gains(expected, "deputy", names, route)

    assert "Project deleted: wiki By deputy" in (await admin.get("/activity")).text


@pytest.mark.full
async def test_connecting_a_model_slack_and_ones_account_is_logged(new_world, sign_in):
    world = await new_world(**NO_MODEL_OR_SLACK)
    await world.product.start()
    admin, log, slack = await sign_in(world.product, world.product.sign_in_link), Log(world), world.slack

    model = {"provider": "openai-chat", "model": "small", "address": world.model.openai_url}
    await admin.post("/setup/model", key=world.model.api_key, **model)
    await log.gains("model_connected openai-chat:small", "Admin", {})
    await admin.post("/setup/slack", bot_token=slack.bot_token, app_token=slack.app_token)
    await log.gains(
        "slack_connected {name}", "Admin", {"name": world.product.sql("select name from workspaces")[0][0]}
    )
    await world.until(lambda: is_listening(world.product))
    code = re.search(r"link \w+-\w+", (await admin.post("/setup/slack-account")).text)[0]
    await world.say(code, channel=slack.dm(world.asker))
    await world.until(lambda: world.product.sql("select 1 from people where is_admin and name = 'asker'"))
    await log.gains("slack_account_linked asker", "asker", {})
