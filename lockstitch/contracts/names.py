"""Names and ids that Temporal stores. Open workflows depend on them, so they never change."""

TASK_QUEUE = "lockstitch"
WAKE_SIGNAL = "wake"

CONVERSATION_WORKFLOW = "ConversationWorkflow"
CATCH_UP_WORKFLOW = "CatchUpWorkflow"
CARDS_WORKFLOW = "CardsWorkflow"

TAKE_WORK = "take_work"
SCREEN_MESSAGES = "screen_messages"
SEND_NOTICES = "send_notices"
MODEL_STEP = "model_step"
RUN_TOOL = "run_tool"
CATCH_UP = "catch_up"
DELIVER_CARDS = "deliver_cards"

WORKSPACE_ATTRIBUTE = "LockstitchWorkspace"
CHANNEL_ATTRIBUTE = "LockstitchChannel"
AGENT_ATTRIBUTE = "LockstitchAgent"
STATE_ATTRIBUTE = "LockstitchState"
SEARCH_ATTRIBUTES = (WORKSPACE_ATTRIBUTE, CHANNEL_ATTRIBUTE, AGENT_ATTRIBUTE, STATE_ATTRIBUTE)


def slack_thread_id(team: str, channel: str, thread_ts: str) -> str:
    return f"slack/{team}/{channel}/{thread_ts}"


def web_chat_id(workspace_id: int, chat: str) -> str:
    return f"web/{workspace_id}/{chat}"


def cards_id(conversation_workflow_id: str) -> str:
    return f"cards/{conversation_workflow_id}"


def catch_up_id(team: str) -> str:
    return f"catch-up/{team}"
