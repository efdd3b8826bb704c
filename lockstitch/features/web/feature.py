"""Searching the web, and reading its pages."""

from lockstitch.feature import Feature
from lockstitch.features.web.settings import WebSettings
from lockstitch.features.web.tools import FETCH_URL, WEB_SEARCH

FEATURE = Feature(name="web", settings=[WebSettings], tools=[WEB_SEARCH, FETCH_URL])
