"""Things for the admins' pages to list."""

import secrets
from datetime import timedelta

from lockstitch.db.columns import now
from lockstitch.features.pages.models import Page
from lockstitch.features.projects.service import find_project
from lockstitch.features.skills.models import Skill
from lockstitch.identity.people import slack_person
from lockstitch.identity.sign_in import installer
from lockstitch.storage.tables.store import create_table, remove, save

ADMIN_PAGES = ["/memory", "/skills", "/projects", "/pages", "/feedback", "/activity"]
SKILL = "---\nname: weekly-report\ndescription: When asked for the week's report\n---\n\nList what shipped.\n"


def add_table(tx, project):
    """One of its two rows is in the trash."""
    table = create_table(tx, find_project(tx, installer(tx, 1), project), "orders", {"item": "text"})
    save(tx, table, [{"item": "=1+1"}, {"item": "thread"}])
    removal = remove(tx, table, ids=[1], call_id=None)
    removal.first_id = removal.id


def add_page(tx, title):
    access = {
        "channel": "C1",
        "is_private": False,
        "offers_link": False,
        "expires_at": now() + timedelta(days=7),
    }
    page = Page(
        workspace_id=1,
        key=secrets.token_hex(16),
        asker=installer(tx, 1),
        title=title,
        html="Hi",
        views=3,
        **access,
    )
    tx.add(page)
    tx.flush()
    return page.id, page.key


def add_private_skill(tx, user, lesson):
    place = {"channel": "D1", "source": "a direct message", "is_shared": False}
    tx.add(Skill(workspace_id=1, author=slack_person(tx, 1, user), **place, **lesson))
