"""Replies to messages that address nobody. A channel's workflow calls it through an activity."""

from lockstitch.feature import Feature

FEATURE = Feature(name="ambient")
