"""What the keys of agents, tools, triggers, channels and models are called, and what they do."""

from api.console.configuring.fields import Words

NEW_AGENT = {
    "handle": Words(
        "Handle",
        "People summon it by this word, after the app's name. It begins as a draft.",
        unset="such as support",
    )
}
RENAME = {"handle": Words("Handle", "Its threads, tasks, channels and webhooks stay its own.")}
NEW_MODEL = {
    "model": Words(
        "Model",
        "As `PROVIDER:NAME`. The provider's key comes from the host's environment, or from Set up.",
        unset="such as openai-chat:my-model",
    )
}
NEW_CHANNEL = {"channel": Words("Channel", source="channels")}
BEHAVIOUR = {
    "instructions": Words(
        "Instructions", "Its job, its tone and its limits. Sent with every request.", kind="long"
    ),
    "model": Words(
        "Model",
        "With auto, one is picked for each request.",
        unset="The workspace's default",
        source="models-or-auto",
    ),
    "fallback_models": Words(
        "Fallbacks",
        "Tried in order when its model fails.",
        unset="The workspace's fallbacks",
        given="Its own, or none",
        source="models",
    ),
    "follow_ups": Words(
        "Replies in its threads",
        choices={
            "smart": "Answer those that are meant for it",
            "mention": "Answer only mentions",
            "always": "Answer every one",
        },
    ),
    "while_busy": Words(
        "Messages that come while it works",
        choices={
            "queue": "Wait for their turn",
            "steer": "Steer the running answer, if they are the asker's",
        },
    ),
    "connectors": Words(
        "Connectors",
        "It is offered their tools.",
        unset="There is none yet. Add one under Connectors.",
        kind="checks",
    ),
    "skills": Words("Skills", unset="All of the workspace's", given="Only these", source="skills"),
    "projects": Words(
        "Projects", "Those it can reach in direct messages and the web chat.", source="projects"
    ),
    "capabilities": Words(
        "Capabilities", choices={"slack": "Slack as a tool: post, read history, react, and wake on triggers"}
    ),
}
AT_ONCE = {
    "slack": Words(
        "On in Slack",
        "While it is off nobody can summon it, and replies in its threads wait. Running answers finish.",
    ),
    "default": Words(
        "Default agent", "It answers when no handle is given, and in the web chat. It must be published."
    ),
    "channels": Words(
        "Only in these channels",
        "With none, it works wherever the app is, direct messages too.",
        source="channels",
    ),
    "approvers": Words(
        "Approvers",
        "With nobody listed, any member who can see a card may decide it. "
        "An agent with connectors needs this choice made.",
        unset="Not chosen yet",
        given="These people",
        source="people",
    ),
    "backup_approvers": Words(
        "Backup approvers",
        "Called on once a request has waited for the time set under Settings, Approvals.",
        source="people",
    ),
}
TOOL = {
    "enabled": Words("Offer this tool to the agent"),
    "approval": Words(
        "Approval",
        choices={
            "policy": "As the workspace's policy says",
            "always": "Always ask a person",
            "never": "Never ask",
        },
    ),
    "effect": Words(
        "Counts as",
        "The policy asks about writes and sends.",
        unset="What the tool declares",
        choices={"read": "A read", "write": "A write", "send": "A send"},
    ),
    "two_approvers": Words("Two different people must approve"),
    "not_requester": Words("Whoever asked cannot approve"),
    "approve_for_thread": Words("It can be approved for the rest of a conversation"),
    "route.channel": Words(
        "Send its cards to",
        "For conversations that began outside Slack or on a schedule. Invite the app there.",
        source="channels",
    ),
    "route.approvers": Words(
        "Approvers in that channel", "Up to 8, besides the agent's own.", source="people"
    ),
}
TRIGGER = {
    "event": Words(
        "Wake on",
        choices={
            "app_mention": "A mention of the app",
            "message": "A message",
            "reaction_added": "A reaction",
        },
    ),
    "filter": Words(
        "Filter",
        'JSONLogic over Slack\'s payload, such as `{"==": [{"var": "event.channel"}, "C0123ABCD"]}`. '
        "With none, every such event wakes it.",
        kind="long",
    ),
    "instructions": Words("What to do", "Added to the agent's own instructions.", kind="long"),
    "auto_archive": Words(
        "End the conversation with its answer", "Otherwise replies in the thread continue it."
    ),
}
CHANNEL = {
    "agent": Words(
        "Default agent",
        "It answers here when no handle is given.",
        unset="The workspace's default",
        kind="choice",
    ),
    "instructions": Words("Instructions", "Added to those of any agent here.", kind="long"),
    "model": Words("Model", "In place of any agent's own.", unset="The agent's", source="models-or-auto"),
    "context": Words(
        "Context",
        choices={
            "thread": "Each mention opens a thread of its own",
            "shared": "Mentions continue one conversation, in the channel",
        },
    ),
    "ambient": Words(
        "Ambient replies",
        "The agent may answer a need that addresses nobody. "
        "Messages here are then stored and judged by a model.",
    ),
    "guests": Words("Guests may use the agent here"),
    "outsiders": Words("People from other companies may use it here"),
}
MODEL = {
    "name": Words("Name", "Shown under answers, and typed to choose it.", unset="Automatic"),
    "allowed": Words("People and Auto may choose it", "A setting that names it works either way."),
    "good_for": Words("Good for", "A few words that help Auto to pick."),
    "input_usd_per_mtok": Words(
        "Dollars for a million input tokens",
        "Give both prices, or neither to use the catalogue's.",
        unset="Automatic",
    ),
    "output_usd_per_mtok": Words("Dollars for a million output tokens", unset="Automatic"),
    "cached_input_usd_per_mtok": Words(
        "Dollars for a million cached input tokens",
        "If you give none, the catalogue's discount applies, or else a tenth of the input price.",
        unset="Automatic",
    ),
    "context_window": Words(
        "Window, in tokens", "Set it for a local model, except on Ollama, which is asked.", unset="Automatic"
    ),
    "max_output_tokens": Words("Longest reply, in tokens", "Its reasoning counts too.", unset="Automatic"),
    "reasoning_effort": Words(
        "Reasoning effort",
        "For answers. Judgements and summaries always use the lowest.",
        choices={
            "none": "As little as it can",
            "low": "Low",
            "medium": "Medium",
            "high": "High",
            "max": "Most",
        },
        unset="The provider's default",
    ),
    "vision": Words("Send it images"),
}
BESIDE_A_CONNECTOR = {
    "name": Words("Name", "Its tools are called `NAME__TOOL`.", unset="such as wiki"),
    "secret": Words(
        "Token or client secret",
        "The bearer token, if it needs one; with OAuth, the secret of that client. "
        "It is stored encrypted, and never shown again.",
        kind="secret",
    ),
    "forget_secret": Words("Stop using its present secret"),
}
CONNECTOR = {
    "url": Words("Address", "It has to speak Streamable HTTP.", unset="https://…"),
    "description": Words(
        "What it is for", "A sentence that tells the model when to use it.", unset="What the server says"
    ),
    "oauth": Words(
        "Sign-in",
        "Personal accounts are used only in direct messages and web chats.",
        unset="A token, or none",
        choices={
            "shared": "OAuth, one account for everybody",
            "personal": "OAuth, each person's own account",
        },
    ),
    "client_id": Words(
        "Client id", "Only if the server does not register clients itself.", unset="Automatic"
    ),
    "scopes": Words("Scopes", "With spaces or commas between them.", unset="Those that the server asks for"),
    "issuer": Words(
        "Issuer",
        "Only if a sign-in says that the authorization server claims to be another.",
        unset="The one that the server names",
    ),
}
BESIDE_A_WEBHOOK = {
    "name": Words("Name", "The last part of its address.", unset="such as new-ticket"),
    "secret": Words(
        "Secret",
        "Paste the sender's, or leave this empty to have one generated and shown once.",
        kind="secret",
    ),
}
WEBHOOK = {
    "instructions": Words("What to do", "The agent gets this, and then the body that was sent.", kind="long"),
    "agent": Words("Agent", unset="The default agent", kind="choice"),
    "channel": Words("Post the result to", "Invite the app there.", unset="Nowhere", source="channels"),
    "owner": Words("Owner", "Reads its runs, and is told of trouble.", unset="The admin", source="people"),
    "filter": Words(
        "Filter",
        'JSONLogic over the body, such as `{"==": [{"var": "action"}, "opened"]}`. With none, all pass.',
        kind="long",
    ),
    "delivery_header": Words(
        "Header with a delivery's id",
        "A repeated id runs once.",
        unset="X-GitHub-Delivery or Idempotency-Key",
    ),
    "runs_per_minute": Words("Runs in a minute, at most"),
    "largest_body": Words("Largest body, in bytes"),
}

# The schema speaks of a config file. By how its problem begins: the field to mark, and what to say.
_PROBLEMS = {
    "an agent with connectors": (
        "connectors",
        "An agent with connectors needs its approvers chosen, under Access.",
    ),
    "a trigger needs": ("capabilities", "Triggers need the capability “Slack as a tool”, under Behaviour."),
    'approval = "never"': (
        "approval",
        "A tool that never asks cannot have rules for who approves it, or where.",
    ),
    "approve_for_thread": ("approve_for_thread", "This cannot go with always asking, or with two approvers."),
    "the address has": ("url", "The address has a host or a port that cannot be read."),
    "give both": ("output_usd_per_mtok", "Give both prices, or neither."),
}


def plain_problem(key: str, problem: str) -> tuple[str, str]:
    if key == "route.channel" and problem == "Field required":
        return key, "Choose the channel in which these people approve."
    problem = problem.partition(" after validation")[0]
    known = (plain for start, plain in _PROBLEMS.items() if problem.startswith(start))
    return next(known, (key, f"{problem[:1].upper()}{problem[1:].removesuffix('.')}."))
