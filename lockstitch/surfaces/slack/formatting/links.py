"""Addresses of Slack messages."""


def message_link(channel: str, ts: str, thread: str = "") -> str:
    """Made here, as asking Slack for each of many would be slow. It redirects to the reader's workspace."""
    in_thread = f"?thread_ts={thread}&cid={channel}" if thread and ts > thread else ""
    return f"https://slack.com/archives/{channel}/p{ts.replace('.', '')}{in_thread}"
