"""All that the glossary adds to Lockstitch."""

from pathlib import Path

from lockstitch.db.rules import Rule
from lockstitch.feature import ConsolePage, Feature
from lockstitch_glossary.models import Term
from lockstitch_glossary.operations import define_term, delete_term, list_terms
from lockstitch_glossary.settings import GlossarySettings
from lockstitch_glossary.tools import LOOK_UP_TERM

FEATURE = Feature(
    name="glossary",
    settings=[GlossarySettings],
    tools=[LOOK_UP_TERM],
    operations=[list_terms, define_term, delete_term],
    pages=[
        ConsolePage(
            name="glossary",
            label="Glossary",
            template=Path(__file__).with_name("page.html"),
            shows=list_terms,
            actions=[define_term, delete_term],
        )
    ],
    # A term is the team's, so it stays when its author is erased.
    erasure_rules=[Rule(Term.author_id, blank={"author_id": None})],
)
