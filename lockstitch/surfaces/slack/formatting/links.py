"""Makes links to Slack messages."""


def message_link(channel: str, ts: str, thread: str = "", site: str = "https://slack.com") -> str:
    """Makes a message's link without asking Slack. The default site redirects to the reader's workspace."""
    in_thread = f"?thread_ts={thread}&cid={channel}" if thread and ts > thread else ""
    return f"{site}/archives/{channel}/p{ts.replace('.', '')}{in_thread}"
