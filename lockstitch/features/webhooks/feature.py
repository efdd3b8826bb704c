"""Runs that are started from outside."""

from lockstitch.conversations.models import Origin
from lockstitch.feature import Feature
from lockstitch.features.webhooks.runs import end_webhook_run

FEATURE = Feature(name="webhooks", run_endings={Origin.WEBHOOK: end_webhook_run})
