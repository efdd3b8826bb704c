"""What an admin does with projects."""

from lockstitch.feature import Feature

FEATURE = Feature(
    name="projects",
)
