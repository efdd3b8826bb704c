"""Every table, for code that walks them all."""

from lockstitch.approvals import models as request_tables  # noqa: F401
from lockstitch.billing import models as spending_tables  # noqa: F401
from lockstitch.conversations import answer_models as answer_tables  # noqa: F401
from lockstitch.conversations import channel_models as channel_tables  # noqa: F401
from lockstitch.conversations import models as conversation_tables  # noqa: F401
from lockstitch.conversations import saved as knowledge_tables  # noqa: F401
from lockstitch.db.columns import Base
from lockstitch.features.connectors import models as grant_tables  # noqa: F401
from lockstitch.features.pages import models as page_tables  # noqa: F401
from lockstitch.identity import models as workspace_tables  # noqa: F401
from lockstitch.identity import oauth_models as oauth_tables  # noqa: F401
from lockstitch.identity import token_models as token_tables  # noqa: F401
from lockstitch.notifications import models as notification_tables  # noqa: F401
from lockstitch.runs import models as run_tables  # noqa: F401
from lockstitch.storage.tables import models as data_tables  # noqa: F401
from lockstitch.storage.volumes import models as volume_tables  # noqa: F401
from lockstitch.surfaces.web import models as share_tables  # noqa: F401

METADATA = Base.metadata
