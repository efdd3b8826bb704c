"""Puts figures into words, for the model and for the Home tab."""

from lockstitch.billing.caps import Balance
from lockstitch.conversations.reply import NANO, dollars, round_dollars
from lockstitch.features.usage.service import Figures


def figures_words(figures: Figures) -> str:
    costs = [] if figures.nano_usd is None else [dollars(figures.nano_usd)]
    if figures.unpriced_tokens or not costs:
        costs.append(f"{figures.unpriced_tokens:,} tokens with no known price")
    return f"{figures.requests:,} request{'s' * (figures.requests != 1)}, {' + '.join(costs)}"


def balance_words(balance: Balance, within: Balance) -> str:
    """Says what is spent and left. If less is left `within` the workspace's cap, that figure is not given."""
    cap = f"the monthly cap of {round_dollars(balance.cap / NANO)}"
    spent = (
        f"{dollars(balance.spent)} of {cap} is spent" if balance.spent else f"Nothing counts against {cap}"
    )
    held = f", and {dollars(balance.held)} is held by running answers" if balance.held else ""
    if within.left >= balance.left:
        left = f"{dollars(balance.left)} is left."
    elif within.spent >= within.cap:
        left = "Nothing is left, as the workspace has reached its own cap."
    else:
        left = f"Less than {dollars(balance.left)} is left, as the workspace's own cap is nearer."
    return f"{spent}{held}. {left}"
