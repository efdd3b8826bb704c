"""Which service searches the web."""

from typing import Literal

from lockstitch.config.declaring import SettingGroup, setting
from lockstitch.config.settings import SEARCH


class WebSettings(SettingGroup):
    topic = SEARCH

    web_search: Literal["auto", "provider", "searxng", "brave", "off"] = setting(
        "auto",
        "Web search",
        {
            "auto": "Whichever is set up",
            "provider": "The model's provider",
            "searxng": "SearXNG",
            "brave": "Brave",
            "off": "Off",
        },
    )
    """This service searches the web. SearXNG needs `SEARXNG_URL` on the host, and Brave `BRAVE_API_KEY`."""
