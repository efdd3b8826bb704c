"""Fills in a page's form as a browser without scripts would."""

import re
from html.parser import HTMLParser


class FilledForm(HTMLParser):
    def __init__(self, visitor, page, action):
        super().__init__()
        self.visitor, self.page, self.action = visitor, page, action
        self.values, self.marked = {}, []
        self._is_inside, self._select, self._area = False, None, None
        self.feed(page.html)
        assert self.values, f"No form posts to {action}: {page.text}"

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self._is_inside = given["action"] == self.action
        if not self._is_inside:
            return
        if "aria-invalid" in given:
            self.marked.append(given["name"])
        if tag == "input" and given.get("type") != "checkbox":
            self.values[given["name"]] = given["value"]
        elif tag == "input" and "checked" in given:
            self.values[given["name"]] = "on"
        elif tag == "select":
            self._select = given["name"]
        elif tag == "option" and ("selected" in given or self._select not in self.values):
            self.values[self._select] = given["value"]
        elif tag == "textarea":
            self._area = given["name"]
            self.values[self._area] = ""

    def handle_data(self, data):
        if self._area:
            self.values[self._area] = re.sub(r"\r?\n", "\r\n", data.removeprefix("\n"))

    def handle_endtag(self, tag):
        self._area = None

    async def submit(self, changes=None, *, to=None):
        """A value of None clears a box."""
        values = {name: value for name, value in (self.values | (changes or {})).items() if value is not None}
        return await self.visitor.request("POST", to or self.action, data=values)

    async def refused(self, changes, status=422):
        """The form as it comes back."""
        page = await self.submit(changes)
        assert page.status == status, page.text
        return FilledForm(self.visitor, page, self.action)


async def open_form(visitor, path, action=None):
    return FilledForm(visitor, await visitor.get(path), action or path)


async def save(visitor, path, changes=None, action=None):
    page = await (await open_form(visitor, path, action)).submit(changes)
    assert page.status == 200, page.text
    return page
