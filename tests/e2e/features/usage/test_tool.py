import re
from datetime import date

import pytest

from lockstitch.billing.caps import Balance, balance_of
from lockstitch.billing.models import person_account
from lockstitch.conversations.reply import NANO
from lockstitch.features.usage.service import balance_words, period_starts, usage_figures
from lockstitch.features.usage.tools import USAGE
from lockstitch.identity.models import Workspace
from slacksim import Say
from tests.support.api_client import client
from tests.support.later import use
from tests.support.world import is_judgement, unique


async def ask(world, user, channel=None, **arguments):
    asked, said = await use(world, "usage", arguments, user=user, channel=channel)
    await world.answered(asked)
    return said


@pytest.fixture
async def admin(world):
    user = world.slack.add_user("admin")
    await world.answered(await world.ask(world.script("Hello."), user=user))
    world.product.sql("update people set is_admin = true where slack_user_id = :user", user=user)
    yield user
    world.product.sql("update people set is_admin = false where slack_user_id = :user", user=user)


async def test_a_member_hears_their_own_figures_which_are_not_kept(world):
    user = world.slack.add_user(name := unique("spender"))

    said = await ask(world, user, by="model", period="day", last=2)

    assert said.startswith(f"Usage of {name}. Periods are in UTC")
    assert re.search(r": 1 request, (\$0\.\d+)\n- openai-chat:scripted: 1 request, \1\n[\d-]+: none", said)
    assert "of the monthly cap of $50.00 is spent" in said and "$500" not in said
    assert world.product.sql("select 1 from tool_calls where result like :name", name=f"%{name}%") == []


@pytest.mark.full
async def test_weeks_begin_on_monday_and_each_api_token_has_its_line(world):
    user = world.slack.add_user(unique("automator"))
    api = await client(world, "chat", who=user)
    for _ in range(2):
        await api.start(world.script("Hello."))

    said = await ask(world, user, by="token", period="week", last=2)

    newer, older = map(date.fromisoformat, re.findall(r"Week from Monday (\S+):", said))
    assert (newer.weekday(), (newer - older).days) == (0, 7)
    assert f"{newer}: 3 requests, $" in said and f"{older}: none" in said
    assert f"- test ({api.token['id']}): 2 requests, $" in said and "- no API token: 1 request, $" in said


@pytest.mark.full
async def test_judgements_and_helpers_count_as_they_do_against_the_cap(world):
    await world.reconfigure(
        models={"openai-chat:quick": {"input_usd_per_mtok": 2.0, "output_usd_per_mtok": 3.0}}
    )
    user, question = world.slack.add_user("thorough"), world.script("You are welcome.")
    world.model.on(lambda request: is_judgement(request) and question in request.text, Say("REQUEST"))
    asked, _ = await use(world, "ask_model", {"model": "quick", "prompt": world.script("Yes.")}, user=user)
    await world.answered(asked)
    await world.say(f"<@{world.colleague}> look", user=user, under=asked)
    await world.say("Seen.", user=world.colleague, under=asked)
    await world.say(question, user=user, under=asked)
    await world.answered(asked, 2)
    [[person]] = world.product.sql("select id from people where slack_user_id = :user", user=user)

    def both(tx):
        [month] = usage_figures(tx, 1, period_starts("month", 1), person_id=person)
        return month.nano_usd, balance_of(tx, tx.get_one(Workspace, 1), person_account(person)).spent

    purposes = world.product.sql("select distinct purpose from usage where person_id = :id", id=person)
    assert {purpose for (purpose,) in purposes} == {"step", "advice", "judgement"}
    summed, counted = await world.in_database(both)
    assert summed == counted > 0


@pytest.mark.parametrize("arguments", [{"who": "all"}, {"who": "asker"}, {"by": "person"}])
async def test_a_member_hears_nobody_elses(world, arguments):
    user = world.slack.add_user("curious")

    said = await ask(world, user, world.slack.dm(user), **arguments)

    assert "Only an admin" in said and "$" not in said


@pytest.mark.full
async def test_what_an_admin_hears_depends_on_who_else_reads(world, admin):
    other = world.slack.add_user(name := unique("Émile"))
    await world.answered(await world.ask(world.script("Hello."), user=other))
    members = world.slack.add_channel("members", members=[admin, other])
    mixed = world.slack.add_channel("mixed", members=[admin, world.slack.add_user("guest", guest=True)])
    direct = world.slack.dm(admin)

    assert f"- {name}: 1 request, $" in await ask(world, admin, direct, by="person")
    assert f"Usage of {name}." in await ask(world, admin, direct, who=f"@{name.upper()}")
    assert "monthly cap of $500.00" in await ask(world, admin, members, who="all")
    for channel, arguments, why in (
        (members, {"by": "person"}, "only in a direct message"),
        (members, {"who": name}, "only in a direct message"),
        (mixed, {"who": "all"}, "guests or outsiders"),
    ):
        said = await ask(world, admin, channel, **arguments)
        assert why in said and "$" not in said


@pytest.mark.full
async def test_a_bad_question_is_told_why(world, admin):
    direct = world.slack.dm(admin)

    assert "Nobody called “nobody”" in await ask(world, admin, direct, who="nobody")
    assert "less than or equal to 62" in await ask(world, admin, direct, last=1_000)
    assert "'provider'" in await ask(world, admin, direct, by="colour")


@pytest.mark.full
async def test_the_catalogue_and_an_unpriced_models_tokens(world):
    models = {"openai-chat:local": {"context_window": 32_000}, "openai-chat:barred": {"allowed": False}}
    await world.reconfigure(
        models=models, zero_retention_providers=["openai-chat"], agent={"model": "openai-chat:local"}
    )
    user = world.slack.add_user("thrifty")

    listed = await ask(world, user, show="models")
    assert "Scripted (openai-chat:scripted): the default; $1.00 in and $4.00 out per million" in listed
    assert "(openai-chat:local): no known price; context window of 32,000 tokens; zero retention" in listed
    assert "barred" not in listed

    said = await ask(world, user)
    assert re.search(r"2 requests, [\d,]+ tokens with no known price", said) and "$0.0" not in said


@pytest.mark.parametrize(
    ("spent", "left"),
    [
        (100, "$39.00 is left."),
        (493, "Less than $39.00 is left, as the workspace's own cap is nearer."),
        (500, "Nothing is left, as the workspace has reached its own cap."),
    ],
)
def test_the_workspaces_cap_counts_and_its_figures_stay_out(spent, left):
    words = balance_words(Balance(50 * NANO, 10 * NANO, NANO), Balance(500 * NANO, spent * NANO, NANO))

    assert (
        words == f"$10.00 of the monthly cap of $50.00 is spent, and $1.00 is held by running answers. {left}"
    )


def test_the_tool_is_cheap_to_offer():
    assert USAGE.tokens < 200
