"""Every setting of the workspace, grouped and explained."""

from dataclasses import dataclass

from api.console.configuring.fields import Words
from lockstitch.config.schema import Settings


@dataclass(frozen=True)
class Group:
    title: str
    about: str
    wording: dict[str, Words]


MODEL_SETTINGS = {
    "default_model": Words(
        "Default model",
        "For agents that name none. With auto, one of the list is picked for each request.",
        unset="The one connected in Set up",
        source="models-or-auto",
    ),
    "fallback_models": Words("Fallbacks", "Tried in order when a model fails.", source="models"),
    "fast_model": Words(
        "Fast model",
        "A cheap one that judges messages, picks for Auto, reviews writes and summarises.",
        unset="The agent's model",
        source="models",
    ),
    "image_model": Words("Image model", "The one that makes images.", unset="None", source="models"),
    "model_choice": Words(
        "People may choose and compare models", "It also lets the agent ask another model."
    ),
    "provider_policy": Words(
        "Providers", choices={"any": "Any provider", "zero_retention": "Only those that retain no data"}
    ),
    "zero_retention_providers": Words(
        "Providers that you know to retain no data",
        "OpenRouter is asked with each request.",
        choices={
            "anthropic": "Anthropic",
            "ollama": "Ollama",
            "openai": "OpenAI",
            "openai-chat": "An OpenAI-compatible server (openai-chat)",
            "openai-responses": "A Responses server (openai-responses)",
        },
    ),
}
GROUPS = {
    "caps": Group(
        "Caps",
        "The most that can be spent. A month is a calendar month in UTC.",
        {
            "workspace_cap_usd": Words("The workspace, in dollars a month"),
            "person_cap_usd": Words(
                "One person, in dollars a month", "Charged to whoever asked, or made the task."
            ),
            "agent_cap_usd": Words(
                "One agent, in dollars a month", "For its webhooks, triggers and ambient judging."
            ),
            "cap_warning_percent": Words("Warn admins at, in percent of a cap"),
            "answer_budget_usd": Words("One answer, in dollars", "Near this, the agent wraps up."),
            "answer_budget_tokens": Words(
                "One answer, in tokens", "For a model that is free or has no price."
            ),
        },
    ),
    "limits": Group(
        "Limits",
        "How far one answer can go, and how long it waits.",
        {
            "answer_steps": Words("Model calls in one answer"),
            "context_tokens": Words(
                "Summarise a conversation at, in tokens", "Sooner, if the model's window is smaller."
            ),
            "tool_result_characters": Words(
                "Characters of a tool's result seen at once", "The model can ask for the rest."
            ),
            "tool_time_limit": Words("Time for one tool call"),
            "connector_start_limit": Words("Time for a connector to start"),
            "other_model_asks": Words("Questions to other models in one answer"),
            "model_attempts": Words("Tries on a model before its fallback"),
            "model_retry_wait": Words("First wait between tries", "It doubles each time."),
            "model_silence_limit": Words("Silence after which a try fails"),
        },
    ),
    "threads": Group(
        "Threads",
        "Follow-ups, bots, and catching up with Slack.",
        {
            "follow_up_messages": Words(
                "Messages joined into one follow-up", "One person's, sent in a row while the agent works."
            ),
            "waiting_follow_ups": Words("Follow-ups that may wait in a thread"),
            "ambient_wait": Words("Gather unaddressed messages for", "They are then judged together."),
            "web_ambient_time": Words(
                "Reply unasked in a web channel for", "Counted from when the agent last posted there."
            ),
            "bot_turns": Words(
                "Runs that bots can trigger in a row", "Then a person has to write in the thread."
            ),
            "idle_time": Words(
                "Put a quiet thread to rest after", "The next message revives it, with nothing lost."
            ),
            "rationed_read_back": Words("Read back when Slack rations reading"),
            "catch_up_limit": Words(
                "Look back for missed messages", "At a start, for those sent while Lockstitch was down."
            ),
        },
    ),
    "approvals": Group(
        "Approvals",
        "When a person is asked, and what happens if nobody answers.",
        {
            "approval_policy": Words(
                "Writes and sends",
                "A tool's own setting wins over this.",
                choices={
                    "ask": "Ask a person",
                    "review": "Let a model review them, and ask if it doubts",
                    "allow": "Allow them without asking",
                },
            ),
            "approval_reminder": Words("Remind approvers after", unset="Never"),
            "approval_escalation": Words("Call on backup approvers after", unset="Never"),
            "card_retry_waits": Words("Waits between tries to post a card", "With commas between them."),
            "question_wait": Words("A question expires after"),
            "answer_questions": Words("Questions in one answer"),
        },
    ),
    "scheduling": Group(
        "Scheduling",
        "Work for later: schedules, waits and background tasks.",
        {
            "scheduling": Words(
                "People can schedule work", "While this is off, runs that fall due are skipped."
            ),
            "tasks_per_person": Words("Tasks and waits for one person", "Paused ones count."),
            "tasks_per_workspace": Words("Tasks and waits in all"),
            "task_failures": Words("Failed runs in a row that pause a task"),
            "task_spacing": Words("Gap between tasks that are due together"),
            "longest_wait": Words("Longest that the agent can put work down"),
            "waits_in_a_row": Words("Waits in a row", "Then a person has to write in the thread."),
            "background_tasks_per_person": Words("Unfinished background tasks for one person"),
        },
    ),
    "memory": Group(
        "Memory",
        "Notes, pins and skills.",
        {
            "memory": Words(
                "The agent remembers", "While this is off, notes are kept, but neither saved nor seen."
            ),
            "notes_unasked": Words("It notes decisions without being asked"),
            "notes_per_workspace": Words("Notes, pins and to-dos in all"),
            "pins_per_workspace": Words("Pins", "Each is sent with every model call."),
            "skills_per_workspace": Words("Skills"),
        },
    ),
    "files": Group(
        "Files",
        "What the agent reads, keeps and draws.",
        {
            "answer_files": Words("Shared files that one answer reads", "The newest first."),
            "answer_file_bytes": Words("Their size together, in MB", kind="megabytes"),
            "largest_image": Words("Largest image, in MB", kind="megabytes"),
            "largest_file": Words("Largest other file, in MB", kind="megabytes"),
            "volume_files": Words("Files in one project or folder"),
            "volume_bytes": Words("Size of one project or folder, in MB", kind="megabytes"),
            "answer_images": Words("Images made in one answer"),
            "image_reserve_usd": Words("Budget needed for an image, in dollars"),
        },
    ),
    "pages": Group(
        "Pages",
        "Web pages that the agent publishes.",
        {
            "publishing": Words("The agent can publish pages"),
            "page_links": Words(
                "A page or a shared chat can be open to anyone with its link",
                "While this is off, every page needs a sign-in and shared chats are closed, older ones too.",
            ),
            "page_access": Words(
                "By default a page is for",
                choices={"members": "Members who sign in", "link": "Anyone with its link"},
            ),
            "page_days": Words(
                "By default it is kept for", choices={"7": "7 days", "30": "30 days", "90": "90 days"}
            ),
            "answer_pages": Words("Pages in one answer"),
            "largest_page": Words("Largest page, in MB", kind="megabytes"),
            "pages_per_workspace": Words("Pages that have not expired"),
        },
    ),
    "search": Group(
        "Search",
        "Searching Slack, and reading the web.",
        {
            "slack_search": Words("The agent can search Slack"),
            "answer_slack_searches": Words("Slack searches in one answer"),
            "search_results": Words("Results of one search"),
            "web_search": Words(
                "Web search",
                "SearXNG needs `SEARXNG_URL` on the host, and Brave `BRAVE_API_KEY`.",
                choices={
                    "auto": "Whichever is set up",
                    "provider": "The model's provider",
                    "searxng": "SearXNG",
                    "brave": "Brave",
                    "off": "Off",
                },
            ),
            "fetch_private_hosts": Words(
                "Private hosts that it may read",
                "As `HOST` or `HOST:PORT`, with commas between them. "
                "Anyone who uses the agent can then read them.",
            ),
            "private_links": Words(
                "Links that a private answer follows unasked",
                "Of those that pages and other outside content gave. More take the asker's click.",
            ),
            "push_private_hosts": Words(
                "Private hosts that may be sent pushes",
                "Only for a push service of your own. Browsers' are public.",
            ),
            "connector_private_hosts": Words(
                "Private hosts that connectors may reach",
                "For connectors that are added here and for their authorization servers. "
                "The agent cannot read these as pages.",
            ),
        },
    ),
    "retention": Group(
        "Retention",
        "How long what was said is stored here. Slack keeps its own copy.",
        {
            "retention_days": Words(
                "Days to keep conversations",
                "0 keeps them for ever. Older messages, answers and files are erased within the hour, for "
                "good. Waiting work, notes, skills, projects, costs and who approved what all stay.",
            ),
        },
    ),
    "scripts": Group(
        "Scripts",
        "Code that the agent runs in its sandbox.",
        {
            "script_time_limit": Words("Time for one script", "The time for one tool call binds it too."),
            "script_calls": Words("Tool calls of one script"),
            "script_output_characters": Words("Characters that it may log"),
            "script_file_bytes": Words("Largest file that it can read, in MB", kind="megabytes"),
        },
    ),
}

_explained = set(MODEL_SETTINGS).union(*(group.wording for group in GROUPS.values()))
if _rest := [name for name in Settings.model_fields if name not in _explained]:
    GROUPS["other"] = Group(
        "Other", "Further settings.", {name: Words(name.replace("_", " ").capitalize()) for name in _rest}
    )
