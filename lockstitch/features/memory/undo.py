"""Going."""

from lockstitch.features.memory.web import undo_on_the_web as undo_on_the_web
