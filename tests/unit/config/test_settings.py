"""Settings that a feature declares, while it is installed and after it has gone."""

import pytest
from pydantic import model_validator

from cli.operations import host_runner
from lockstitch import hooks
from lockstitch.config.applying import apply_config, export_config
from lockstitch.config.declaring import SettingGroup, Topic, setting
from lockstitch.config.editing import fingerprint
from lockstitch.config.environment import Environment
from lockstitch.config.file import checked_config
from lockstitch.config.settings import SEARCH, Settings, declared_settings, keys_by_topic, settings_type
from lockstitch.config.store import load_settings
from lockstitch.errors import LockstitchError
from lockstitch.features.configuration import operations
from lockstitch.identity.sign_in import installer
from lockstitch.operations.definition import Actor, Interface

FILE = {"settings": {"bookmarks_per_person": 7, "answer_steps": 5}}


class BookmarkSettings(SettingGroup):
    topic = Topic("bookmarks", "Bookmarks", "These settings limit the links that people save.")

    bookmarks_per_person: int = setting(50, "Bookmarks for one person", ge=1)
    """A person can keep this many bookmarks."""


@pytest.fixture
def install(monkeypatch):
    """Makes these groups the only ones beside the built-in features'."""
    built_in = hooks.features()

    def only(*groups):
        monkeypatch.setattr(
            hooks, "features", lambda: [*built_in, hooks.Hooks(name="added", settings=groups)]
        )

    return only


def test_its_keys_are_checked_as_the_cores_are_and_get_a_page(install):
    install(BookmarkSettings)

    with pytest.raises(LockstitchError) as refusal:
        checked_config("file", {"settings": {"bookmarks_per_person": 0, "bookmark_per_person": 1}})

    assert "settings.bookmarks_per_person: Input should be greater than or equal to 1" in str(refusal.value)
    assert "unknown key; did you mean bookmarks_per_person?" in str(refusal.value)
    assert keys_by_topic()[BookmarkSettings.topic] == ["bookmarks_per_person"]


def test_a_key_cannot_be_declared_twice(install):
    class Greedy(BookmarkSettings):
        answer_steps: int = setting(1, "Steps")

    install(Greedy)

    with pytest.raises(
        LockstitchError, match=f"Both Lockstitch and {__name__} declare the setting answer_steps"
    ):
        settings_type()


def test_a_key_needs_a_default(install):
    class Demanding(SettingGroup):
        bookmark_folder: str = setting(..., "Folder")

    install(Demanding)

    with pytest.raises(LockstitchError, match=f"bookmark_folder of {__name__} needs a default"):
        settings_type()


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_what_it_stored_does_no_harm_once_it_is_gone_and_is_there_when_it_returns(
    install, database, tmp_path
):
    install(BookmarkSettings)
    assert (await database.read(load_settings, 1)).of(BookmarkSettings).bookmarks_per_person == 50
    await database.write(apply_config, 1, checked_config("file", FILE))

    install()
    actor = Actor(await database.write(installer, 1), Interface.COMMAND_LINE)
    async with host_runner(Environment(home=tmp_path)) as runner:
        await runner.run(operations.edit_settings, actor, {"values": {"page_days": 7}})
        values = (await runner.run(operations.get_settings, actor, {})).values
    assert (values["answer_steps"], values["page_days"], "bookmarks_per_person" in values) == (5, 7, False)
    assert (await database.read(export_config, 1))["settings"] == {"answer_steps": 5, "page_days": 7}
    with pytest.raises(LockstitchError, match="bookmarks_per_person: unknown key"):
        checked_config("file", FILE)

    install(BookmarkSettings)
    assert (await database.read(load_settings, 1)).of(BookmarkSettings).bookmarks_per_person == 7


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("mended", [20, 50], ids=["another value", "the default"])
async def test_a_value_that_an_upgrade_refuses_is_named_and_stays_until_it_is_set_again(
    install, database, tmp_path, mended
):
    class Stricter(BookmarkSettings):
        bookmarks_per_person: int = setting(50, "Bookmarks for one person", ge=10)

    install(BookmarkSettings)
    await database.write(apply_config, 1, checked_config("file", FILE))
    install(Stricter)

    actor = Actor(await database.write(installer, 1), Interface.COMMAND_LINE)
    async with host_runner(Environment(home=tmp_path)) as runner:
        await runner.run(operations.edit_settings, actor, {"values": {"page_days": 7}})
        values = (await runner.run(operations.get_settings, actor, {})).values
        assert (values["page_days"], values["bookmarks_per_person"]) == (7, 7)
        with pytest.raises(LockstitchError, match=r"bookmarks_per_person is no longer valid.*Bookmarks"):
            (await database.read(load_settings, 1)).of(Stricter)

        # The form shows the default, and sends it back with its fingerprint.
        edit = {"values": {"bookmarks_per_person": mended}, "seen": {"bookmarks_per_person": fingerprint(50)}}
        await runner.run(operations.edit_settings, actor, edit)
    assert (await database.read(load_settings, 1)).of(Stricter).bookmarks_per_person == mended


def test_a_value_that_does_not_go_with_the_default_of_a_refused_one_is_refused_too(install):
    class Range(SettingGroup):
        bookmarks_least: int = setting(1, "Least")
        bookmarks_most: int = setting(5, "Most", le=10)

        @model_validator(mode="after")
        def _in_order(self):
            assert self.bookmarks_least <= self.bookmarks_most
            return self

    install(Range)

    shown = declared_settings(Settings(bookmarks_least=8, bookmarks_most=20, answer_steps=5))

    assert (shown.bookmarks_least, shown.bookmarks_most, shown.answer_steps) == (1, 5, 5)


def test_a_topic_whose_name_is_taken_joins_that_page_and_does_not_hide_it(install):
    class Namesake(BookmarkSettings):
        topic = Topic("search", "Finding bookmarks", "Limit the links that people save.")

    install(Namesake)

    assert Namesake.topic not in keys_by_topic()
    assert {"search_results", "bookmarks_per_person"} <= set(keys_by_topic()[SEARCH])


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_an_edit_of_a_model_or_a_channel_keeps_its_other_keys_and_the_other_entries(database, tmp_path):
    actor = Actor(await database.write(installer, 1), Interface.COMMAND_LINE)
    async with host_runner(Environment(home=tmp_path)) as runner:

        async def run(operation, **arguments):
            return (await runner.run(operation, actor, arguments)).model_dump()

        await run(operations.edit_model, model="ollama:priced", values={"name": "Priced"})
        for values in ({"allowed": True, "good_for": "Poems"}, {"name": "Small"}):
            await run(operations.edit_model, model="ollama:small", values=values)
        for values in ({"guests": True}, {"ambient": True}):
            await run(operations.edit_channel, channel="C012", values=values)
        with pytest.raises(LockstitchError, match="no published agent has that handle"):
            await run(operations.edit_channel, channel="C012", values={"agent": "nobody"})

        assert (await run(operations.list_models))["items"] == [
            {"name": "ollama:priced", "values": {"name": "Priced", "allowed": False}},
            {"name": "ollama:small", "values": {"name": "Small", "good_for": "Poems"}},
        ]
        assert (await run(operations.list_channels))["items"] == [
            {"name": "C012", "values": {"guests": True, "ambient": True}}
        ]
