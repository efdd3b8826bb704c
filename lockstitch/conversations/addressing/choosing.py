"""Decides which agent answers a summons. Pure."""

from collections.abc import Sequence

from lockstitch.config.models import Agent


def works_in(agent: Agent, channel: str) -> bool:
    return not agent.slack_channels or channel in agent.slack_channels


def why_unusable(agent: Agent, channel: str | None) -> str | None:
    """`channel` is None outside Slack, where Slack's settings do not apply."""
    if not agent.published_id:
        return f"The agent {agent.handle} has not been published yet."
    if channel and not works_in(agent, channel):
        return f"The agent {agent.handle} is not available here, as it works only in certain channels."
    if channel and not agent.slack_is_on:
        return f"An admin has turned the agent {agent.handle} off in Slack."
    return None


def choose_agent(
    agents: Sequence[Agent], handle: str | None, channel: str | None, channels_default: str | None
) -> Agent | str:
    """The agent, or why there is none."""
    named = next((agent for agent in agents if agent.handle == (handle or channels_default)), None)
    default = next((a for a in agents if a.is_default and (not channel or works_in(a, channel))), None)
    chosen = named or default
    why = why_unusable(chosen, channel) if chosen else "There is no default agent here."
    if chosen and not why:
        return chosen
    usable = sorted(agent.handle for agent in agents if not why_unusable(agent, channel))
    if not usable:
        return f"{why} No other can be used here."
    return f"{why} Begin your request with one of these handles: {', '.join(usable)}."
