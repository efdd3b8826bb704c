"""Asking the person who is being answered."""

from lockstitch.feature import Feature
from lockstitch.features.questions.tools import ASK_USER

FEATURE = Feature(name="questions", tools=[ASK_USER])
