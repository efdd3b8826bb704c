"""Whether the agent publishes pages, for whom and for how long."""

from typing import Literal

from lockstitch.config.declaring import SettingGroup, setting
from lockstitch.config.settings import PAGES
from lockstitch.config.values import MB


class PageSettings(SettingGroup):
    topic = PAGES

    publishing: bool = setting(True, "The agent can publish pages")
    """The agent is offered the tool that publishes a page."""
    page_access: Literal["members", "link"] = setting(
        "members",
        "By default a page is for",
        {"members": "Members who sign in", "link": "Anyone with its link"},
    )
    """If pages are for anyone with the link, each offers its asker the button that opens it to them."""
    page_days: Literal[7, 30, 90] = setting(
        30, "By default it is kept for", {"7": "7 days", "30": "30 days", "90": "90 days"}
    )
    """A page is kept for this many days, unless the agent gives another number."""
    answer_pages: int = setting(3, "Pages in one answer", ge=1)
    """One answer may publish this many pages."""
    largest_page: int = setting(MB // 2, "Largest page, in MB", widget="megabytes", ge=1, le=10 * MB)
    """A larger page is refused."""
    pages_per_workspace: int = setting(200, "Pages that have not expired", ge=1)
    """The workspace can hold this many pages that have not expired."""
