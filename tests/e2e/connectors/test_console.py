"""Connectors, webhooks and agents, managed without a config file."""

import re

import pytest

from lockstitch.config.applying import export_config
from lockstitch.config.schema import ConfigFile
from tests.support import hooks
from tests.support.api_client import client
from tests.support.connectors.signing_in import connect, whoami
from tests.support.console.filling import open_form, save
from tests.support.later import schedule
from tests.support.world import unique

USES_NOTES = {"connectors": ["notes"], "approvers": []}


async def shows(world, admin, path, text):
    async def is_showing():
        return text in (await admin.get(path)).text

    await world.until(is_showing)


async def deliver(world, name, secret):
    return (await hooks.deliver(world, name, headers={"authorization": f"Bearer {secret}"}))[0]


async def test_a_pasted_token_is_sealed_and_never_follows_a_new_address(world, admin, authority):
    token = authority.token_of("team")
    wanted = {"name": "notes", "url": authority.url, "secret": f"Bearer {token} "}
    refused = await (await open_form(admin, "/connectors")).refused(wanted)
    assert refused.marked == ["url"] and "private or local" in refused.page.text
    assert refused.values["name"] == "notes" and token not in refused.page.html
    await world.reconfigure(connector_private_hosts=authority.hosts)
    page = await save(admin, "/connectors", wanted | {"command": "true", "token_env": "OPENAI_API_KEY"})
    await world.reconfigure(agent=USES_NOTES, connector_private_hosts=authority.hosts)  # The file lacks it.

    assert (await whoami(world)).tool_results == ["Signed in as team."]
    exported = await world.in_database(export_config, 1)
    assert exported["connectors"] == {"notes": {"url": authority.url, "from_console": True}}
    assert ConfigFile.model_validate(exported) and token not in page.html
    assert token.encode() not in world.stored_bytes()

    form = await open_form(admin, "/connectors/notes")
    assert (await form.refused({"url": f"{authority.url}/other"})).marked == ["secret"]
    await save(admin, "/connectors/notes", {"secret": authority.token_of("robot")})
    assert (await whoami(world)).tool_results == ["Signed in as robot."]
    await world.reconfigure(agent=USES_NOTES)
    await shows(world, admin, "/connectors/notes", "private or local")
    assert "notes__whoami" not in (await whoami(world)).tools

    assert (await admin.post("/connectors/notes/remove")).status == 422
    await world.reconfigure()
    assert "is removed" in (await admin.post("/connectors/notes/remove")).text
    assert world.product.sql("select 1 from stored_secrets") == []


@pytest.mark.full
@pytest.mark.parametrize("is_given", [False, True])
async def test_an_admin_signs_in_to_a_shared_connector(world, admin, authority, is_given):
    await world.reconfigure(connector_private_hosts=authority.hosts)
    wanted = {"name": "notes", "url": authority.url, "oauth": "shared"}
    if is_given:
        given = authority.add_client(f"{world.product.url}/oauth/callback")
        wanted |= {"client_id": given.client_id, "secret": given.client_secret}
    assert "Needs a sign-in" in (await save(admin, "/connectors", wanted)).text
    await world.reconfigure(agent=USES_NOTES, connector_private_hosts=authority.hosts)
    assert not [name for name in (await whoami(world)).tools if name.startswith("notes__")]

    await connect(admin, "team", "/connectors/notes/sign-in")

    await shows(world, admin, "/connectors/notes", "2 tools")
    authority.access.clear()
    assert (await whoami(world, world.colleague)).tool_results == ["Signed in as team."]
    assert len(authority.clients) == 1
    assert "Needs a sign-in" in (await admin.post("/connectors/notes/sign-out")).text
    assert authority.refresh == {} and "notes__whoami" not in (await whoami(world)).tools
    await connect(admin, "team", "/connectors/notes/sign-in")
    change = {"oauth": "personal"}
    if is_given:
        assert (await (await open_form(admin, "/connectors/notes")).refused(change)).marked == ["secret"]
        change["secret"] = given.client_secret
    await save(admin, "/connectors/notes", change)
    assert len(world.product.sql("select 1 from stored_secrets")) == is_given
    assert world.product.sql("select 1 from grants") == []


@pytest.mark.full
async def test_what_is_the_hosts_stays_the_hosts(world, admin, authority):
    hosts = {"url": f"{authority.url}?key=of-the-host", "token_env": "OPENAI_API_KEY"}
    await world.reconfigure(
        connectors={"notes": hosts, "shell": {"command": ["true"]}}, connector_private_hosts=authority.hosts
    )
    api, elsewhere = await client(world, "manage"), f"{authority.issuer}/mcp"
    form = await open_form(admin, "/connectors/notes")
    assert "of-the-host" not in form.page.html

    assert "OPENAI_API_KEY" in (await form.refused({"url": elsewhere})).page.text
    assert "OPENAI_API_KEY" in await api.refused(422, "PATCH /connectors/notes", {"url": elsewhere})
    for key in ("token_env", "client_secret_env", "command", "from_console"):
        await api.refused(422, "PATCH /connectors/notes", {key: "PATH"})
    await api.refused(
        422, "POST /webhooks", {"name": "a", "values": {"instructions": "Go.", "secret_env": "PATH"}}
    )
    assert "lockstitch apply" in await api.refused(422, "PATCH /connectors/shell", {"url": elsewhere})
    assert (await admin.post("/connectors/shell", url=elsewhere)).status == 422
    assert (await admin.post("/connectors/shell/remove")).status == 422
    deciding = (await client(world, "approvals")).token["token"]
    assert "approvals scope" in await api.refused(422, "PATCH /connectors/notes", {"secret": deciding})

    await api.ok("PATCH /connectors/notes", {"url": elsewhere, "secret": "our-own"})
    listed = (await api.ok("GET /connections"))["items"][0]
    assert (listed["token_env"], listed["has_secret"]) == (None, True) and "our-own" not in str(listed)


async def test_a_webhook_gets_a_secret_that_is_shown_once(world, admin):
    name, instructions = unique("hook"), world.script("Heard.")
    at = f"/webhooks/{name}"
    form = await open_form(admin, "/webhooks")
    assert (await form.refused({"name": name, "instructions": "Go.", "secret": "short"})).marked == ["secret"]
    made = await save(admin, "/webhooks", {"name": name, "instructions": instructions})
    secret = re.search(r'id="secret"[^>]*>([^<]+)', made.html)[1]
    await world.reconfigure(answer_steps=11)  # A config file that lacks it.

    assert [await deliver(world, name, each) for each in ("wrong", secret)] == [401, 202]
    await world.have_runs_end()
    assert len(world.requests(instructions)) == 1
    assert secret not in (await admin.get(at)).html + str(await world.in_database(export_config, 1))
    assert secret.encode() not in world.stored_bytes()
    assert (await (await open_form(admin, at)).refused({"filter": "{"})).marked == ["filter"]
    await save(admin, at, {"filter": '{"var": "urgent"}'})
    await save(admin, at, {"secret": (pasted := "a-secret-of-the-senders")}, f"{at}/secret")
    assert [await deliver(world, path, each) for path, each in ((name, secret), (f"1/{name}", pasted))] == [
        401,
        200,
    ]
    await admin.post(f"{at}/remove")
    assert await deliver(world, name, pasted) == 404


@pytest.mark.full
async def test_webhooks_over_the_api(world, admin):
    api, name = await client(world, "manage"), unique("hook")
    values = {"instructions": "Go.", "filter": '{"var": "urgent"}'}
    made = await api.ok("POST /webhooks", {"name": name, "values": values})
    assert (made["path"], await deliver(world, name, made["secret"])) == (f"/hooks/{name}", 200)

    refused = await api.send(f"PATCH /webhooks/{name}", {"values": {"agent": "nobody"}})
    assert [each["field"] for each in refused.body["error"]["fields"]] == ["agent"]
    await api.ok(f"PATCH /webhooks/{name}", {"values": {"runs_per_minute": 5}})
    renewed = await api.ok(f"PUT /webhooks/{name}/secret")
    assert [await deliver(world, name, each["secret"]) for each in (made, renewed)] == [401, 200]
    [listed] = (await api.ok("GET /webhooks"))["items"]
    assert listed["values"]["runs_per_minute"] == 5 and renewed["secret"] not in str(listed)
    await api.ok(f"DELETE /webhooks/{name}")
    await api.refused(404, f"DELETE /webhooks/{name}")

    await world.reconfigure(webhooks={name: {"instructions": "Go.", "secret_env": "HOOK_SECRET"}})
    assert "HOOK_SECRET" in await api.refused(422, f"PUT /webhooks/{name}/secret")
    await api.ok(f"DELETE /webhooks/{name}")


@pytest.mark.full
async def test_deleting_an_agent_ends_its_work_and_frees_its_handle(world, admin):
    handle = unique("agent")
    await world.reconfigure(agents={handle: {}}, channels={world.channel: {"agent": handle}})
    task = await schedule(world)
    asked, _ = await world.begin()
    assert "default agent" in (await admin.post("/agents/helper/delete")).text
    assert world.channel in (await admin.get(f"/agents/{handle}/manage")).text
    await world.reconfigure()
    await save(admin, f"/agents/{handle}/manage", {"handle": f"{handle}x"}, f"/agents/{handle}/rename")
    handle += "x"
    assert "1 scheduled task is deleted" in (await admin.get(f"/agents/{handle}/manage")).text

    assert handle not in (await admin.post(f"/agents/{handle}/delete")).text

    await world.answered(asked)
    assert task.row.state == "deleted"
    world.product.sql(
        "update scheduled_tasks set state = 'active', instruction = 'Go.' where id = :id", id=task.id
    )
    assert await task.run() == "barred"  # As one that was saved at that very moment.
    await admin.post(f"/tasks/{task.id}/delete")
    await world.ask("Are you there?", under=asked)
    await world.until(lambda: any("has been deleted" in note for note in world.notes(world.asker)))
    assert (await admin.get(f"/agents/{handle}")).status == 404
    assert f"{handle} (deleted" in (await admin.get("/conversations?whose=all")).text
    await save(admin, "/agents", {"handle": handle})
    await (await client(world, "manage")).ok(f"DELETE /agents/{handle}")


@pytest.mark.full
async def test_the_doctor_knows_what_the_console_keeps(world, admin, authority):
    await world.reconfigure(connector_private_hosts=authority.hosts)
    for name in ("notes", "diary"):
        await save(admin, "/connectors", {"name": name, "url": authority.url, "oauth": "shared"})
    await connect(admin, "team", "/connectors/notes/sign-in")
    await save(admin, "/webhooks", {"name": "ci", "instructions": "Go."})

    said = " ".join((await world.product.command("doctor"))[1].split())

    assert "notes offers notes__whoami (read)" in said
    assert "diary needs a sign-in" in said and "ci listens at" in said
