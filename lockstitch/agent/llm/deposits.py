"""Moved to `lockstitch.billing.deposits`."""

from lockstitch.billing.deposits import Deposits as Deposits
