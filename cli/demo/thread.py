"""A Slack thread that a scene has started, and what must be true of it in the end."""

from dataclasses import dataclass, field
from itertools import pairwise

from slacksim import Message, SlackSim

# An answer goes on in another message only when it is long, or its stream is old or was ended by Stop.
_LONG_CHARACTERS = 2_000
_OLD_SECONDS = 200


@dataclass
class Thread:
    slack: SlackSim
    root: Message
    # One for each request: the text of its reply, or None where that cannot be known.
    expected: list[str | None] = field(default_factory=list)

    @property
    def messages(self) -> list[Message]:
        return self.slack.thread(self.root.channel, self.root.ts)

    @property
    def replies(self) -> list[Message]:
        return self.slack.replies(self.root.channel, self.root.ts)

    @property
    def text(self) -> str:
        return "\n\n".join(reply.text for reply in self.replies)

    @property
    def waiting_card(self) -> Message | None:
        return next(
            (reply for reply in self.replies if is_card(reply) and "\nWaiting for " in reply.text), None
        )

    @property
    def is_working(self) -> bool:
        return self.slack.status(self.root.channel, self.root.ts) == "processing"

    @property
    def is_at_rest(self) -> bool:
        return len(self._finished) >= len(self.expected) and not self._loose_ends()

    def problems(self) -> list[str]:
        problems = self._loose_ends()
        if len(self._finished) != len(self.expected):
            problems.append(f"finished replies: {len(self._finished)}, for requests: {len(self.expected)}")
        elif any(
            text not in (None, reply.text) for text, reply in zip(self.expected, self._finished, strict=True)
        ):
            problems.append("a reply differs from what the model wrote, or is out of order")
        if any(
            _is_abandoned(reply, following) for reply, following in pairwise([*self.replies, None]) if reply
        ):
            problems.append("half a reply was left behind")
        return problems

    @property
    def _finished(self) -> list[Message]:
        return [reply for reply in self.replies if reply.footer and not reply.streaming]

    def _loose_ends(self) -> list[str]:
        found = {
            "a stream is still open": any(reply.streaming for reply in self.replies),
            "the working status is still on": self.is_working,
            "a card is still waiting": self.waiting_card is not None,
            "a message is still marked as waiting": any(message.reactions for message in self.messages),
        }
        return [problem for problem, is_so in found.items() if is_so]


def is_card(message: Message) -> bool:
    return any(block["type"] == "rich_text" for block in message.blocks)


def _is_abandoned(reply: Message, following: Message | None) -> bool:
    if reply.footer or is_card(reply) or (following and is_card(following)):
        return False
    if following is None:
        return True
    if reply.stream and reply.stream.state == "stopped_by_user":
        return reply.text in following.text
    is_long = len(reply.text + following.text) > _LONG_CHARACTERS
    return not is_long and float(following.ts) - float(reply.ts) < _OLD_SECONDS
