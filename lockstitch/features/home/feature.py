"""The Home tab in Slack, which shows the sections of all features."""

from lockstitch.agent.runtime import Runtime
from lockstitch.feature import Feature
from lockstitch.features.home.slack import HomeTab
from lockstitch.hooks import features


def _home_tab(runtime: Runtime) -> HomeTab:
    return HomeTab(
        runtime, [s for each in features() if isinstance(each, Feature) for s in each.home_sections]
    )


FEATURE = Feature(name="home", slack_handlers=[_home_tab])
