import math

import aiohttp
import pytest


async def fetch(url, token=None, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with aiohttp.request("GET", url, headers=headers, **options) as response:
        return response.status, response.headers, await response.read()


async def post(url, data):
    async with aiohttp.request("POST", url, data=data) as response:
        return response.status


@pytest.fixture
def shared(slack, asker, channel):
    async def share(**switches):
        file = slack.add_file("a b.csv", b"1,2", **switches)
        message = await slack.say(asker, channel, "", files=[file])
        return file, message.deliveries[0].event["files"][0]

    return share


@pytest.fixture
def uploaded(client):
    async def upload():
        ticket = await client.files_getUploadURLExternal(filename="a.csv", length=3)
        assert await post(ticket["upload_url"], b"1,2") == 200
        return [{"id": ticket["file_id"]}]

    return upload


async def test_a_download_needs_the_token_the_scope_and_the_channel(slack, shared, channel):
    _, wire = await shared(claimed_size=1)
    url = wire["url_private_download"]
    assert (wire["size"], wire["mimetype"]) == (1, "text/csv")
    assert (await fetch(url, slack.bot_token))[2] == b"1,2"
    status, headers, _ = await fetch(url)
    assert (status, headers["Content-Type"]) == (200, "text/html; charset=utf-8")
    slack.scopes.remove("files:read")
    await fetch(url, slack.bot_token)
    slack.scopes.add("files:read")
    await slack.leave(slack.bot_user_id, channel)
    await fetch(url, slack.bot_token)
    assert [each.outcome for each in slack.downloads] == ["bytes", "sign_in", "sign_in", "sign_in"]


async def test_redirects(slack, shared):
    _, wire = await shared(serves="cdn_redirect")
    _, headers, _ = await fetch(wire["url_private"], slack.bot_token, allow_redirects=False)
    assert (await fetch(headers["Location"], "leaked"))[2] == b"1,2"
    assert (slack.downloads[-1].origin, slack.downloads[-1].authorization) == ("cdn", "Bearer leaked")

    _, wire = await shared(serves="same_origin_redirect")
    _, headers, _ = await fetch(wire["url_private"], slack.bot_token, allow_redirects=False)
    assert b"Sign in" in (await fetch(slack.server.url + headers["Location"]))[2]
    assert (await fetch(slack.server.url + headers["Location"], slack.bot_token))[2] == b"1,2"

    for serves in ("sign_in", "sign_in_redirect"):
        _, wire = await shared(serves=serves)
        assert b"Sign in" in (await fetch(wire["url_private"], slack.bot_token))[2]


async def test_files_that_messages_do_not_describe(slack, client, shared, refusal):
    file, wire = await shared(stub=True)
    assert (wire["file_access"], "name" in wire) == ("check_file_info", False)
    assert (await client.files_info(file=file.id))["file"]["name"] == "a b.csv"
    file.info_error = "access_denied"
    assert await refusal(client.files_info(file=file.id)) == "access_denied"
    assert await refusal(client.files_info(file=slack.add_file("unshared", b"x").id)) == "file_not_found"
    assert (await shared(mode="hidden_by_limit"))[1].keys() == {"id", "mode"}
    _, wire = await shared(mode="external")
    assert wire["url_private"].startswith(slack.cdn.url) and "url_private_download" not in wire


async def test_forwarding_shares_a_file(slack, client, asker, channel):
    elsewhere = slack.add_channel("elsewhere", bot_is_member=False)
    original = await slack.say(asker, elsewhere, "Figures", files=[slack.add_file("a.txt", b"x")])
    await slack.say(asker, channel, "", forward=original)
    [attachment] = (await client.conversations_history(channel=channel))["messages"][0]["attachments"]
    assert (await fetch(attachment["files"][0]["url_private"], slack.bot_token))[2] == b"x"


async def test_deleting_a_file(slack, client, shared, refusal):
    file, wire = await shared()
    await slack.delete_file(file)
    deleted, changed = (delivery.event for delivery in slack.deliveries[-2:])
    assert (deleted["type"], deleted["file_id"]) == ("file_deleted", file.id)
    assert changed["message"]["files"] == [{"id": file.id, "mode": "tombstone"}]
    assert changed["previous_message"]["files"] == [wire]
    assert await refusal(client.files_info(file=file.id)) == "file_deleted"
    assert (await fetch(wire["url_private"], slack.bot_token))[0] == 404


async def test_an_upload_is_posted_in_its_thread(slack, client, channel, root):
    comment = "<!here> https://example.com"
    await client.files_upload_v2(
        content=b"1,2",
        filename="a.csv",
        title="A",
        channel=channel,
        thread_ts=root.ts,
        initial_comment=comment,
    )
    [message] = slack.replies(channel, root.ts)
    [file] = message.files
    assert (file.name, file.title, file.mimetype, file.data) == ("a.csv", "A", "text/csv", b"1,2")
    assert (slack.pings, slack.unfurls) == (["<!here>"], ["https://example.com"])
    assert message.deliveries[0].event["files"][0]["id"] == file.id
    [share] = (await client.files_info(file=file.id))["file"]["shares"]["public"][channel]
    assert (share["ts"], share["thread_ts"]) == (message.ts, root.ts)


async def test_a_lost_completion_cannot_be_repeated(slack, client, channel, uploaded, refusal):
    slack.share_delay = math.inf
    files = await uploaded()
    slack.fail("files.completeUploadExternal", applied=True)
    for error in ("internal_error", "file_not_found"):
        assert await refusal(client.files_completeUploadExternal(files=files, channel_id=channel)) == error
    assert (await client.files_info(file=files[0]["id"]))["file"]["shares"] == {}
    slack.finish_shares()
    assert len(slack.messages(channel)) == 1


async def test_a_share_comes_after_its_delay(slack, client, channel, uploaded, until):
    slack.share_delay = 0.02
    await client.files_completeUploadExternal(files=await uploaded(), channel_id=channel)
    await until(lambda: slack.messages(channel))


async def test_uploads_that_fail(slack, client, channel, uploaded, refusal):
    elsewhere = slack.add_channel("elsewhere", bot_is_member=False)
    completion = client.files_completeUploadExternal(files=await uploaded(), channel_id=elsewhere)
    assert await refusal(completion) == "not_in_channel"
    assert await refusal(client.files_getUploadURLExternal(filename="a", length=0)) == "invalid_arguments"

    ticket = await client.files_getUploadURLExternal(filename="a", length=3)
    slack.fail("upload", status=503)
    assert [await post(ticket["upload_url"], data) for data in (b"abc", b"ab")] == [503, 400]
    await client.files_completeUploadExternal(files=[{"id": ticket["file_id"]}], channel_id=channel)
    assert slack.messages(channel) == []

    slack.file_uploads_disabled = True
    assert await refusal(client.files_getUploadURLExternal(filename="a", length=1)) == "file_uploads_disabled"
