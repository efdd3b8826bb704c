"""Tokens that were made before one could speak in person."""

import importlib

from sqlalchemy import select, text

from lockstitch.identity.sign_in import installer
from lockstitch.identity.token_models import ApiToken
from lockstitch.identity.tokens import create_token
from lockstitch.surfaces.web.chats import Program, send_text

MIGRATION = importlib.import_module("lockstitch.db.migrations.versions.0013_connector_grants")
# For each chat that the token wrote in, whether it came over MCP.
USES = {"script": [False], "agent": [True], "both": [False, True], "unused": []}


async def test_only_a_token_that_has_chatted_over_rest_alone_goes_on_in_person(database):
    def upgrade(tx):
        admin = installer(tx, 1)
        for name, uses in USES.items():
            token = create_token(tx, admin, name, ["chat"], None)
            for over_mcp in uses:
                key = f"chat-{name}-{over_mcp}"
                send_text(tx, admin, key, key, "Hello.", "", program=Program(dict(token)["id"], over_mcp))
        tx.flush()
        tx.execute(text(MIGRATION._KEEP_SCRIPTS_WORKING))
        return tx.scalars(select(ApiToken.name).filter_by(is_in_person=True)).all()

    assert await database.write(upgrade) == ["script"]
