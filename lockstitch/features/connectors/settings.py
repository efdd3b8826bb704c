"""How long a connector may take to start, and which private hosts it may reach."""

from datetime import timedelta

from lockstitch.config.declaring import SettingGroup, Topic, setting
from lockstitch.config.values import Duration, Host


class ConnectorSettings(SettingGroup):
    topic = Topic("connectors", "Connectors", "Decide how connectors start, and what they may reach.")

    connector_start_limit: Duration = setting(timedelta(seconds=15), "Time for a connector to start")
    """A connector may take this long to start, or to list its tools."""
    connector_private_hosts: list[Host] = setting([], "Private hosts that connectors may reach")
    """Connectors that were added in the console or the API, and their authorization servers, may be on these
    private hosts, each written as `HOST` or `HOST:PORT`. The agent cannot read them as pages."""
