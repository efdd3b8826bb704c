"""Typed keys of the search attributes that a conversation's workflow changes as it goes."""

from temporalio.common import SearchAttributeKey

from lockstitch.contracts import names

STATE = SearchAttributeKey.for_keyword(names.STATE_ATTRIBUTE)
WAITING_FOR = SearchAttributeKey.for_keyword(names.WAITING_FOR_ATTRIBUTE)
WAITING_ON = SearchAttributeKey.for_text(names.WAITING_ON_ATTRIBUTE)
SINCE = SearchAttributeKey.for_datetime(names.SINCE_ATTRIBUTE)
