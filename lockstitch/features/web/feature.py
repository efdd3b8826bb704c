"""Searching the web, and reading its pages."""

from lockstitch.feature import Feature
from lockstitch.features.web.search_tool import WEB_SEARCH
from lockstitch.features.web.settings import WebSettings
from lockstitch.features.web.tools import FETCH_URL
from lockstitch.features.web.transfers import DOWNLOAD, UPLOAD

FEATURE = Feature(name="web", settings=[WebSettings], tools=[WEB_SEARCH, FETCH_URL])
# Listed apart, as they matter least when a context window cannot hold every tool.
TRANSFERS = Feature(name="transfers", tools=[DOWNLOAD, UPLOAD])
