"""Figures in words, for the model and for the Home tab."""

from lockstitch.billing.caps import Balance
from lockstitch.conversations.reply import NANO, dollars, round_dollars
from lockstitch.features.usage.catalogue import ListedModel
from lockstitch.features.usage.figures import Figures


def figures_words(figures: Figures) -> str:
    costs = [] if figures.nano_usd is None else [dollars(figures.nano_usd)]
    if figures.unpriced_tokens or not costs:
        costs.append(f"{figures.unpriced_tokens:,} tokens with no known price")
    return f"{figures.requests:,} request{'s' * (figures.requests != 1)}, {' + '.join(costs)}"


def balance_words(balance: Balance, within: Balance) -> str:
    """`within` is the workspace's. If less is left there, the amount would be the workspace's own figure."""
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


def model_words(model: ListedModel) -> str:
    prices = [round_dollars(usd) for usd in model.usd_per_million_tokens or ()]
    facts = [
        "the default" if model.is_default else "",
        f"{prices[0]} in and {prices[1]} out per million tokens" if prices else "no known price",
        f"context window of {model.context_window:,} tokens" if model.context_window else "unknown window",
        "zero retention" if model.has_zero_retention else "not marked as zero retention",
        f"unusable because {model.problem}" if model.problem else "",
    ]
    return f"{model.name} ({model.id}): {'; '.join(filter(None, facts))}"
