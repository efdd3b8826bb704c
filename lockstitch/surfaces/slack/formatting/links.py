"""Makes links to Slack messages."""


def message_link(channel: str, ts: str, thread: str = "") -> str:
    """Makes a link that redirects to the reader's workspace. Asking Slack for each would be slow."""
    in_thread = f"?thread_ts={thread}&cid={channel}" if thread and ts > thread else ""
    return f"https://slack.com/archives/{channel}/p{ts.replace('.', '')}{in_thread}"
