from slacksim import Call, Say
from tests.support.desk import APPROVER, SECOND, told


async def test_a_card_notifies_its_approvers_while_it_waits(desk):
    asked, card, _ = await desk.request()
    assert card.notified == [f"<@{APPROVER}>", f"<@{SECOND}>"]

    await desk.slack.click(APPROVER, card, "approve")
    await desk.ending(asked)
    assert "<@" not in card.raw_text


async def ask_with(desk, options):
    call = Call("ask_user", {"question": "Which?", "options": options})
    asked = await desk.world.ask(desk.world.script(Say(calls=[call]), told))
    return asked, (await desk.waiting(asked))[0]


async def test_ten_short_options_all_show_as_buttons(desk):
    _, card = await ask_with(desk, options := [f"Plan {number}" for number in range(10)])
    assert [label for label, _ in card.buttons] == options


async def test_ten_long_options_can_all_be_read_and_chosen(desk):
    options = [
        f"Move the release to the week after the audit, <!here> in room {number}" for number in range(10)
    ]
    asked, card = await ask_with(desk, options)
    assert card.text.split("\n\n")[-10:] == options

    await desk.slack.click(desk.world.asker, card, card.buttons[9][1])
    assert (await desk.ending(asked)).endswith("in room 9")
