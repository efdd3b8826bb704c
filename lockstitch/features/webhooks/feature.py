"""Webhooks: runs that another system starts with an HTTP request."""

from lockstitch.conversations.models import Origin
from lockstitch.feature import Feature
from lockstitch.features.webhooks import operations
from lockstitch.features.webhooks.runs import end_webhook_run
from lockstitch.operations.definition import operations_in

FEATURE = Feature(
    name="webhooks", operations=operations_in(operations), run_endings={Origin.WEBHOOK: end_webhook_run}
)
