"""Questions that are forms."""

import json
import re

import pytest

from lockstitch.approvals.forms import BadValues, FormField
from tests.support.api_client import client
from tests.support.console.chatting import FILLED_IN, FORM, VALUES
from tests.support.tools import result, step


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ({}, {" a\r\nb\0 ": "a b"}, ["", " ", "x" * 2001]),
        ({"type": "number"}, {"-3.50": "-3.50", "0": "0"}, ["1,200", "1,2", "nan", "1e9", "٣", "3 kg"]),
        ({"type": "date"}, {"2028-02-29": "2028-02-29"}, ["2027-02-29", "01/02/2027", "20270201"]),
        ({"type": "email", "optional": True}, {"a@b.co": "a@b.co", "": ""}, ["a@b", "a@b.co, c@d.co"]),
        ({"type": "boolean"}, {"yes": "Yes"}, ["maybe"]),
        ({"choices": ["us", "US", "New  York", 5]}, {"US": "US", "new york": "New York", "5": "5"}, ["UK"]),
    ],
)
def test_each_type_takes_only_what_is_clear(field, good, bad):
    field = FormField(label="It", **field)

    assert {typed: field.read(typed) for typed in good} == good
    for typed in bad:
        with pytest.raises(BadValues, match=r"^It: "):
            field.read(typed)


async def test_a_form_is_checked_and_only_its_person_fills_it_in(world, chat, sign_in):
    await chat.send(question := world.script(step(("ask_user", FORM)), "Booked."))
    async with chat.watch() as screen:
        await screen.shows("Waiting for")
    [path] = re.findall(r'action="(/approvals/[^"]+)"', screen.html)
    assert not re.search("<[biu]>", screen.html)
    values = {f"value:{label}": value for label, value in VALUES.items()}

    refused = await chat.visitor.post(
        path, **values | {"value:Nights": "1,5", "value:From": "", "value:X": "1"}
    )
    assert (refused.status, set(json.loads(refused.html)["fields"])) == (422, {"Nights", "From", "X"})
    assert (await (await sign_in(world.product, admin=True)).post(path, **values)).status == 404
    assert (await chat.visitor.post(path, **values)).status == 204

    assert "Booked." in (await chat.settled()).text
    assert world.requests(question)[-1].tool_results == [f"member answered: {FILLED_IN}"]
    assert "settled already" in (await chat.visitor.post(path)).text


async def test_over_the_api_a_form_takes_values_and_a_slash_is_text(world):
    api = await client(world, "chat", who="member")
    chat = await api.start("/new " + (question := world.script(step(("ask_user", FORM)), "Booked.")))
    [request] = chat["requests"]
    assert request["fields"][1] == {"label": "Nights", "type": "number", "choices": [], "optional": False}
    route = f"POST /approvals/{request['id']}/answer"

    assert "Give either" in await api.refused(422, route, {})
    refused = await api.send(route, {"values": VALUES | {"Nights": "many"}})
    assert [each["field"] for each in refused.body["error"]["fields"]] == ["values.Nights"]
    await api.ok(route, {"values": VALUES})

    await api.rest(chat)
    assert world.requests(question)[-1].tool_results[0].endswith(FILLED_IN)


async def test_in_slack_a_form_is_asked_and_answered_in_words(world):
    asked = await world.ask(question := world.script(step(("ask_user", FORM)), "Booked."))
    await world.shows(asked, "• From (a date, as YYYY-MM-DD)\n• Class (Economy / <u>First</u>)")
    await world.idle(asked, "waiting")

    await world.say("Oslo, three nights", under=asked)

    await world.answered(asked)
    assert world.requests(question)[-1].tool_results == ["asker answered: Oslo, three nights"]


@pytest.mark.full
@pytest.mark.parametrize(
    "bad",
    [{"options": ["A"]}, {"fields": [{"label": "A"}] * 2}, {"fields": [{"label": "A", "type": "file"}]}],
)
async def test_a_form_that_cannot_be_drawn_is_explained_to_the_model(world, bad):
    assert (await result(world, "ask_user", FORM | bad)).startswith("The arguments are not valid.")
