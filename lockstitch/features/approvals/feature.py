"""The record of approvals for admins, and what waits for a person on their Home tab."""

from lockstitch.feature import Feature
from lockstitch.features.approvals.home import WAITING_SECTION

FEATURE = Feature(name="approvals", home_sections=[WAITING_SECTION])
