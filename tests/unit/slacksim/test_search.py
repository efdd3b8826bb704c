import pytest


@pytest.fixture
async def mention(slack, asker, channel):
    return await slack.say(asker, channel, f"<@{slack.bot_user_id}> hello")


@pytest.fixture
def search(client, mention):
    def call(query, **args):
        body = {"query": query, "action_token": mention.action_token} | args
        return client.api_call("assistant.search.context", json=body)

    return call


async def texts(call):
    return [hit["content"] for hit in (await call)["results"]["messages"]]


async def test_which_events_carry_a_token(slack, client, asker, channel, mention):
    assert [each.event["action_token"] for each in mention.deliveries] == [*slack.action_tokens] * 2
    reply = await slack.say(asker, channel, "more", thread=mention.ts)
    assert "action_token" not in reply.deliveries[0].event
    assert "action_token" not in str((await client.conversations_history(channel=channel)).data)
    slack.action_token_place = "assistant_thread"
    direct = await slack.say(asker, slack.dm(asker), "hello")
    assert direct.deliveries[0].event["assistant_thread"]["action_token"] in slack.action_tokens
    slack.action_token_place = None
    assert "action_token" not in str((await slack.say(asker, slack.dm(asker), "hello")).deliveries[0].event)


async def test_keywords_and_modifiers_over_public_channels(slack, asker, channel, search):
    other, far = slack.add_user("other"), slack.add_channel("far", bot_is_member=False)
    await slack.say(other, far, "Launch in May", ts="1000.000000")
    await slack.say(asker, channel, "launch plans")
    await slack.say(asker, slack.add_channel("secret", private=True), "launch codes")
    await slack.say(slack.add_user("robot", bot=True), channel, "launch done")
    assert await texts(search("launch")) == ["launch plans", "Launch in May"]
    assert await texts(search("may OR plan", sort_dir="asc")) == ["Launch in May", "launch plans"]
    assert await texts(search("done", include_bots=True)) == ["launch done"]
    assert await texts(search("launch", after=2000)) == ["launch plans"]
    assert await texts(search("launch", before=2000)) == ["Launch in May"]
    for extra in (f"in:<#{far}|far>", f"from:<@{other}>", "before:1980-01-01", "-plans", '"in may"'):
        assert await texts(search(f"launch {extra}")) == ["Launch in May"]
    cursor = (await search("launch", limit=1))["response_metadata"]["next_cursor"]
    assert await texts(search("launch", cursor=cursor)) == ["Launch in May"]
    [hit] = (await search("plans", include_context_messages=True))["results"]["messages"]
    assert [each["text"] for each in hit["context_messages"]["after"]] == ["launch done"]

    slack.channels[channel].shared = True
    assert await texts(search("launch")) == ["launch plans"]


async def test_files_need_their_scope(slack, asker, channel, search, refusal):
    file = slack.add_file("notes.txt", b"the budget")
    await slack.say(asker, channel, "", files=[file])
    [hit] = (await search("budget", content_types=["messages", "files"]))["results"]["files"]
    assert hit["file_id"] == file.id
    slack.scopes.remove("search:read.files")
    assert await refusal(search("budget", content_types="files")) == "missing_scope"


async def test_refusals(slack, search, refusal):
    assert await refusal(search("a", action_token="")) == "invalid_action_token"
    assert await refusal(search("a" * 501)) == "query_too_long"
    assert await refusal(search("a", limit=21)) == "invalid_arguments"
    assert await refusal(search("a", channel_types="im")) == "missing_scope"
    slack.expire_action_tokens()
    assert await refusal(search("a")) == "invalid_action_token"
    slack.search_enabled = False
    assert await refusal(search("a")) == "feature_not_enabled"
