"""Every table, for code that walks them all."""

import lockstitch.approvals.models
import lockstitch.billing.models
import lockstitch.config.models
import lockstitch.conversations.answer_models
import lockstitch.conversations.channel_models
import lockstitch.conversations.models
import lockstitch.db.outbox
import lockstitch.delivery.models
import lockstitch.features.connectors.models
import lockstitch.features.memory.models
import lockstitch.features.pages.models
import lockstitch.features.schedules.models
import lockstitch.features.skills.models
import lockstitch.features.workspaces.models
import lockstitch.identity.models
import lockstitch.identity.oauth_models
import lockstitch.identity.token_models
import lockstitch.notifications.models
import lockstitch.operations.models
import lockstitch.runs.models
import lockstitch.storage.models
import lockstitch.storage.tables.models
import lockstitch.storage.volumes.models
import lockstitch.surfaces.web.models  # noqa: F401
from lockstitch.db.columns import Base

METADATA = Base.metadata
