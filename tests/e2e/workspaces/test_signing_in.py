"""Sign in with Slack."""

from urllib.parse import parse_qsl, urlsplit

import pytest
from joserfc.jwk import RSAKey

from lockstitch.config.environment import parse_environment, slack_variable_problems
from lockstitch.errors import LockstitchError
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.install.manifest import SIGN_IN_CALLBACK
from lockstitch.surfaces.slack.install.openid import SlackAccount, proven_account, sign_in_url
from slacksim import SlackSim
from tests.e2e.workspaces.hosting import hosting_world

SIGN_IN, ADDRESS = "/slack/sign-in", "https://lockstitch.example.com"


async def test_an_id_token_counts_only_if_it_is_slacks_for_this_app_and_this_browser(stack):
    slack = await stack.enter_async_context(SlackSim())
    slack.redirect_urls, user = (ADDRESS + SIGN_IN_CALLBACK,), slack.add_user("member")
    client = {"SLACK_CLIENT_ID": slack.client_id, "SLACK_CLIENT_SECRET": slack.client_secret}
    environment = parse_environment(
        {"SLACK_API_URL": slack.api_url, "LOCKSTITCH_PUBLIC_URL": ADDRESS, **client}
    )
    clients = SlackClients(slack.api_url, None, environment.slack_app)
    stack.push_async_callback(clients.close)

    async def prove():
        back = slack.consent(user, sign_in_url(environment, "state", "nonce", None))
        return await proven_account(
            environment, clients, dict(parse_qsl(urlsplit(back).query))["code"], "nonce"
        )

    assert await prove() == SlackAccount(slack.team_id, user)

    wrong = {"iss": "https://slack.example", "aud": "another.app", "nonce": "", "exp": 1}
    for claim, value in (wrong | {"https://slack.com/team_id": ""}).items():
        slack.oauth.forged_claims = {claim: value}
        with pytest.raises(LockstitchError, match="not valid"):
            await prove()
    slack.oauth.forged_claims, slack.oauth.forged_key = {}, RSAKey.generate_key(2048)
    with pytest.raises(LockstitchError, match="bad_signature"):
        await prove()


@pytest.mark.parametrize(
    ("given", "problems"),
    [
        ("SLACK_CLIENT_ID SLACK_CLIENT_SECRET SLACK_SIGNING_SECRET LOCKSTITCH_PUBLIC_URL", ""),
        ("SLACK_CLIENT_ID SLACK_CLIENT_SECRET LOCKSTITCH_PUBLIC_URL", ""),
        ("SLACK_CLIENT_ID SLACK_SIGNING_SECRET", "SLACK_CLIENT_SECRET LOCKSTITCH_PUBLIC_URL"),
        ("SLACK_SIGNING_SECRET LOCKSTITCH_PUBLIC_URL", "SLACK_BOT_TOKEN"),
    ],
)
def test_what_is_missing_beside_the_client_is_named(given, problems):
    environment = parse_environment(dict.fromkeys(given.split(), ADDRESS))

    assert list(slack_variable_problems(environment)) == problems.split()


@pytest.mark.full
async def test_members_get_in_and_others_are_told_why_not(new_world, browser, stack):
    world = await hosting_world(new_world)
    slack, product = world.slack, world.product
    product.environment["SLACK_BOT_TOKEN"] = slack.bot_token
    elsewhere = await stack.enter_async_context(slack.another_workspace("T0ELSE", "Elsewhere"))
    await product.start()
    visitor, thief = await browser(product), await browser(product)

    async def refusal(workspace, user):
        page = await visitor.go(SIGN_IN, workspace, user)
        assert (page.status, (await visitor.get("/")).status) == (403, 401)
        return page.text

    assert "not for guests" in await refusal(slack, slack.add_user("guest", guest=True))
    assert "not installed in the workspace" in await refusal(elsewhere, elsewhere.add_user("stranger"))
    back = await visitor.leave(SIGN_IN, slack, leaver := slack.add_user("leaver"))
    slack.users[leaver].deleted = True
    assert "deactivated account" in (await visitor.get(back)).text
    product.sql("update workspaces set is_by_invitation = true")
    assert "ask an admin for an invitation" in await refusal(slack, world.asker)
    product.sql("update workspaces set is_by_invitation = false")

    # A code that was overheard is no good with another browser's state, as its nonce differs.
    overheard = dict(parse_qsl(urlsplit(await visitor.leave(SIGN_IN, slack, world.asker)).query))
    own = dict(parse_qsl(urlsplit(await thief.leave(SIGN_IN, slack, world.colleague)).query))
    assert (await thief.get(SIGN_IN_CALLBACK, params=overheard)).status == 410
    assert (await thief.get(SIGN_IN_CALLBACK, params=own | {"code": overheard["code"]})).status == 403

    assert f'href="{SIGN_IN}?then=%2Ftasks%3Fwhose%3Dmine"' in (await visitor.get("/tasks?whose=mine")).html
    for then, landing in (
        ("/tasks%3Fwhose%3Dmine", "/tasks?whose=mine"),
        ("//a.test", "/"),
        ("/%5Ca.test", "/"),
    ):
        back = await visitor.leave(f"{SIGN_IN}?then={then}", slack, world.asker)
        assert (await visitor.get(back, allow_redirects=False)).headers["location"] == landing
    assert (await visitor.get(back)).status == 410
    assert [(await visitor.get(path)).status for path in ("/", "/setup", "/slack/install")] == [200, 403, 403]

    posted = dict(parse_qsl(urlsplit(await thief.leave(SIGN_IN, slack, world.colleague)).query))
    assert "colleague" in (await thief.request("POST", SIGN_IN_CALLBACK, data=posted)).text
    operator = await (await browser(product)).sign_in(product.sign_in_link)
    assert "fixed by SLACK_BOT_TOKEN" in (await operator.get("/slack/install")).text
    assert "only its admins" in (await thief.go(await operator.install_link(), slack, world.colleague)).text
