"""Who the glossary is for."""

from lockstitch.config.declaring import SettingGroup, Topic, setting


class GlossarySettings(SettingGroup):
    topic = Topic("glossary", "Glossary", "These settings are about the terms that the agent can look up.")

    glossary_for_guests: bool = setting(False, "Guests can ask about terms")
    """The agent also looks up terms for guests and for people from other organisations."""
