"""Takes a safeguard out of a process before it starts, to show that the checker notices."""


def _finding_lost_posts():
    """A post that Slack did not confirm is taken not to have arrived."""
    from lockstitch.surfaces.slack.inbound import events
    from lockstitch.surfaces.slack.outbound.post_once import Poster

    async def find_nothing(self, intent):
        return None

    Poster.recover = find_nothing
    events.note_echo = lambda *_: None


def _marking_writes():
    """A write that was cut off is made again."""
    from lockstitch.agent.tools import execution

    start = execution._start

    def start_unmarked(tx, call_id):
        execution.lock_call(tx, call_id)[0].is_repeatable = True
        return start(tx, call_id)

    execution._start = start_unmarked


def _redrawing_cards():
    """A card stays as it was posted."""
    from lockstitch.surfaces.slack.cards import planning

    planning.needs_redrawing = lambda request, card: False


SAFEGUARDS = {
    "finding-lost-posts": _finding_lost_posts,
    "marking-writes": _marking_writes,
    "redrawing-cards": _redrawing_cards,
}
