"""Writes files out for a model, within the room that they are given."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic_ai.messages import BinaryContent

from lockstitch.agent.prompt.context import Attachment
from lockstitch.agent.prompt.message_format import fair_shares, frame
from lockstitch.agent.prompt.tokens import clip, estimate_tokens

TOKENS_PER_IMAGE = 1_600
# Of a file that does not fit, more than this would only make each step dear.
_LONGEST_START = 16_000
_UNSEEN = "This model cannot see images. Say so, and go by the name and the caption."


@dataclass(frozen=True)
class Shown:
    text: str
    images: list[BinaryContent]


def show_attachments(attachments: Sequence[Attachment], tokens: int, *, sees_images: bool) -> Shown:
    shares = fair_shares([estimate_tokens(each.text) for each in attachments], tokens)
    framed = [
        frame("shared_file", _body(each, share, sees_images), **each.facts)
        for each, share in zip(attachments, shares, strict=True)
    ]
    return Shown("\n".join(framed), [each.image for each in attachments if each.image and sees_images])


def _body(attachment: Attachment, tokens: int, sees_images: bool) -> str:
    if attachment.image:
        return "[The image follows.]" if sees_images else f"[{_UNSEEN}]"
    if len(kept := clip(attachment.text, tokens)) == len(attachment.text):
        return kept
    kept = kept[:_LONGEST_START]
    how = attachment.how_to_read_on.format(offset=len(kept))
    return f"{kept}\n[Cut at character {len(kept)} of {len(attachment.text)}. {how}]"
