"""Takes in Slack's events and clicks, and catches up on those that were missed."""
