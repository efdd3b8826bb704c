"""Moved to `lockstitch.documents.sheets`."""

from lockstitch.documents.sheets import NumberStyle as NumberStyle
from lockstitch.documents.sheets import as_text as as_text
from lockstitch.documents.sheets import number_style_of as number_style_of
from lockstitch.documents.sheets import plain_number as plain_number
