import pytest

from slacksim.exposure import links, pings_in_blocks
from tests.e2e.features.home.opening import add_notes, newcomer, open_home, press
from tests.support.later import held, schedule, start_background


@pytest.fixture
def notes_are_removed(world):
    yield
    world.product.sql("delete from notes where source = 'a test'")


async def test_a_first_visit_says_what_each_section_is_for(world):
    user = world.slack.add_user("first-timer")
    await world.slack.open_home(world.colleague, tab="messages")

    home = await open_home(world, user)

    for words in (
        "Waiting for you\nNothing needs your approval",
        "Your tasks\nNone. Try",
        "Your to-dos\nNone. Try",
        "No requests yet.\nNothing counts against the monthly cap of $50.00. $50.00 is left.",
        "helper (the default)",
    ):
        assert words in home.text
    assert [label for label, _ in home.buttons] == ["Sign in"]
    assert [call.args["user_id"] for call in world.slack.calls_to("views.publish")] == [user]


@pytest.mark.parametrize(
    ("who", "why"),
    [
        ({"guest": True}, "guests"),
        ({"team_id": "T0OTHER"}, "installed me"),
        ({"deleted": True}, "deactivated"),
    ],
)
async def test_whoever_is_no_full_member_gets_only_an_explanation(world, who, why):
    home = await open_home(world, world.slack.add_user("visitor", **who))

    assert (why in home.text, len(home.view["blocks"]), home.buttons) == (True, 1, [])


async def test_done_finishes_only_ones_own_todo(world, notes_are_removed):
    user, other = await newcomer(world), await newcomer(world)
    await add_notes(world, user, "Renew the certificate", "Book the room")
    await add_notes(world, user, "A mere note", is_todo=False)
    [theirs] = await add_notes(world, other, "Not mine")
    home = await open_home(world, user)
    assert "Your to-dos\nRenew the certificate\nBook the room\nYour usage" in home.text
    assert "1 request, $0.00" in home.text

    await press(world, user, "Done", value=str(theirs))
    await press(world, user, "Done")

    assert "Your to-dos\nBook the room\nYour usage" in (await press(world, user, "Done", home=home)).text
    assert "Not mine" in (await open_home(world, other)).text
    await world.reconfigure(memory=False)
    assert "to-dos" not in (await open_home(world, user)).text


async def test_any_amount_of_any_text_fits_and_stays_text(world, notes_are_removed):
    user = await newcomer(world)
    await add_notes(world, user, *[f"<!channel> <@{user}> <https://a.example|x> " + "🧵" * 4_000] * 150)

    home = await open_home(world, user)

    shown = home.text.count("<!channel>")
    assert shown > 10 and f"and {150 - shown} more" in home.text
    blocks = home.view["blocks"]
    assert (pings_in_blocks(blocks, bare_in_markdown=True), links("", blocks)) == ([], [])


async def test_a_slow_slack_holds_up_no_acknowledgement_and_the_newest_view_wins(world, notes_are_removed):
    user = await newcomer(world)
    await add_notes(world, user, "Water the plants")
    await open_home(world, user)
    gate = world.slack.hold("views.publish")

    opened = await world.slack.open_home(user)
    await gate.reached()
    clicked = await world.slack.click_home(user, "Done")
    await world.until(lambda: opened.acked and clicked.acked)
    gate.release()

    await world.until(lambda: len(world.slack.calls_to("views.publish")) == 3)
    await world.until(lambda: "Water the plants" not in world.slack.home(user).text)


async def test_a_failed_publish_is_mended_by_the_next_opening_and_a_tab_that_is_off_is_logged_once(world):
    user = world.slack.add_user("patient")
    for number, error in enumerate(["not_enabled", "not_enabled", "internal_error"], 1):
        world.slack.fail("views.publish", error)
        await world.slack.open_home(user)
        await world.until(lambda number=number: len(world.slack.calls_to("views.publish")) == number)

    assert "Agents" in (await open_home(world, user)).text
    assert world.product.log.count("open App Home and turn on Home Tab") == 1


@pytest.mark.full
async def test_tasks_are_listed_and_lose_their_words_when_their_channel_is_left(world):
    user = world.slack.add_user("planner")
    private = world.slack.add_channel("plans", private=True, members=[user])
    task = await schedule(world, user=user, channel=private)
    work, finish = held()
    asked, run, _ = await start_background(world, work, user=user)

    home = await open_home(world, user)
    assert f"Task {task.id}: {task.title}\n" in home.text and "Next run" in home.text
    assert f"Background task {run}: research" in home.text
    assert task.title not in (await open_home(world, world.colleague)).text

    finish()
    await world.shows(asked, "Here is the result.")
    await world.slack.leave(user, private)
    text = (await open_home(world, user)).text
    assert f"Task {task.id}\n" in text and task.title not in text and "Background" not in text


@pytest.mark.full
async def test_only_agents_that_one_can_summon_are_listed(new_world):
    world = await new_world()
    insiders = world.slack.add_channel("legal", private=True, members=[world.asker])
    world.product.configure(
        "[agents.helper]\ndefault = true\n[agents.drafty]\npublish = false\n[agents.webonly]\nslack = false\n"
        f'[agents.counsel]\nchannels = ["{insiders}"]\n'
    )
    await world.product.start()

    mine, theirs = [(await open_home(world, user)).text for user in (world.asker, world.colleague)]

    assert "counsel …” in #legal" in mine and "drafty" not in mine and "webonly" not in mine
    assert "helper …”" in theirs and "counsel" not in theirs


@pytest.mark.full
async def test_done_outlives_a_kill_before_the_redraw_over_http(new_world, postgres):
    world = await new_world(http=True, DATABASE_URL=postgres.new_database())
    await world.product.start()
    user = await newcomer(world)
    await add_notes(world, user, "First", "Second")
    await open_home(world, user)
    await world.product.kill()
    await world.product.start(fault="before_home")

    await world.slack.click_home(user, "Done")
    await world.product.died()
    await world.product.start()

    home = await open_home(world, user)
    assert "Your to-dos\nSecond\n" in home.text
