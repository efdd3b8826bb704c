"""Moved."""

from importlib import import_module

order_erasure = import_module("lockstitch.features.members.erasure").order_erasure
