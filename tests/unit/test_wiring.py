"""The list of features is complete, and keeps the tools in their order."""

from importlib import import_module
from pathlib import Path

import pytest

import lockstitch.features
from lockstitch.errors import LockstitchError
from lockstitch.feature import Feature, with_installed
from lockstitch.wiring import FEATURES, TOOLS

# A small context window keeps the first of these, and providers cache a request from its tools on.
ORDER = """
    ask_user web_search fetch_url read_result find_tools schedule_task list_tasks change_task resume_later
    start_background_task cancel_background_task ask_model slack_api channel_info remember recall forget
    complete_todo load_skill save_skill delete_skill list_files read_file view_image write_file delete_file
    send_file search_conversations search_slack draw_chart show_table generate_image publish_page usage
    run_code create_table query save remove drop_table export_table parse_csv download upload
""".split()  # noqa: SIM905


def test_every_folders_feature_is_listed_under_its_name():
    listed = {feature.name: feature for feature in FEATURES}
    folders = [each.parent.name for each in Path(lockstitch.features.__file__).parent.glob("*/feature.py")]

    assert folders
    for name in folders:
        assert listed.get(name) is import_module(f"lockstitch.features.{name}.feature").FEATURE, name


def test_a_built_in_feature_cannot_take_a_name_that_another_has():
    remember = next(tool for tool in TOOLS if tool.name == "remember")

    with pytest.raises(LockstitchError, match="The tool name remember is taken by the feature memory"):
        with_installed([*FEATURES, Feature(name="kudos", tools=[remember])])


def test_the_tools_keep_their_order():
    assert [tool.name for tool in TOOLS if tool.name in ORDER] == ORDER
