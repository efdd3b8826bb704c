def home(*blocks):
    return {"type": "home", "blocks": list(blocks)}


def row(text, label, **fields):
    button = {"type": "button", "text": {"type": "plain_text", "text": label}} | fields
    return {"type": "section", "text": {"type": "mrkdwn", "text": text}, "accessory": button}


async def test_a_home_tab_is_published_and_clicked(slack, client, asker):
    assert "view" not in (await slack.open_home(asker)).event
    rows = [row(name, "Drop", action_id="drop", value=name) for name in ("one", "two")]
    await client.views_publish(user_id=asker, view=home(*rows, row("docs", "Read", url="https://a.example")))
    assert (slack.home(asker).text, slack.home(asker).buttons[0]) == ("one\ntwo\ndocs", ("Drop", "drop"))
    assert slack.home(asker).links == {"Read": "https://a.example"}
    assert (await slack.open_home(asker)).event["view"]["type"] == "home"
    click = (await slack.click_home(asker, "drop", nth=1)).payload
    assert (click["actions"][0]["value"], click["view"]["type"]) == ("two", "home")
    assert not click.keys() & {"channel", "message", "response_url"}
    assert (await slack.click_home(asker, "Read")).payload["actions"][0]["action_id"]


async def test_views_that_are_refused(slack, client, asker, refusal):
    divider = {"type": "divider"}
    await client.views_publish(user_id=asker, view=home(*[divider] * 100))
    for view in (home(*[divider] * 101), home({"type": "markdown", "text": "a"}), home(row("", "Go"))):
        assert await refusal(client.views_publish(user_id=asker, view=view)) == "invalid_arguments"
    assert await refusal(client.views_publish(user_id=asker, view=home(divider), hash="1")) == "hash_conflict"
    slack.home_enabled = False
    assert await refusal(client.views_publish(user_id=asker, view=home(divider))) == "not_enabled"


async def test_members_come_and_go(slack, client, asker, refusal):
    channel = slack.add_channel("few", members=[], pending_shared=True)
    await slack.join(asker, channel)
    info = (await client.conversations_info(channel=channel, include_num_members=True))["channel"]
    assert (info["num_members"], info["is_pending_ext_shared"], info["is_ext_shared"]) == (2, True, False)
    slack.make_private(channel)
    assert (await client.users_conversations(user=asker))["channels"] == []
    [listed] = (await client.users_conversations(user=asker, types="private_channel"))["channels"]
    assert listed["is_private"]
    await slack.leave(asker, channel)
    assert (await client.conversations_members(channel=channel))["members"] == [slack.bot_user_id]
    await slack.leave(slack.bot_user_id, channel)
    assert await refusal(client.conversations_members(channel=channel)) == "channel_not_found"
    kinds = [delivery.event["type"] for delivery in slack.deliveries]
    assert kinds == ["member_joined_channel", "member_left_channel", "group_left"]


async def test_a_permalink_names_the_thread(slack, client, asker, channel, root, refusal):
    reply = await slack.say(asker, channel, "more", thread=root.ts)
    link = (await client.chat_getPermalink(channel=channel, message_ts=reply.ts))["permalink"]
    assert f"/archives/{channel}/p{reply.ts.replace('.', '')}?thread_ts={root.ts}" in link
    assert await refusal(client.chat_getPermalink(channel=channel, message_ts="1.0")) == "message_not_found"


async def test_each_kind_of_conversation_describes_itself(slack, client, asker):
    outsider = slack.add_user("outsider", team_id="T0OTHER")
    kinds = [
        (slack.add_channel("open"), {"is_channel"}, 2),
        (slack.add_channel("closed", private=True), {"is_channel", "is_private"}, 2),
        (slack.add_channel("few", group_dm=True), {"is_channel", "is_private", "is_mpim"}, 2),
        (slack.add_channel("joint", shared=True), {"is_channel", "is_shared", "is_ext_shared"}, 3),
        (slack.dm(asker), {"is_im"}, 2),
    ]
    for channel, flags, size in kinds:
        info = (await client.conversations_info(channel=channel, include_num_members=True))["channel"]
        assert {name for name, value in info.items() if value is True} - {"is_member"} == flags
        members = (await client.conversations_members(channel=channel))["members"]
        assert (info["num_members"], len(members), outsider in members) == (size, size, size == 3)
