"""Names and ids that Temporal stores. Open workflows depend on them, so they never change."""

from datetime import UTC, datetime

TASK_QUEUE = "lockstitch"
# What no person is waiting for has a queue of its own, so that it cannot crowd people out.
UNATTENDED_QUEUE = "lockstitch-unattended"
WAKE_SIGNAL = "wake"
STATUS_QUERY = "status"

CONVERSATION_WORKFLOW = "ConversationWorkflow"
CATCH_UP_WORKFLOW = "CatchUpWorkflow"
CARDS_WORKFLOW = "CardsWorkflow"
TASK_WORKFLOW = "ScheduledTaskWorkflow"
RUN_WORKFLOW = "RunWorkflow"
RETENTION_WORKFLOW = "RetentionWorkflow"
ERASURE_WORKFLOW = "ErasureWorkflow"

TAKE_WORK = "take_work"
SCREEN_MESSAGES = "screen_messages"
JUDGE_AMBIENT = "judge_ambient"
SEND_NOTICES = "send_notices"
MODEL_STEP = "model_step"
RUN_TOOL = "run_tool"
CATCH_UP = "catch_up"
FIRE_TASK = "fire_task"
LOOK_AT_RUN = "look_at_run"
BEGIN_RUN = "begin_run"
END_RUN = "end_run"
TIDY_UP = "tidy_up"
ERASE_PEOPLE = "erase_people"

# Of the Schedules. Temporal adds the time for each run's id.
RETENTION_ID = "housekeeping/retention"
ERASURE_ID = "housekeeping/erasure"

WORKSPACE_ATTRIBUTE = "LockstitchWorkspace"
CHANNEL_ATTRIBUTE = "LockstitchChannel"
AGENT_ATTRIBUTE = "LockstitchAgent"
STATE_ATTRIBUTE = "LockstitchState"
SEARCH_ATTRIBUTES = (WORKSPACE_ATTRIBUTE, CHANNEL_ATTRIBUTE, AGENT_ATTRIBUTE, STATE_ATTRIBUTE)


def task_queue_of(workflow_type: str) -> str:
    return UNATTENDED_QUEUE if workflow_type in (TASK_WORKFLOW, RUN_WORKFLOW) else TASK_QUEUE


def slack_thread_id(team: str, channel: str, thread_ts: str) -> str:
    return f"slack/{team}/{channel}/{thread_ts}"


def slack_channel_id(team: str, channel: str) -> str:
    return f"slack/{team}/{channel}"


def trigger_run_id(team: str, channel: str, ts: str, agent: int) -> str:
    return f"trigger/{team}/{channel}/{ts}/{agent}"


def web_chat_id(workspace_id: int, chat: str) -> str:
    return f"web/{workspace_id}/{chat}"


def web_thread_id(channel: int, root: str) -> str:
    """With no root, the channel's top level."""
    return f"web-channel/{channel}/{root}".removesuffix("/")


def cards_id(conversation_workflow_id: str) -> str:
    return f"cards/{conversation_workflow_id}"


def task_id(task: int) -> str:
    return f"task/{task}"


def scheduled_run_id(task: int, due: datetime) -> str:
    return f"{task_id(task)}/{due.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def background_id(run: int) -> str:
    return f"background/{run}"


def webhook_run_id(workspace_id: int, webhook: str, delivery: str) -> str:
    return f"webhook/{workspace_id}/{webhook}/{delivery}"


def catch_up_id(team: str) -> str:
    return f"catch-up/{team}"
