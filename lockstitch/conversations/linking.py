"""Moved to `lockstitch.conversations.admission`."""

from lockstitch.conversations.admission import BAD_CODE as BAD_CODE
from lockstitch.conversations.admission import LINKED as LINKED
from lockstitch.conversations.admission import link_account as link_account
from lockstitch.conversations.admission import links_an_admin as links_an_admin
